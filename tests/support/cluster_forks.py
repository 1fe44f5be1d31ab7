"""Processes that skip their imports, which would be most of the cluster tests' time."""

import atexit
import multiprocessing
import os
import runpy
import signal
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

import psutil

EXECUTABLE = "RLP_TEST_PY_EXECUTABLE"
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["cluster_forks", "cluster_preloads"])


def with_forked_workers(runtime_env):
    """Ray calls this in each driver whose RAY_RUNTIME_ENV_HOOK names it."""
    return {**(runtime_env or {}), "py_executable": os.environ[EXECUTABLE]}


class ForkedScript(psutil.Process):
    """An installed script such as `rlp`, run as psutil.Popen would run it."""

    def __init__(self, words: list[str], environment: dict[str, str], folder: Path, log: Path):
        with patch.dict(os.environ, PYTHONPATH=environment["PYTHONPATH"]):  # for the preloads
            forkserver.ensure_running()
        self._fork = FORKS.Process(target=_run, args=(words, environment, folder, log))
        self._fork.start()
        super().__init__(self._fork.pid)

    @property
    def returncode(self):
        return self._fork.exitcode

    def poll(self):
        return self.returncode

    def wait(self):
        self._fork.join()


def _run(words, environment, folder, log):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with log.open("a") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.stdout.reconfigure(line_buffering=True)
    sys.argv = [str(Path(sys.executable).with_name(words[0])), *words[1:]]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # which multiprocessing leaves out
