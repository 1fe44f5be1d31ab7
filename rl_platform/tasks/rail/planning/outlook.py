"""What the month is expected to deliver against its demand, by flow and by dated row."""

import re
from datetime import datetime
from typing import NamedTuple

import numpy as np

from rail_env import Scenario
from rail_env.references import References
from rl_platform.core.tables import Table
from rl_platform.tasks.rail.planning.months import Months
from rl_platform.tasks.rail.planning.summary import time_in_words, tonnes_in_words

_NOTICEABLE = 0.005  # of a demand: a smaller mean shortfall is some rare month's
_MOST_NAMED = 3


class FlowOutlook(NamedTuple):
    """Means over the months."""

    name: str
    demand_t: float
    met_t: float
    shortfall_t: float
    not_yet_due_t: float  # unmet, but not short, since it is due after the horizon


class DemandOutlook(NamedTuple):
    """A ship or a quota. Means over the months."""

    name: str
    flow_name: str
    due: datetime | None
    due_h: float
    demand_t: float
    on_time_t: float
    late_t: float
    shortfall_t: float  # that has not come by the horizon
    late_h: float  # in the months in which it is late
    chance_on_time: float  # that all of it comes by the due time

    @property
    def missed_t(self) -> float:
        return self.late_t + self.shortfall_t


def flow_outlook(scenario: Scenario, months: Months) -> list[FlowOutlook]:
    demand_t = months.by_flow["demand_t"]
    met_t = np.minimum(months.by_flow["delivered_t"], demand_t)
    later_t, references = np.zeros_like(met_t), References(scenario)
    for number, row in enumerate(scenario.demand):
        if scenario.hour_of(row.from_h) <= scenario.horizon_h < scenario.hour_of(row.due_h):
            later_t[:, references.flow(row.flow)] += months.by_demand["shortfall_t"][:, number]
    later_t = np.minimum(later_t, demand_t - met_t)
    figures = demand_t, met_t, demand_t - met_t - later_t, later_t
    means = (each.mean(axis=0).tolist() for each in figures)
    return list(map(FlowOutlook, scenario.flow_names, *means))


def demand_outlook(scenario: Scenario, months: Months) -> list[DemandOutlook]:
    """In the order of the scenario's rows."""
    found, references, flow_names = [], References(scenario), scenario.flow_names
    for number, (row, name) in enumerate(zip(scenario.demand, scenario.demand_names, strict=True)):
        own = {key: values[:, number] for key, values in months.by_demand.items()}
        own["late_h"] = own["late_h"][own["late_t"] > 0] if own["late_t"].any() else own["late_h"]
        due_h = scenario.hour_of(row.due_h)
        found.append(
            DemandOutlook(
                name=name,
                flow_name=flow_names[references.flow(row.flow)],
                due=scenario.moment_of(due_h) if scenario.hour_zero else None,
                due_h=due_h,
                chance_on_time=float((own["on_time_t"] >= own["demand_t"] - 0.5).mean()),
                **{key: float(values.mean()) for key, values in own.items()},
            )
        )
    return found


def short_flows(scenario: Scenario, months: Months) -> list[FlowOutlook]:
    """The largest shortfall first."""
    flows = flow_outlook(scenario, months)
    short = [each for each in flows if each.shortfall_t > _NOTICEABLE * each.demand_t]
    return sorted(short, key=lambda each: -each.shortfall_t)


def due_rows(scenario: Scenario, months: Months) -> list[DemandOutlook]:
    """The rows that fall due by the horizon, in order of time."""
    rows = [each for each in demand_outlook(scenario, months) if each.due_h <= scenario.horizon_h]
    return sorted(rows, key=lambda each: each.due_h)


def missed_rows(scenario: Scenario, months: Months) -> list[DemandOutlook]:
    """The rows that come late or short, the largest miss first."""
    rows = due_rows(scenario, months)
    missed = [each for each in rows if each.missed_t > _NOTICEABLE * each.demand_t]
    return sorted(missed, key=lambda each: -each.missed_t)


def _row_label(row: DemandOutlook) -> str:
    """A row without a name goes by its flow."""
    return row.flow_name if re.fullmatch(r"row \d+", row.name) else row.name


def total_in_words(scenario: Scenario, months: Months) -> str:
    met_t, demand_t = months.results["demand_met_t"], months.by_flow["demand_t"].sum(axis=1).mean()
    by = f"day {scenario.horizon_days:g}"
    if scenario.hour_zero:
        by = f"the end of {scenario.moment_of(scenario.horizon_h - 1 / 60):%A %d %B %Y}"
    sentence = (
        f"Expected by {by}: {tonnes_in_words(met_t.mean())} of the {tonnes_in_words(demand_t)} "
        f"wanted, or {months.results['demand_met'].mean():.1%}."
    )
    low, high = map(tonnes_in_words, np.percentile(met_t, [10, 90]))
    if low != high:
        sentence += f" Eight months in ten give {low} to {high}."
    if (later_t := sum(each.not_yet_due_t for each in flow_outlook(scenario, months))) >= 1:
        sentence += f" Of the rest, {tonnes_in_words(later_t)} is not due until later."
    return sentence


def shortfalls_in_words(scenario: Scenario, months: Months) -> list[str]:
    flows, rows = short_flows(scenario, months), missed_rows(scenario, months)
    short = [f"{each.name} by {tonnes_in_words(each.shortfall_t)}" for each in flows]
    missed = [
        f"{_row_label(each)}, due {time_in_words(scenario, each.due_h)}, "
        f"by {tonnes_in_words(each.missed_t)}"
        for each in rows
    ]
    lines = [f"Falling short: {_first_few(short)}." if short else "No flow falls short."]
    if missed:
        lines.append(f"Late or short by its date: {_first_few(missed)}.")
    elif due_rows(scenario, months):
        lines.append("Every ship and quota is filled on time.")
    return lines


def outlook_in_words(scenario: Scenario, months: Months) -> list[str]:
    return [total_in_words(scenario, months), *shortfalls_in_words(scenario, months)]


def demand_table(scenario: Scenario, rows: list[DemandOutlook], title: str) -> Table:
    columns = ["ship or quota", "flow", "due", "wanted, t", "late, t", "missing, t"]
    return Table(
        title,
        [*columns, "hours late", "all on time"],
        [
            [
                each.name,
                each.flow_name,
                time_in_words(scenario, each.due_h),
                *(f"{t:,.0f}" for t in (each.demand_t, each.late_t, each.shortfall_t)),
                f"{each.late_h:,.0f}",
                f"{each.chance_on_time:.0%} of months",
            ]
            for each in rows
        ],
        text_columns=(0, 1),
    )


def _first_few(phrases: list[str]) -> str:
    more = len(phrases) - _MOST_NAMED
    return "; ".join(phrases[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
