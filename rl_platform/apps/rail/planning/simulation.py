"""One router's results on a scenario, as a table and for JSON."""

from typing import Any

from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.months import Months
from rl_platform.apps.rail.planning.outlook import demand_outlook, demand_table, due_rows
from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.results import (
    BOUND_NOTE,
    NO_BOUND_NOTE,
    bound_that_holds,
    late_t,
    means_in_words,
    on_time_share,
    on_time_t,
    summarise,
)


def _headlines(months: Months, bound_t: float | None) -> list[str]:
    results, unit = months.results, months.unit
    met = f"{unit.mean(on_time_t(results))} {unit.name}"
    percent = estimate(100 * on_time_share(results))
    if percent.mean < 100 - 1e-7:  # a share that falls short is never rounded up to 100%
        percent = percent._replace(mean=min(percent.mean, 99.9))
    met += f", or {percent:.1f}% of all demand."
    late = f"{unit.mean(late_t(results))} {unit.name}"
    against = "" if bound_t is None else f", against a bound of {unit.mean(bound_t)}"
    return [
        f"Demand met on time: {met} Late: {late}."
        if late_t(results).any()
        else f"Demand met: {met}",
        f"Value, weighted by priority: {unit.mean(results['value_t'])} {unit.name}{against}.",
        BOUND_NOTE if against else NO_BOUND_NOTE,
    ]


def months_in_tables(
    case: Case, months: Months, seed: int, calm: bool
) -> tuple[str, dict[str, Any]]:
    """The means over the months: as text, and as figures for JSON."""
    scenario, name, unit = case.scenario, case.router_name, months.unit
    results, by_flow, _, calm_bound_t = months
    bound_t = bound_that_holds(calm_bound_t, results)
    episodes = len(results["value_t"])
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
        notes=[*_headlines(months, bound_t), *case.notes],
    )
    tables = [table]
    if dated := due_rows(scenario, months):
        tables.append(demand_table(scenario, dated, "Dated demand that falls due by the horizon"))
    return "\n\n".join(map(str, tables)), {
        "scenario": scenario.name,
        "router": name,
        "episodes": episodes,
        "seed": seed,
        "calm": calm,
        **summarise(results),
        "bound_t": bound_t,
        "calm_bound_t": calm_bound_t,
        "flows": flows,
        "demand": [each._asdict() for each in demand_outlook(scenario, months)],
    }
