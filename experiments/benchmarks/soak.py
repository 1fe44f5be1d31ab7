"""Ape-X with a random actor killed every 30 seconds, beside an undisturbed run.

    python experiments/benchmarks/soak.py --minutes 30 --out soak

Any of the run's actors may be the one, the learner included. Memory is the proportional set size
of all the run's processes, Ray's included, taken just before each kill. It exits 1 unless memory
is flat and the disturbed router is at most 1% worse.
"""

import csv
import json
import os
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Annotated

import psutil
import typer

from rl_platform.cli import options, run_script
from rl_platform.core.errors import RunError, UserError
from rl_platform.reports.tables import Table

SCRIPT = Path(__file__).parents[1] / "apex_rail.py"
ACTORS = ("ray::EnvironmentActor", "ray::Learner", "ray::Validator", "ray::Logger")
PARTS = ("driver_mb", "actors_mb", "ray_mb")
MOST_GROWTH, MOST_GAP = 0.05, 0.01

Sample = dict[str, float]


def actor_kind(process: psutil.Process) -> str | None:
    with suppress(psutil.NoSuchProcess):
        title = " ".join(process.cmdline())
        return next((kind.removeprefix("ray::") for kind in ACTORS if title.startswith(kind)), None)
    return None


def memory(driver: psutil.Process) -> Sample:
    sizes = dict.fromkeys(PARTS, 0.0)
    for process in (driver, *driver.children(recursive=True)):
        part = (
            "driver_mb" if process == driver else "actors_mb" if actor_kind(process) else "ray_mb"
        )
        with suppress(psutil.NoSuchProcess):
            sizes[part] += process.memory_full_info().pss / 1e6
    return {part: round(size) for part, size in (sizes | {"total_mb": sum(sizes.values())}).items()}


def train(run: Path, words: list[str], every_s: float, kill: bool) -> tuple[list[Sample], Counter]:
    """On a cluster of its own, so that only this run's processes are counted or killed."""
    samples, killed, chance = [], Counter[str](), random.Random(0)
    with run.with_suffix(".log").open("w") as log:
        command = [sys.executable, str(SCRIPT), *words, "--out", str(run)]
        environment = os.environ | {"RAY_ADDRESS": "local"}
        driver = psutil.Popen(command, env=environment, stdout=log, stderr=log)
    started = time.monotonic()
    while True:
        with suppress(psutil.TimeoutExpired):
            if driver.wait(every_s):
                raise RunError(f"The run failed. See {log.name}")
            break
        if actors := [each for each in driver.children(recursive=True) if actor_kind(each)]:
            samples.append({"seconds": round(time.monotonic() - started)} | memory(driver))
            victim = chance.choice(actors)
            if kill and (kind := actor_kind(victim)):
                victim.kill()
                killed[kind] += 1
            print(f"{run.name}: {samples[-1]}, killed so far: {dict(killed)}", flush=True)
    if len(samples) < 3:
        raise UserError("The run was too short to show a trend. Raise --minutes.")
    with run.with_suffix(".csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(samples[0]))
        writer.writeheader()
        writer.writerows(samples)
    return samples, killed


def settled_and_last(samples: list[Sample]) -> tuple[float, float]:
    """Median memory in the run's second and last thirds. In the first, the replay fills."""
    totals, third = [sample["total_mb"] for sample in samples], len(samples) // 3
    return median(totals[third:-third]), median(totals[-third:])


def main(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for both runs.")],
    overrides: options.Overrides = None,
    minutes: Annotated[float, typer.Option(metavar="M", help="Of training, in each run.")] = 30,
    every: Annotated[float, typer.Option(metavar="S", min=1, help="Seconds between kills.")] = 30,
    reference: Annotated[
        Path | None, typer.Option(metavar="RUN", help="An undisturbed run that is already made.")
    ] = None,
) -> None:
    """Show that killing actors costs neither memory nor the router's quality."""
    if out.exists():
        raise UserError(f"--out: {out} exists. Name a new folder.")
    if reference and not (reference / "evaluation.json").is_file():
        raise UserError(f"--reference: {reference} is not a finished run.")
    out.mkdir(parents=True)
    words = [f"--minutes={minutes}", *(overrides or [])]
    runs = {"disturbed": out / "disturbed", "undisturbed": reference or out / "undisturbed"}
    samples, killed = train(runs["disturbed"], words, every, kill=True)
    if not reference:
        train(runs["undisturbed"], words, every, kill=False)

    rows, returns = [], []
    for name, run in runs.items():
        record, score = (json.loads((run / f).read_text()) for f in ("run.json", "evaluation.json"))
        returns.append(score["return_mean"])
        value = f"{score['return_mean']:,.0f} ± {score['return_margin']:,.0f}"
        rows.append([name, f"{record['steps']:,}", str(record["restarts"]), value])
    settled, last = settled_and_last(samples)
    growth, gap = last / settled - 1, returns[0] / returns[1] - 1
    notes = [
        f"Killed: {', '.join(f'{count} × {kind}' for kind, count in killed.items())}.",
        f"Memory: {settled:,.0f} MB in the middle third, {last:,.0f} MB after ({growth:+.1%}).",
        f"The disturbed router is {gap:+.2%} from the undisturbed one.",
    ]
    print(Table(f"\n{minutes:g} minutes each", ["run", "steps", "restarts", "return"], rows, notes))
    raise typer.Exit(growth > MOST_GROWTH or gap < -MOST_GAP)


if __name__ == "__main__":
    run_script(main)
