"""Each preset's return on unseen episodes, and its whole command's time, over training seeds."""

from statistics import median
from typing import Annotated

import typer
from harness import FIRST_SEED, training

from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table

PRESETS = (
    "ppo-cartpole",
    "dqn-cartpole",
    "merge-cartpole",
    "ppo-lunarlander",
    "dqn-lunarlander",
    "sac-pendulum",
)


def row(case: str, seeds: int) -> list[str]:
    returns, seconds = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        with training(*case.split(), "--seed", seed, cores=2) as run:
            returns.append(run.evaluation["return_mean"])
            seconds.append(run.outcome.seconds)
        print(f"{case}, seed {seed}: {returns[-1]:,.1f} in {seconds[-1]:.0f} s", flush=True)
    return [case, f"{median(returns):,.1f}", f"{estimate(returns):,.1f}", f"{median(seconds):.0f}"]


def main(
    cases: Annotated[
        list[str] | None, typer.Argument(help="Presets, each quoted with any overrides.")
    ] = None,
    seeds: int = 3,
) -> None:
    rows = [row(case, seeds) for case in cases or PRESETS]
    columns = ["preset", "median return", "mean, 95% interval", "median seconds"]
    print(Table(f"\nOver {seeds} training seeds", columns, rows))


if __name__ == "__main__":
    typer.run(main)
