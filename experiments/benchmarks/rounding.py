"""Whether 16-bit products harm learning: the same runs with them and with floats."""

import io
import tempfile
from contextlib import redirect_stdout

import typer
from harness import FIRST_SEED

import rl_platform
from rl_platform.algorithms.compiled import fixed_point
from rl_platform.core.intervals import estimate

CASES = {  # the steps, and changes that make the layers wide enough to be rounded
    "sac-pendulum": (14_000, {"network.hidden": [256, 256]}),
    "dqn-cartpole": (30_000, {"network.hidden": [256, 256]}),
}


def mean_return(preset: str, seed: int, rounds: bool) -> float:
    fixed_point.IS_FASTER = rounds
    steps, changes = CASES[preset]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        run = rl_platform.train(preset, changes, actors=0, steps=steps, seed=seed, out=folder)
    return run.evaluation["return_mean"]


def main(presets: list[str], seeds: int = 5) -> None:
    for preset in presets:
        for name, rounds in (("16 bits", True), ("floats", False)):
            returns = [mean_return(preset, FIRST_SEED + i, rounds) for i in range(seeds)]
            each = "; ".join(f"{value:.0f}" for value in returns)
            print(f"{preset}, {name}: {estimate(returns):,.1f} ({each})", flush=True)


if __name__ == "__main__":
    typer.run(main)
