"""A dispatch as text, and as data for JSON."""

from datetime import datetime
from typing import Any

from rail_env.references import References
from rl_platform.apps.rail.planning.dispatch import Dispatch
from rl_platform.apps.rail.planning.options import gain_figures
from rl_platform.apps.rail.planning.outlook import demand_outlook, flow_outlook, outlook_in_words
from rl_platform.apps.rail.planning.plan import MADE_WITH, ship_in_words, with_dates
from rl_platform.apps.rail.planning.wording import as_of_in_words, time_in_words, trains_in_words
from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.results import late_t, months_in_words, on_time_t


def dispatch_text(dispatch: Dispatch) -> str:
    scenario = dispatch.case.scenario
    names, flow_names = scenario.train_names, scenario.flow_names
    as_of = as_of_in_words(scenario)
    steps = "decided_h", "at_mine_h", "at_port_h", "at_port_p10_h", "at_port_p90_h"
    rows, reasons = [], []
    for train, (trip, reason, runner_up) in dispatch.orders.items():
        *times, early, late = (time_in_words(scenario, trip[step]) for step in steps)
        rows.append(
            [f"{names[train]}: {flow_names[trip['flow'] - 1]}", *times, f"{early} to {late}"]
        )
        second = "" if runner_up is None else f" Runner-up: {flow_names[runner_up]}."
        ship = f"For {ship_in_words(trip)}. " if trip.get("ship") else ""
        reasons.append(f"    {ship}{reason}{second}")
    columns = ["train and next flow", "leaves", "at mine", "at port", "at port, P10 to P90"]
    header, rule, *lines = str(Table("", columns, rows)).splitlines()[2:]
    grid = [header, rule, *(each for pair in zip(lines, reasons, strict=True) for each in pair)]
    paragraphs = [
        [f"Next orders on {scenario.name} by {dispatch.case.router_name}, {as_of}"],
        grid if rows else [],
        _notes(dispatch),
        changes_in_words(dispatch),
        outlook_in_words(scenario, dispatch.outlook),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def changes_in_words(dispatch: Dispatch) -> list[str]:
    if not (revision := dispatch.revision):
        return []
    names, count = dispatch.case.scenario.train_names, len(revision.earlier)
    if not count:
        return ["The previous plan has no order that is still to begin, so none was kept."]
    lines = [
        f"Of {count:,} orders in the previous plan, {count - len(dispatch.changes):,} are kept and "
        f"{len(dispatch.changes):,} changed. "
        f"A change must gain over {revision.threshold_t:,.0f} t.",
        *(
            f"    Train {names[each.train]}: was {each.before}, "
            f"now {each.after or 'without an order'}. {each.reason}"
            for each in dispatch.changes
        ),
    ]
    if revision.afresh_changes > len(dispatch.changes):
        lines.append(
            f"Planning afresh would change {revision.afresh_changes:,} orders, for another "
            f"{revision.afresh_gain_t:+,.0f} t."
        )
    if revision.untried:
        lines.append(
            f"{revision.untried:,} less likely changes were not tried: --effort tries more."
        )
    return lines


def idle_in_words(dispatch: Dispatch) -> list[str]:
    """Which trains have no order, and what to do about it."""
    scenario = dispatch.case.scenario
    if not (idle := _without_order(dispatch)):
        return []
    lines = [f"No further order before the horizon for {trains_in_words(scenario, idle)}."]
    if any(scenario.hour_of(each.from_h) >= scenario.horizon_h for each in scenario.demand):
        lines.append("Some demand opens after the horizon. Raise horizon_days to plan for it.")
    elif 2 * len(idle) > len(scenario.trains):
        lines.append(
            "To keep the trains running, add next month's rows to the 'demand' table, and raise "
            "horizon_days."
        )
    return lines


def _without_order(dispatch: Dispatch) -> list[int]:
    return [n for n in range(len(dispatch.case.scenario.trains)) if n not in dispatch.orders]


def _notes(dispatch: Dispatch) -> list[str]:
    scenario, notes = dispatch.case.scenario, []
    if dispatch.orders:
        notes += [
            "Times are those of a calm month. P10 to P90 is for the same orders in "
            f"{months_in_words(dispatch.episodes, dispatch.seed)}.",
            "An order for a train that is still busy is provisional: ask again when it comes free.",
        ]
    if (played := len(dispatch.outlook.results["value_t"])) < dispatch.episodes:
        notes.append(f"Tonnes and ships' chances are from {played} months. 'report' plays more.")
    notes += idle_in_words(dispatch)
    if scenario.state is None:
        return [*notes, "There is no 'state' table, so this is the start of the month."]
    references = References(scenario)
    listed = {references.train(each.train) for each in scenario.state.trains}
    if unlisted := sorted({*range(len(scenario.trains))} - listed):
        placed = trains_in_words(scenario, unlisted)
        notes.append(f"Yet to enter service, and so placed as in the fleet: {placed}.")
    return notes


def dispatch_data(dispatch: Dispatch) -> dict[str, Any]:
    """Plain data, with dates as text. Trains and flows count from 1."""
    scenario, outlook, revision = dispatch.case.scenario, dispatch.outlook, dispatch.revision
    names, flow_names = scenario.train_names, scenario.flow_names
    expected_t, flows = estimate(outlook.results["demand_met_t"]), flow_outlook(scenario, outlook)
    orders = [
        with_dates(scenario, trip)
        | {
            "train_name": names[train],
            "flow_name": flow_names[trip["flow"] - 1],
            "reason": reason,
            "runner_up": None if runner_up is None else runner_up + 1,
            "runner_up_name": None if runner_up is None else flow_names[runner_up],
            "expected_t": expected_t.mean,
            "flow_expected_t": flows[trip["flow"] - 1].met_t,
        }
        for train, (trip, reason, runner_up) in dispatch.orders.items()
    ]
    changes = [
        {
            "train": each.train + 1,
            "train_name": names[each.train],
            "from": each.before,
            "to": each.after,
            "reason": each.reason,
            **gain_figures(each.gain_t),
        }
        for each in dispatch.changes
    ]
    return _plain(
        {
            "scenario": scenario.name,
            "router": dispatch.case.router_name,
            "now": scenario.state.now if scenario.state else scenario.hour_zero,
            MADE_WITH: list(dispatch.case.overrides),
            "orders": orders,
            "without_order": [train + 1 for train in _without_order(dispatch)],
            "expected_t": expected_t.mean,
            "expected_margin_t": expected_t.margin,
            "on_time_t": float(on_time_t(outlook.results).mean()),
            "late_t": float(late_t(outlook.results).mean()),
            "demand_t": sum(each.demand_t for each in flows),
            "flows": [each._asdict() for each in flows],
            "demand": [each._asdict() for each in demand_outlook(scenario, outlook)],
            "changes": changes,
            "previous": revision
            and {
                "orders": len(revision.earlier),
                "threshold_t": revision.threshold_t,
                "untried": revision.untried,
                "afresh": {
                    "changes": revision.afresh_changes,
                    **gain_figures(revision.afresh_gain_t),
                },
            },
        }
    )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.isoformat() if isinstance(value, datetime) else value
