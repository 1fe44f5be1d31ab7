"""Workers that are forked behave as if each had started by itself."""

import json
import shlex
import subprocess

from cluster_fixtures import cluster  # noqa: F401
from cluster_forks import EXECUTABLE

SCRIPT = """
import json, os, random, sys
was_imported = "torch" in sys.modules
draws = []
if was_imported:
    import numpy, torch
    draws = [random.random(), numpy.random.rand(), torch.rand(1).item()]
import beside
print(json.dumps([was_imported, sys.argv[1:], os.getcwd(), os.environ["OWN"], draws]))
"""


def test_a_fork_has_its_clients_setting_and_its_own_random_numbers(cluster, tmp_path):  # noqa: F811
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "beside.py").touch()
    *client, address = shlex.split(cluster.environment[EXECUTABLE])

    def run(address, own):
        words, variables = [*client, address, "script.py", "a b"], {"OWN": own, "PYTHONPATH": "."}
        return json.loads(subprocess.check_output(words, env=variables, cwd=tmp_path))

    first, second = run(address, "1"), run(address, "2")
    assert first[:4] == [True, ["a b"], str(tmp_path), "1"]
    assert second[3] == "2"
    assert len({*first[4], *second[4]}) == 6
    assert run(tmp_path / "no-server", "3") == [False, ["a b"], str(tmp_path), "3", []]
