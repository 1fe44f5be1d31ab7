"""What a killed process leaves behind."""

import subprocess
import sys
from pathlib import Path

import psutil

from cluster_commands import wait_for

PROGRAM = """
import os, subprocess, sys, time
from pathlib import Path
from rl_platform.cluster.janitor import Janitor
janitor = Janitor(sys.argv[1])
for name in ("removed", "kept"):
    Path(sys.argv[1], name).mkdir()
    janitor.remove(Path(sys.argv[1], name))
janitor.keep(Path(sys.argv[1], "kept"))
marked, other = (
    subprocess.Popen(["sleep", "600"], env=os.environ | own, start_new_session=True)
    for own in (janitor.environment, {})
)
print(marked.pid, other.pid, flush=True)
time.sleep(600)
"""


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_only_its_own_processes_and_folders_go_when_it_is_killed(tmp_path: Path):
    with subprocess.Popen([sys.executable, "-c", PROGRAM, tmp_path], stdout=subprocess.PIPE) as run:
        marked, other = map(psutil.Process, map(int, run.stdout.readline().split()))
        assert len(list(tmp_path.iterdir())) == 3
        run.kill()
    wait_for(lambda: [path.name for path in tmp_path.iterdir()] == ["kept"])
    assert (is_alive(marked), is_alive(other)) == (False, True)
    other.kill()
