"""What `lookahead` gains over its base, paired month by month, and what a decision costs.

python experiments/benchmarks/rail_lookahead.py [SCENARIO ...] [--base NAME|RUN] [--months N]
"""

import argparse
import time

import numpy as np

from rail_env import Railways
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.episodes import decisions, monthly_results
from rl_platform.tasks.rail.routers.lookahead import Lookahead
from rl_platform.tasks.rail.routers.registry import open_router
from rl_platform.tasks.rail.scenarios import open_scenario


def measure(source: str, options: argparse.Namespace) -> list[str]:
    scenario = open_scenario(source)
    base = open_router(options.base, scenario)
    base_kt = monthly_results(scenario, base, options.months, options.seed)["value_t"] / 1000

    railways = Railways(scenario, options.months, parking=base.parking)
    seeds = options.seed + np.arange(options.months)
    started = time.process_time()
    rounds = decisions(railways, Lookahead(base, options.effort), seeds)
    count = sum(int((~railways.done).sum()) for _ in rounds)
    seconds = (time.process_time() - started) / count
    own_kt = railways.results()["value_t"] / 1000
    means = f"{base_kt.mean():,.1f}", f"{own_kt.mean():,.1f}"
    return [source, *means, f"{estimate(own_kt - base_kt):+.1f}", f"{seconds:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=["corridor", "harvest"])
    parser.add_argument("--base", default="tuned", help="a rule, or a trained run's folder")
    parser.add_argument("--months", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0, help="of the first month")
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    if options.months < 2 or options.seed < 0:
        parser.error("--months must be at least 2, and --seed at least 0")
    try:
        rows = [measure(source, options) for source in options.scenarios]
    except UserError as error:
        parser.error(str(error))
    title = f"Lookahead from {options.base}: {options.months} months, effort {options.effort:g}"
    columns = ["scenario", "base, kt", "lookahead, kt", "gain, kt (95%)", "CPU s a decision"]
    print(Table(title, columns, rows))


if __name__ == "__main__":
    main()
