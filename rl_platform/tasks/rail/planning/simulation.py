"""One router's results on a scenario, in all and by flow."""

from typing import Any, NamedTuple

import numpy as np

from rail_env import Scenario
from rl_platform.core.intervals import estimate
from rl_platform.core.tables import Table
from rl_platform.tasks.rail.episodes import finished_months, joined
from rl_platform.tasks.rail.planning.summary import BOUND_NOTE, Unit, means_in_words, summarise
from rl_platform.tasks.rail.routers.base import Router


class Months(NamedTuple):
    results: dict[str, np.ndarray]  # [month]
    by_flow: dict[str, np.ndarray]  # [month, flow]
    bound_t: float

    @property
    def unit(self) -> Unit:
        return Unit.suited_to(self.by_flow["demand_t"][0].sum())


def play_months(
    scenario: Scenario, router: Router, episodes: int, seed: int, calm: bool = False
) -> Months:
    results_by_batch, flows_by_batch = [], []
    for railways in finished_months(scenario, router, episodes, seed, calm):
        results_by_batch.append(railways.results())
        flows_by_batch.append(railways.flow_results())
    return Months(joined(results_by_batch), joined(flows_by_batch), railways.bound_t)


def headlines(months: Months) -> list[str]:
    results, unit = months.results, months.unit
    return [
        f"Demand met: {unit.mean(results['demand_met_t'])} {unit.name}, "
        f"or {estimate(100 * results['demand_met']):.1f}% of all demand.",
        f"Value, weighted by priority: {unit.mean(results['value_t'])} {unit.name}, "
        f"against a bound of {unit.mean(months.bound_t)}.",
        BOUND_NOTE,
    ]


def simulate(
    scenario: Scenario, name: str, router: Router, episodes: int, seed: int, calm: bool
) -> tuple[Table, dict[str, Any]]:
    """The means over the months: as a table, and as figures for JSON."""
    results, by_flow, bound_t = months = play_months(scenario, router, episodes, seed, calm)
    unit = months.unit
    flows = [
        flow.model_dump(include={"mine", "port", "product"})
        | {key: float(tonnes[:, number].mean()) for key, tonnes in by_flow.items()}
        for number, flow in enumerate(scenario.flows)
    ]
    rows = [
        [f"{number}. {flow_name}", *(unit.mean(flow[key]) for key in by_flow)]
        for number, (flow_name, flow) in enumerate(zip(scenario.flow_names, flows, strict=True), 1)
    ]
    totals = [unit.mean(tonnes.sum(axis=1).mean()) for tonnes in by_flow.values()]
    table = Table(
        title=f"{name} on {scenario.name}: {means_in_words(episodes, seed, calm)}",
        columns=["flow", *(f"{key.removesuffix('_t')}, {unit.name}" for key in by_flow)],
        rows=[*rows, ["all", *totals]],
        notes=headlines(months),
    )
    return table, {
        "scenario": scenario.name,
        "router": name,
        "episodes": episodes,
        "seed": seed,
        "calm": calm,
        **summarise(results),
        "bound_t": bound_t,
        "flows": flows,
    }
