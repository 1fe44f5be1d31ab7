"""Steps a second beside SBX, Stable-Baselines3 and RLlib, on the same work and one core."""

import sys
from pathlib import Path
from statistics import median
from typing import Annotated

import typer
from harness import run

from rl_platform.reports.tables import Table

WORK = {"dqn-256": "DQN 256×256", "dqn-64": "DQN 64×64", "ppo": "PPO 64×64", "sac": "SAC 256×256"}
LIBRARIES = ("ours", "SBX", "SB3", "RLlib")


def measure(library: str, work: str, seconds: float) -> tuple[float, float]:
    script = Path(__file__).with_name("contestants.py")
    outcome = run([sys.executable, script, library, work, seconds], cores=1)
    return float(outcome.output.split()[-1]), max(outcome.memory_mb)


def main(
    repeats: int = 3,
    seconds: Annotated[float, typer.Option(help="Of each measurement.")] = 6,
    work: Annotated[list[str] | None, typer.Option(help=f"Any of {', '.join(WORK)}.")] = None,
    peer: Annotated[list[str] | None, typer.Option(help="Any of SBX, SB3, RLlib.")] = None,
) -> None:
    rows, libraries = [], ["ours", *peer] if peer else LIBRARIES
    for each in work or WORK:
        # Back to back in each round, so that a slow minute on the machine slows all alike.
        rounds = [
            {name: measure(name, each, seconds) for name in libraries} for _ in range(repeats)
        ]
        for name in libraries:
            speed, memory = (median(one[name][i] for one in rounds) for i in (0, 1))
            ratio = median(one["ours"][0] / one[name][0] for one in rounds)
            rows.append([WORK[each], name, f"{speed:,.0f}", f"{ratio:.2f}×", f"{memory:,.0f}"])
    columns = ["work", "library", "steps/s", "ours over it", "peak MB"]
    print(Table(f"On one core, median of {repeats}", columns, rows))


if __name__ == "__main__":
    typer.run(main)
