"""District-steps a second on one core: the fast engine at several batch sizes, and citylearn.

A step includes observations, bills, rewards and resets. Rates are per second of CPU time, which
other work on the machine disturbs less than it does the clock.
"""

import time
from itertools import cycle
from typing import Annotated

import numpy as np
import typer

from citylearn_env import Districts, DistrictSettings, load_dataset
from rl_platform.reports.tables import Table

BATCH_SIZES = (1, 16, 64, 256, 1024)


def steps_per_second(districts: Districts, seconds: float) -> float:
    random = np.random.default_rng(0)
    shape = (100, districts.count, *districts.action_low.shape)
    actions = cycle(random.uniform(districts.action_low, districts.action_high, shape))

    def advance(steps: int) -> int:
        for _ in range(steps):
            if districts.done.any():
                districts.reset(random.integers(2**31, size=districts.count), districts.done)
            districts.step(next(actions))
        return steps * districts.count

    advance(1)  # compiles
    start, steps = time.process_time(), 0
    while (spent := time.process_time() - start) < seconds:
        steps += advance(100)
    return steps / spent


def main(
    dataset: str = "citylearn_challenge_2022_phase_1",
    seconds: Annotated[float, typer.Option(min=0.01, help="Of CPU time, for each row.")] = 2.0,
    citylearn: Annotated[bool, typer.Option(help="Time the citylearn package too.")] = True,
) -> None:
    data = load_dataset(dataset)
    cases = [("fast", count) for count in BATCH_SIZES] + [("citylearn", 1)] * citylearn
    rows = []
    for engine, count in cases:
        rate = steps_per_second(Districts(data, count, DistrictSettings(engine=engine)), seconds)
        rows.append([engine, str(count), f"{rate:,.0f}"])
    title = f"{data.name}: {len(data.buildings)} buildings, random actions"
    print(Table(title, ["engine", "districts", "district-steps/s"], rows))


if __name__ == "__main__":
    typer.run(main)
