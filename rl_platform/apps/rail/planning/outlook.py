"""What the month is expected to deliver against its demand, by flow and by dated row."""

import math
import re
from datetime import datetime
from typing import NamedTuple

import numpy as np

from rail_env import Scenario
from rail_env.references import References
from rail_env.snapshot import blank_fills
from rail_env.work import initial_conditions
from rl_platform.apps.rail.planning.months import Months
from rl_platform.apps.rail.planning.plan import COMPLETES, Trip
from rl_platform.apps.rail.planning.wording import time_in_words, tonnes_in_words
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.results import late_t, on_time_share, on_time_t, share_in_words

_NOTICEABLE = 0.005  # of a demand: a smaller mean shortfall comes from rare months
_SAFE_CHANCE = 0.95  # of being on time, below which a ship or quota is at risk
_MOST_NAMED = 3


class FlowOutlook(NamedTuple):
    """A flow's expected deliveries, as means over the months."""

    name: str
    demand_t: float
    met_t: float  # on time or late
    late_t: float
    shortfall_t: float
    not_yet_due_t: float  # unmet, but not short, since it is due after the horizon

    @property
    def on_time_t(self) -> float:
        return self.met_t - self.late_t

    @property
    def missed_t(self) -> float:
        return self.late_t + self.shortfall_t


class DemandOutlook(NamedTuple):
    """A ship or a quota. Means over the months."""

    row: int  # from 1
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
    late_t, later_t, references = np.zeros_like(met_t), np.zeros_like(met_t), References(scenario)
    for number, row in enumerate(scenario.demand):
        late_t[:, references.flow(row.flow)] += months.by_demand["late_t"][:, number]
        if scenario.hour_of(row.from_h) <= scenario.horizon_h < scenario.hour_of(row.due_h):
            later_t[:, references.flow(row.flow)] += months.by_demand["shortfall_t"][:, number]
    later_t = np.minimum(later_t, demand_t - met_t)
    figures = demand_t, met_t, late_t, demand_t - met_t - later_t, later_t
    means = (each.mean(axis=0).tolist() for each in figures)
    return list(map(FlowOutlook, scenario.flow_names, *means))


