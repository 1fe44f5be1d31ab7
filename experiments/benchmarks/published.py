"""Returns beside published ones. Needs: pip install mujoco imageio popgym minatar

python experiments/benchmarks/published.py hopper memory
"""

import os
from pathlib import Path
from typing import Annotated

import typer
from harness import FIRST_SEED, training

from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table

# By name: the run, and the published return. PPO's are the Stable-Baselines3 zoo's, on v3.
# SAC's and CrossQ's are from the training logs in SimbaV2's repository.
CASES = {
    "hopper": ("ppo env.id=Hopper-v5 --steps=1000000", "2,410"),
    "cheetah": ("ppo env.id=HalfCheetah-v5 --steps=1000000", "5,819"),
    "walker": ("ppo env.id=Walker2d-v5 --steps=1000000", "3,479"),
    "hopper-sac": ("sac env.id=Hopper-v5 --steps=100000", "1,103"),
    "cheetah-sac": ("sac env.id=HalfCheetah-v5 --steps=100000", "6,156"),
    "walker-sac": ("sac env.id=Walker2d-v5 --steps=100000", "690"),
    "hopper-crossq": ("crossq env.id=Hopper-v5 --steps=100000", "2,764"),
    "cheetah-crossq": ("crossq env.id=HalfCheetah-v5 --steps=100000", "8,112"),
    "walker-crossq": ("crossq env.id=Walker2d-v5 --steps=100000", "3,914"),
    "memory": ("ppo-memory env.id=public_envs:repeat_previous --minutes=1", "1.0"),
    "images": ("ppo-images env.id=public_envs:breakout --minutes=20", ""),
}


def row(name: str, seeds: range, changes: list[str]) -> list[str]:
    case, published = CASES[name]
    returns = []
    for seed in seeds:
        with training(*case.split(), "evaluation.episodes=40", *changes, f"--seed={seed}") as run:
            returns.append(run.evaluation["return_mean"])
            steps, seconds = run.rows["timesteps_total"].iloc[-1], run.outcome.seconds
        print(
            f"{name}, seed {seed}: {returns[-1]:,.2f}, {steps:,} steps, {seconds:.0f} s", flush=True
        )
    return [name, f"{estimate(returns):,.2f}", published]


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(CASES))] = None,
    seeds: int = 3,
    first_seed: int = FIRST_SEED,
    changes: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
) -> None:
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    rows = [
        row(name, range(first_seed, first_seed + seeds), changes or []) for name in names or CASES
    ]
    print(Table("\nMeans over seeds, with 95% intervals", ["case", "ours", "published"], rows))


if __name__ == "__main__":
    typer.run(main)
