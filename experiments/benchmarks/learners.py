"""What a second learner or actor adds, and what each step of the learners' exchange costs."""

import multiprocessing
import os
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import torch
import typer
from harness import FIRST_SEED, training

from rl_platform.algorithms.group import LearnerGroup
from rl_platform.core.intervals import estimate

BRIEF = ("evaluation.episodes=2", "evaluation.validation_episodes=2", "evaluation.every_s=1e6")
LARGE_SAC = (
    *("sac", "env.id=Pendulum-v1", "network.hidden=[512,512]", "algorithm.batch=1024"),
    *("algorithm.samples_per_insert=128", "algorithm.warm_up=100", "--actors=1"),
)
GRADIENT_SIZES = (2_000, 70_000, 530_000)  # a rail scorer's, 256×256's, and SAC's twin critics'


def second(what: str, arguments: tuple[str, ...], minutes: float) -> None:
    rates = []
    for count in (1, 2):
        with training(*arguments, f"--{what}={count}", f"--minutes={minutes}", *BRIEF) as run:
            rates.append(run.steps_per_s)
    print(
        f"{arguments[0]}: {rates[0]:,.0f} steps/s with one, and {rates[1]:,.0f} with two {what}: "
        f"{rates[1] / rates[0]:.2f}×"
    )


def sac() -> None:
    second("learners", LARGE_SAC, 0.4)


def es() -> None:
    second("actors", ("es-rail", "env.warm_start=general"), 0.3)


def improve() -> None:
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2] / "docs/examples")
    second("actors", ("improve", "env.id=lost_sales:LostSales"), 0.3)


def apex(seeds: int = 3, steps: int = 1_500_000) -> None:
    """From random weights, so that the scores are what was learned."""
    case = "env.scenario=national", "env.warm_start=none", "evaluation.episodes=40", "--actors=1"
    for count in (1, 2):
        values = []
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            sizes = f"--learners={count}", f"--steps={steps}", f"--seed={seed}"
            with training("apex-rail", *case, *sizes) as run:
                values.append(run.evaluation["routers"]["learned"]["value_t"] / 1000)
        print(f"Ape-X on national, {count} learners, {steps:,} steps: {estimate(values):,.0f} kt")


def exchange() -> None:
    group = LearnerGroup()
    port = group.listen("127.0.0.1")
    other = multiprocessing.get_context("spawn").Process(target=_exchange_as, args=(1, port))
    other.start()
    for name, seconds in _exchange_as(0, port, group).items():
        print(f"Two learners, {name}: {1e6 * seconds:,.0f} µs")
    other.join()


def _exchange_as(rank: int, port: int, group: LearnerGroup | None = None) -> dict[str, float]:
    torch.set_num_threads(1)
    group = group or LearnerGroup()
    group.rank, group.size = rank, 2
    group.connect("127.0.0.1", ("127.0.0.1", port), timeout_s=60)
    steps = {"priorities or moments": (group.gather, [1.0, 2.0])}
    steps |= {f"a gradient of {n:,}": (group.average, torch.ones(n)) for n in GRADIENT_SIZES}

    def timed(step, argument) -> float:
        started = time.perf_counter()
        step(argument)
        return time.perf_counter() - started

    return {name: median(timed(*step) for _ in range(300)) for name, step in steps.items()}


PARTS = {part.__name__: part for part in (exchange, sac, es, improve, apex)}


def main(parts: Annotated[list[str] | None, typer.Argument(help=", ".join(PARTS))] = None) -> None:
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    typer.run(main)
