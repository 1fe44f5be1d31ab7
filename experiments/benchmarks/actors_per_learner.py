"""What a collected step of `apex-rail` costs each process, and how many actors a learner serves.

It counts CPU time, so it needs no more cores than two. Put another checkout first on PYTHONPATH to
measure that one.
"""

import tempfile
from collections import Counter
from contextlib import suppress
from typing import Any

import psutil
import typer

import rl_platform

TITLES = {"actors": "ray::EnvironmentActor", "learner": "ray::Learner", "logger": "ray::Logger"}
BRIEF = {"episodes": 2, "validation_episodes": 2, "every_s": 1e6}


def cpu_seconds() -> Counter[str]:
    driver = psutil.Process()
    seconds = Counter({"driver": sum(driver.cpu_times()[:2])})
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            for role, title in TITLES.items():
                if " ".join(process.cmdline()).startswith(title):
                    seconds[role] += sum(process.cpu_times()[:2])
    return seconds


def main(scenario: str = "corridor", steps: int = 20_000_000, actors: int = 2) -> None:
    readings = []

    def read(run: object, row: dict[str, Any]) -> None:
        # Once after start-up and warm-up, and then only near the end, since reading takes time.
        if row["timesteps_total"] > steps * (0.8 if readings else 0.25) and not row["done"]:
            readings.append((row["timesteps_total"], cpu_seconds()))

    changes = {"env.scenario": scenario, "env.warm_start": "general", "evaluation": BRIEF}
    changes |= {"stop.steps": steps, "stop.minutes": 60}
    with tempfile.TemporaryDirectory() as out:
        rl_platform.train("apex-rail", changes, actors=actors, out=out, callbacks=[read])
    (first, before), (last, after) = readings[0], readings[-1]
    costs = {role: 1e6 * (after[role] - before[role]) / (last - first) for role in after}
    print(f"\nµs of CPU for each step on {scenario}, over {last - first:,} steps:")
    print(", ".join(f"{role} {cost:.2f}" for role, cost in costs.items()))
    print(f"Learner and driver together: {costs['learner'] + costs['driver']:.2f}")
    print(f"One learner serves {costs['actors'] / costs['learner']:.1f} actors.")


if __name__ == "__main__":
    typer.run(main)
