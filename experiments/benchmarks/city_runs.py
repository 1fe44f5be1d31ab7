"""What the district benchmarks share: runs that are kept, so that a benchmark can be continued."""

import io
import json
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import rl_platform
from rl_platform.core.intervals import estimate

Out = Annotated[Path, typer.Option(help="Keeps the runs. Those already here are not repeated.")]
Seeds = Annotated[int, typer.Option(min=1, help="Training seeds, from 1. Tuning used 100.")]

Figures = dict[str, Any]


class Case(NamedTuple):
    preset: str
    steps: int | None  # or else the preset's own minutes
    changes: Mapping[str, Any] = {}


class Run(NamedTuple):
    path: Path
    evaluation: Figures
    cpu_s: float  # with validation and the final evaluation

    def scores(self, split: str, controller: str = "learned") -> Figures:
        return self.evaluation[split]["controllers"][controller]


def trained(out: Path, name: str, case: Case, seed: int) -> Run:
    path = out / f"{name.replace(' ', '-')}-{seed}"
    if not (timing := path / "cpu_seconds.txt").exists():
        if (path / "run.json").exists():  # cut short
            shutil.rmtree(path)
        started = time.process_time()
        with redirect_stdout(io.StringIO()):
            rl_platform.train(case.preset, case.changes, steps=case.steps, seed=seed, out=path)
        timing.write_text(f"{time.process_time() - started:.1f}")
        typer.echo(f"{name}, seed {seed}: {timing.read_text()} CPU s", err=True)
    return Run(path, json.loads((path / "evaluation.json").read_text()), float(timing.read_text()))


def cells(scores: Sequence[Figures], keys: Sequence[str]) -> list[str]:
    """Each figure's mean over the seeds, with its 95% interval."""
    digits = [0 if key.endswith(("_violations", "_kwh")) else 3 for key in keys]
    return [
        f"{estimate([each[key] for each in scores]):.{places}f}"
        for key, places in zip(keys, digits, strict=True)
    ]


def cpu_cell(runs: Sequence[Run]) -> str:
    return f"{estimate([run.cpu_s for run in runs]).mean:.0f}"


def print_markdown(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (columns, *rows)]
    print(f"\n{title}\n", lines[0], "|---|" + "--:|" * (len(columns) - 1), *lines[1:], sep="\n")
