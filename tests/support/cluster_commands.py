"""Commands run as a user would, in a home of their own, and what they leave behind."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from cluster_forks import ForkedScript

SUPPORT = Path(__file__).parent
CHECKOUT = SUPPORT.parents[1]
PATIENCE_S = 480  # a job that compiles its kernels takes minutes on a slow machine
QUICK = (
    "network.hidden=[8]",
    "evaluation.episodes=2",
    "evaluation.validation_episodes=2",
    "output.metrics_every_s=0.1",
)


def private_environment(home: Path) -> dict[str, str]:
    """With nothing that would keep Ray to loopback, or lead it to another cluster."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "RLP_"))}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return inherited | {"HOME": str(home), "RAY_TMPDIR": str(home), "PATH": path}


def wait_for(condition: Callable[[], object], explain: Callable[[], str] = str):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"It never happened. {explain()}"
        time.sleep(0.05)
    return found


class Command:
    """Ends with the `with` block, if it hasn't by then."""

    def __init__(self, words, environment, folder: Path, forked: bool = False) -> None:
        words, self._log = list(map(str, words)), folder / f"output-{time.monotonic_ns()}.txt"
        if forked:
            self._log.touch()
            self.process = ForkedScript(words, environment, folder, self._log)
            return
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                words,
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell that runs the tests in the background has them ignore Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def __enter__(self):
        return self

    def __exit__(self, *error) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(recursive=True), self.process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    @property
    def output(self) -> str:
        return self._log.read_text()

    def wait_for(self, condition: Callable[[], object]):
        def holds():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, f"The command ended first:\n{self.output}"
            return found

        return wait_for(holds, lambda: self.output)

    def wait_to_say(self, text: str) -> None:
        self.wait_for(lambda: text in self.output)

    def press_ctrl_c(self) -> None:
        os.killpg(self.process.pid, signal.SIGINT)

    def finish(self, status: int = 0) -> str:
        wait_for(lambda: self.process.poll() is not None, lambda: self.output)
        assert self.process.returncode == status, self.output
        return self.output


def rows(run: Path) -> list[dict]:
    path = run / "result.json"
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def steps(run: Path) -> int:
    return max((row["timesteps_total"] for row in rows(run)), default=0)


def record(run: Path) -> dict:
    path = run / "run.json"
    return json.loads(path.read_text()) if path.exists() else {}


def assert_metrics_are_continuous(run: Path) -> None:
    found = rows(run)
    assert [row["training_iteration"] for row in found] == list(range(1, len(found) + 1))
    for before, after in pairwise(found):
        gained = after["timesteps_total"] - before["timesteps_total"]
        assert gained > 0 or after["done"]
        assert round(after["steps_per_s"] * after["time_this_iter_s"]) == gained
    numbers = [line.split()[0] for line in (run / "episodes.log").read_text().splitlines()]
    assert numbers == [f"episode={n + 1}" for n in range(found[-1]["episodes_total"])]
    assert len((run / "progress.csv").read_text().splitlines()) == len(found) + 1


def survivors(home: Path) -> list[psutil.Process]:
    """Processes that were started with this home's environment, and still run."""
    processes = psutil.process_iter(["environ", "cmdline"])
    return [p for p in processes if (p.info["environ"] or {}).get("RAY_TMPDIR") == str(home)]
