"""Runs a command on chosen cores, and watches its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil

RLP = str(Path(sys.executable).with_name("rlp"))
SAMPLE_S = 1.0
FIRST_SEED = 11  # the presets were tuned on lower ones


class Outcome(NamedTuple):
    output: str
    seconds: float
    memory_mb: list[float]  # of the process and all its children, each second


class Training(NamedTuple):
    outcome: Outcome
    rows: pd.DataFrame
    evaluation: dict[str, Any]
    path: Path

    @property
    def steps_per_s(self) -> float:
        """After the first quarter of the run, which holds start-up and warm-up."""
        first, last = self.rows.iloc[len(self.rows) // 4], self.rows.iloc[-1]
        steps = last["timesteps_total"] - first["timesteps_total"]
        return steps / (last["time_total_s"] - first["time_total_s"])


def run(command: Sequence[object], cores: int | None = None) -> Outcome:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryFile("w+") as output:
        started, memory = time.perf_counter(), []
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        while process.returncode is None:
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLE_S)
            memory.append(memory_mb(process))
        seconds = time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Outcome(output.read(), seconds, memory[:-1] or memory)


@contextmanager
def training(preset: str, *arguments: object, cores: int | None = None) -> Iterator[Training]:
    with tempfile.TemporaryDirectory() as name:
        outcome, folder = run([RLP, "train", preset, "--out", name, *arguments], cores), Path(name)
        evaluation = json.loads((folder / "evaluation.json").read_text())
        yield Training(outcome, pd.read_csv(folder / "progress.csv"), evaluation, folder)


def memory_mb(process: psutil.Process) -> float:
    """Proportional set size, in which a shared page counts once."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total / 1e6
