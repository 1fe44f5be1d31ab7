"""Workers that are forked behave as if each had started by itself."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from cluster_fixtures import cluster  # noqa: F401
from cluster_forks import EXECUTABLE
from rl_platform.cluster.forking import FOLDER, SETUP_WORKER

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


@pytest.mark.parametrize(
    ("more", "printed"),
    [
        ({}, "a b"),
        ({"command_prefix": ["OWN=prefixed"]}, "prefixed"),
        ({"env_vars": {"OWN": "${X}"}}, "x"),
    ],
)
def test_a_worker_is_set_up_as_rays_own_script_would(more, printed, tmp_path):
    (script := tmp_path / "worker.py").write_text(
        "import os, sys; print(os.environ['OWN'], sys.argv[1:])"
    )
    client = shlex.join([sys.executable, str(FOLDER / "client.py"), str(tmp_path / "no-server")])
    context = {"py_executable": client, "env_vars": {"OWN": "a b"}, "command_prefix": []} | more
    options = [f"--serialized-runtime-env-context={json.dumps(context)}", "--language=PYTHON"]
    words = [sys.executable, SETUP_WORKER, script, "--webui=", *options]
    output = subprocess.check_output(words, env=os.environ | {"X": "x"}, text=True)
    assert output == f"{printed} ['--webui=']\n"
