"""The CPU time of one dispatch, from `national` up to the largest railway that the limits allow.

python experiments/benchmarks/rail_dispatch.py [TRAINSxFLOWS ...] [--router NAME]
"""

import argparse
import time

import numpy as np

import rl_platform
from rail_env import Scenario, limits, load_scenario
from rl_platform.reports.tables import Table

SIZES = ["400x200", "1000x500", "2000x100", "200x1000", "2000x1000"]
LOAD_T, LOADS_A_TRAIN = 6000, 6


def like_national(trains: int, flows: int) -> Scenario:
    """Mines and ports scattered on a map, with a little more demand than the fleet can carry."""
    draw = np.random.default_rng(0)
    ports = [f"Port {n}" for n in range(min(flows // 6, limits.MOVES // flows))]
    mines = [f"Mine {n}" for n in range(flows * 3 // 10)]
    spot = {name: draw.uniform(0, 75, 2) for name in mines + ports}
    pairs = [
        (mines[n % len(mines)], ports[(n + n // len(mines)) % len(ports)]) for n in range(flows)
    ]
    links = [(mine, port) for mine in mines for port in draw.choice(ports, 16, replace=False)]
    demand_t = 1.1 * LOAD_T * LOADS_A_TRAIN * trains / flows

    def link(mine: str, port: str) -> dict:
        hours = 4 + round(np.linalg.norm(spot[mine] - spot[port]))
        return {"from": mine, "to": str(port), "loaded_h": hours, "empty_h": hours}

    def terminal(name: str) -> dict:
        wanted_t_per_h = demand_t * sum(name in pair for pair in pairs) / 720
        rate = max(400, wanted_t_per_h / 0.7)
        return {"name": name, "kind": name.split()[0], "rate_t_per_h": rate}

    return Scenario.model_validate(
        {
            "name": f"{trains}x{flows}",
            "terminals": [terminal(name) for name in spot],
            "links": [link(*pair) for pair in dict.fromkeys(pairs + links)],
            "flows": [{"mine": mine, "port": port, "demand_t": demand_t} for mine, port in pairs],
            "fleet": [
                {"capacity_t": LOAD_T, "start": ports[n % len(ports)]} for n in range(trains)
            ],
            "disturbances": {"transit_spread": 0.15, "service_spread": 0.15},
        }
    )


def measure(scenario: Scenario, router: str) -> list[str]:
    started = time.process_time()
    used = rl_platform.dispatch(scenario, router)["router"]
    seconds = time.process_time() - started
    size = len(scenario.trains) * len(scenario.flows)
    return [scenario.name, used, f"{seconds:.1f}", f"{1e6 * seconds / size:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", default=SIZES)
    parser.add_argument("--router", default="tuned")
    options = parser.parse_args()
    rl_platform.dispatch("five-lines", options.router)  # loads the compiled code
    scenarios = [load_scenario("national")]
    scenarios += [like_national(*map(int, size.split("x"))) for size in options.sizes]
    rows = [measure(scenario, options.router) for scenario in scenarios]
    print(Table("One dispatch", ["railway", "router", "CPU s", "µs per train × flow"], rows))


if __name__ == "__main__":
    main()
