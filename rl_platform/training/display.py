"""Live progress: a bar on a terminal, and plain lines anywhere else."""

import math
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from rl_platform.core.files import REPORT
from rl_platform.reports.bottleneck import Bottleneck
from rl_platform.reports.tables import clock_time, score_text
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.logger import Row
from rl_platform.runs.storage.locations import joined

PLAIN_EVERY_S = 5.0
FIGURES = {
    "timesteps_total": "{:,} steps",
    "steps_per_s": "{:,.0f}/s",
    "episodes_total": "{:,} episodes",
    "episode_return_mean": "return {}",
    "best_validation_return": "best validated {}",
    "baseline_return": "baseline {}",
}


class Display:
    """Shows a run's progress. This base class shows nothing, as a sweep's trials need."""

    def say(self, line: str) -> None:
        pass

    def show(self, row: Row, budget_spent: float, limit: Bottleneck | None = None) -> None:
        pass


class PlainDisplay(Display):
    def __init__(self) -> None:
        self._shown_at = -math.inf

    def say(self, line: str) -> None:
        with suppress(BrokenPipeError):  # a reader that left is no reason to lose the run
            print(line, flush=True)

    def show(self, row: Row, budget_spent: float, limit: Bottleneck | None = None) -> None:
        if row["timesteps_total"] and time.monotonic() - self._shown_at >= PLAIN_EVERY_S:
            self._shown_at = time.monotonic()
            self.say(f"{budget_spent:4.0%}  {summary(row)}  {limit or ''}".rstrip())


class TerminalDisplay(Display):
    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("starting", total=1.0)

    def say(self, line: str) -> None:
        self._bar.console.print(line, markup=False, highlight=False, soft_wrap=True)

    def show(self, row: Row, budget_spent: float, limit: Bottleneck | None = None) -> None:
        text = f"{summary(row)}\n{limit or ''}".rstrip()
        self._bar.update(self._task, completed=budget_spent, description=text, refresh=True)


@contextmanager
def console_display() -> Iterator[Display]:
    if not sys.stdout.isatty():
        yield PlainDisplay()
        return
    columns = BarColumn(10), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(), auto_refresh=False) as bar:
        yield TerminalDisplay(bar)


def announce(directory: RunDirectory, display: Display, line: str) -> None:
    """Show a line, and keep it in the run's events.log."""
    directory.log_event(line)
    display.say(line)


def where_to_look(location: str | Path, when_written: str) -> str:
    return (
        f"Its report, {when_written}, is {joined(location, REPORT)}\n"
        f"To follow it: rlp watch {shlex.quote(str(location))}"
    )


def summary(row: Row) -> str:
    figures = [
        form.format(score_text(row[key]) if "return" in key else row[key])
        for key, form in FIGURES.items()
        if key in row
    ]
    return "  ".join([clock_time(row["time_total_s"]), *figures])
