"""The results of many months with one router: in all, by flow and by dated row."""

from typing import NamedTuple

import numpy as np

from rail_env import Scenario
from rl_platform.tasks.rail.episodes import finished_months, joined
from rl_platform.tasks.rail.results import Unit
from rl_platform.tasks.rail.routers.base import Router


class Months(NamedTuple):
    results: dict[str, np.ndarray]  # [month]
    by_flow: dict[str, np.ndarray]  # [month, flow]
    by_demand: dict[str, np.ndarray]  # [month, row of dated demand]
    bound_t: float

    @property
    def unit(self) -> Unit:
        return Unit.suited_to(self.by_flow["demand_t"][0].sum())


def play_months(
    scenario: Scenario, router: Router, episodes: int, seed: int, calm: bool = False
) -> Months:
    results, by_flow, by_demand = [], [], []
    for railways in finished_months(scenario, router, episodes, seed, calm):
        results.append(railways.results())
        by_flow.append(railways.flow_results())
        by_demand.append(railways.demand_results() if scenario.demand else {})
    return Months(joined(results), joined(by_flow), joined(by_demand), railways.bound_t)