def demand_outlook(scenario: Scenario, months: Months) -> list[DemandOutlook]:
    """The outlook for each ship or quota, in the order of the scenario's rows."""
    found, references, flow_names = [], References(scenario), scenario.flow_names
    for number, (row, name) in enumerate(zip(scenario.demand, scenario.demand_names, strict=True)):
        own = {key: values[:, number] for key, values in months.by_demand.items()}
        own["late_h"] = own["late_h"][own["late_t"] > 0] if own["late_t"].any() else own["late_h"]
        due_h = scenario.hour_of(row.due_h)
        found.append(
            DemandOutlook(
                row=number + 1,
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
    """The flows that come late or short, the largest miss first."""
    flows = flow_outlook(scenario, months)
    short = [each for each in flows if each.missed_t > _NOTICEABLE * each.demand_t]
    return sorted(short, key=lambda each: -each.missed_t)


def due_rows(scenario: Scenario, months: Months) -> list[DemandOutlook]:
    """The rows that fall due by the horizon, in order of time."""
    rows = [each for each in demand_outlook(scenario, months) if each.due_h <= scenario.horizon_h]
    return sorted(rows, key=lambda each: each.due_h)


def missed_rows(scenario: Scenario, months: Months) -> list[DemandOutlook]:
    """The rows that are at risk of coming late or short, the largest miss first."""
    rows = due_rows(scenario, months)
    missed = [each for each in rows if each.chance_on_time < _SAFE_CHANCE]
    return sorted(missed, key=lambda each: -each.missed_t)


def _row_label(row: DemandOutlook) -> str:
    """A demand row's name, or its flow's if it has none."""
    return row.flow_name if re.fullmatch(r"row \d+", row.name) else row.name


def total_in_words(scenario: Scenario, months: Months) -> str:
    met_t, demand_t = on_time_t(months.results), months.by_flow["demand_t"].sum(axis=1).mean()
    by = f"day {scenario.horizon_days:g}"
    if scenario.hour_zero:
        by = f"the end of {scenario.moment_of(scenario.horizon_h - 1 / 60):%A %d %B %Y}"
    late = late_t(months.results).mean()
    sentence = (
        f"Expected by {by}: {tonnes_in_words(met_t.mean())} of the {tonnes_in_words(demand_t)} "
        f"wanted{' on time' if late else ''}, or "
        f"{share_in_words(on_time_share(months.results).mean())}."
    )
    low, high = map(tonnes_in_words, np.percentile(met_t, [10, 90]))
    if low != high:
        sentence += f" Eight months in ten give {low} to {high}."
    if late:
        sentence += f" Another {tonnes_in_words(late)} comes late."
    if (later_t := sum(each.not_yet_due_t for each in flow_outlook(scenario, months))) >= 1:
        sentence += f" Of the rest, {tonnes_in_words(later_t)} is not due until later."
    return sentence


def shortfalls_in_words(scenario: Scenario, months: Months) -> list[str]:
    flows, rows = short_flows(scenario, months), missed_rows(scenario, months)
    short = [f"{each.name}, {_miss_in_words(each)}" for each in flows]
    missed = [
        f"{_row_label(each)}, due {time_in_words(scenario, each.due_h)}, {_miss_in_words(each)}, "
        f"all on time in {_chance_in_words(each.chance_on_time)} of months"
        for each in rows
    ]
    lines = []
    if short:
        lines.append(f"Falling short: {_first_few(short)}.")
    elif not missed:
        is_exact = not any(each.missed_t >= 1 for each in flow_outlook(scenario, months))
        lines.append(f"No flow falls short{'' if is_exact else f' by over {_NOTICEABLE:.1%}'}.")
    if missed:
        lines.append(f"At risk: {_first_few(missed)}.")
    elif due := due_rows(scenario, months):
        chance = min(each.chance_on_time for each in due)
        often = "" if chance == 1 else f" in at least {_chance_in_words(chance)} of months"
        lines.append(f"Every ship and quota is filled on time{often}.")
    return lines


def _chance_in_words(chance: float) -> str:
    """Rounded down, so that a ship that is sometimes late is never shown as certain."""
    return f"{int(100 * chance + 1e-9)}%"


def _miss_in_words(outlook: FlowOutlook | DemandOutlook) -> str:
    parts = {"late": outlook.late_t, "short": outlook.shortfall_t}
    return " and ".join(f"{tonnes_in_words(t)} {word}" for word, t in parts.items() if t > 1e-6)


def completion_hours(scenario: Scenario, plan: list[Trip]) -> dict[int, float]:
    """By row of dated demand, from 0: when the plan's last load for it is unloaded.

    It is NaN if the plan leaves the row unfilled at the horizon, and absent if it is filled by now.
    """
    network, _, snapshot = initial_conditions(scenario)
    fills = snapshot.fills if snapshot else blank_fills(network)
    open_t = fills["demand_t"] - fills["on_time_t"] - fills["late_t"]
    hours = dict.fromkeys(network.demand["row"][open_t > 0.5].tolist(), math.nan)
    return hours | {
        row: t["unload_end_h"] for t in plan for row in t.get(COMPLETES, ()) if row in hours
    }


def outlook_in_words(scenario: Scenario, months: Months) -> list[str]:
    return [total_in_words(scenario, months), *shortfalls_in_words(scenario, months)]


def demand_table(
    scenario: Scenario, rows: list[DemandOutlook], title: str, plan: list[Trip] | None = None
) -> Table:
    """A table of ships and quotas, with when `plan` fills each, or else the mean hours late."""
    filled_h = completion_hours(scenario, plan or [])

    def timing(each: DemandOutlook) -> str:
        if plan is None:
            return f"{each.late_h:,.0f}"
        hour = filled_h.get(each.row - 1)
        return "done" if hour is None else time_in_words(scenario, hour, "not in full")

    columns = ["ship or quota", "flow", "due", "hours late" if plan is None else "expected"]
    return Table(
        title,
        [*columns, "chance in time", "wanted, t", "late, t", "missing, t"],
        [
            [
                each.name,
                each.flow_name,
                time_in_words(scenario, each.due_h),
                timing(each),
                _chance_in_words(each.chance_on_time),
                *(f"{t:,.0f}" for t in (each.demand_t, each.late_t, each.shortfall_t)),
            ]
            for each in rows
        ],
        text_columns=(0, 1),
    )


def _first_few(phrases: list[str]) -> str:
    more = len(phrases) - _MOST_NAMED
    return "; ".join(phrases[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
