"""Decisions a second of the rail simulator on one core, with observations, masks and rewards.

    python experiments/benchmarks/rail_simulator.py [SCENARIO ...] [--railways N]

Time is the thread's CPU time, so other work on the machine matters little. Railways follow the
`least-idle` rule and are reset as they end. The rule's own time is left out.
"""

import argparse
import statistics
import time

import numpy as np

from rail_env import Railways, ScenarioError, load_scenario
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.routers.base import Scoring
from rl_platform.tasks.rail.routers.rules import least_idle

REPEATS = 5
SECONDS_A_REPEAT = 1.0


def decisions_a_second(railways: Railways) -> float:
    router = Scoring(least_idle)
    seeds = np.arange(railways.count)
    railways.reset(seeds)
    decisions, seconds = 0, 0.0
    while seconds < SECONDS_A_REPEAT:
        actions = router.choose(railways)
        started = time.thread_time()
        railways.step(actions)
        if railways.done.any():
            seeds += railways.count
            railways.reset(seeds, where=railways.done)
        seconds += time.thread_time() - started
        decisions += railways.count
    return decisions / seconds


def measure(source: str, count: int, features: int) -> list[str]:
    railways = Railways(load_scenario(source), count, feature_set=features)
    rates = [decisions_a_second(railways) for _ in range(REPEATS)]
    trains = sum(group.count for group in railways.scenario.fleet)
    figures = trains, len(railways.scenario.flows), statistics.median(rates), min(rates), max(rates)
    return [source, *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=["corridor", "harvest", "national"])
    parser.add_argument("--railways", type=int, default=256, help="how many one call steps")
    parser.add_argument("--features", type=int, choices=(1, 2), default=1)
    options = parser.parse_args()
    if options.railways < 1:
        parser.error("--railways must be at least 1")
    try:
        rows = [measure(source, options.railways, options.features) for source in options.scenarios]
    except ScenarioError as error:
        parser.error(str(error))
    title = f"Decisions per CPU second, {options.railways} railways a call, {REPEATS} repeats"
    print(Table(title, ["scenario", "trains", "flows", "median", "least", "most"], rows))


if __name__ == "__main__":
    main()
