"""The plan's HTML page: a plain summary first, and then tables and charts."""

import shlex
from pathlib import Path

import numpy as np

from rail_env import Scenario
from rl_platform.apps.rail.pages.charts import CAPTIONS, plan_charts
from rl_platform.apps.rail.planning import outlook
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.dispatch import Dispatch, explain_plan
from rl_platform.apps.rail.planning.limits import Limits, find_limits
from rl_platform.apps.rail.planning.months import Months
from rl_platform.apps.rail.planning.orders import idle_in_words
from rl_platform.apps.rail.planning.plan import Trip, make_plan, ship_in_words
from rl_platform.apps.rail.planning.previous import PlanSource
from rl_platform.apps.rail.planning.replay import OrderFollower
from rl_platform.apps.rail.planning.revision import earlier_orders
from rl_platform.apps.rail.planning.wording import as_of_in_words, time_in_words, tonnes_in_words
from rl_platform.reports.pages import Block, Tile, Tiles, write_page
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.results import late_t, on_time_share, on_time_t, share_in_words

_TILES_IN_A_ROW = 4
_FIRST_ROWS = 8  # of a long table; the rest unfold


def write_rail_page(
    case: Case, episodes: int, seed: int, path: Path, follow: PlanSource | None = None
) -> None:
    scenario, router = case.scenario, case.dispatching_router
    if follow is not None:
        router = OrderFollower(router, earlier_orders(case, follow, seed))
    dispatch = explain_plan(case, make_plan(scenario, router, seed, calm=True), episodes, seed)
    months, limits = dispatch.outlook, find_limits(case, None, seed, most_months=episodes)
    charts = plan_charts(scenario, dispatch.plan, months)
    sections: dict[str, list[Block]] = {
        "In short": _answer(case, months, limits),
        "Ships and quotas": _ships(scenario, months, dispatch.plan),
        "What falls short": _shortfalls(scenario, months),
        "What limits the railway": _limits(scenario, limits),
        "Next orders": _next_orders(dispatch),
        **{title: [CAPTIONS[title], chart] for title, chart in charts.items()},
        "How this was worked out": _method(case, episodes, limits),
    }
    write_page(path, scenario.name, {title: each for title, each in sections.items() if each})


def _answer(case: Case, months: Months, limits: Limits) -> list[Block]:
    scenario, results = case.scenario, months.results
    wanted = tonnes_in_words(months.by_flow["demand_t"].sum(1).mean())
    short, on_time = outlook.short_flows(scenario, months), " on time" if scenario.demand else ""
    tiles = [
        Tile(tonnes_in_words(on_time_t(results).mean()), f"of {wanted} wanted{on_time}"),
        Tile(share_in_words(on_time_share(results).mean()), f"of demand met{on_time}"),
        *[Tile(tonnes_in_words(late_t(results).mean()), "late")] * int(late_t(results).any()),
    ]
    if due := outlook.due_rows(scenario, months):
        missed = outlook.missed_rows(scenario, months)
        tiles.append(Tile(f"{len(missed):,} of {len(due):,}", "ships and quotas at risk"))
    if len(tiles) < _TILES_IN_A_ROW:
        tiles.append(Tile(f"{len(short):,} of {len(scenario.flows):,}", "flows fall short"))
    help_most = "None of the changes that were tried clearly adds tonnes."
    if limits.binding:
        step, gain_t, _ = limits.binding[0]
        words = step.words[0].lower() + step.words[1:]
        help_most = f"Of the changes tried, {words} adds most: {tonnes_in_words(gain_t.mean)}."
    changes = f", with these changes: {shlex.join(case.overrides)}" if case.overrides else "."
    as_of = f"This plan holds {as_of_in_words(scenario)}{changes}"
    return [as_of, Tiles(tiles), *outlook.outlook_in_words(scenario, months), help_most]


def _ships(scenario: Scenario, months: Months, plan: list[Trip]) -> list[Block]:
    if not (rows := outlook.due_rows(scenario, months)):
        return []
    return [
        outlook.demand_table(scenario, rows, "", plan),
        "'Expected' is when the last load is in, if nothing goes wrong. The chance is the share of "
        "months in which all of it is in by the due time.",
    ]


def _shortfalls(scenario: Scenario, months: Months) -> list[Block]:
    rows = [
        [
            each.name,
            *map(tonnes_in_words, (each.demand_t, each.on_time_t, each.late_t, each.shortfall_t)),
            share_in_words(each.on_time_t / each.demand_t),
        ]
        for each in outlook.short_flows(scenario, months)
    ]
    columns = ["flow", "wanted", "on time", "late", "short by", "met on time"]
    return [Table("", columns, rows, first_rows=_FIRST_ROWS)] if rows else []


def _limits(scenario: Scenario, limits: Limits) -> list[Block]:
    rows = [
        [step.words, tonnes_in_words(gain_t.mean), tonnes_in_words(gain_t.margin or 0)]
        for step, gain_t, _ in limits.binding
    ]
    blocks: list[Block] = (
        [Table("", ["change, taken alone", "adds", "give or take"], rows)] if rows else []
    )
    blocks += limits.slack_in_words
    if rows and np.any([flow.priority != 1 for flow in scenario.flows]):
        blocks.append("These gains count each flow's tonnes by its priority.")
    return blocks


def _next_orders(dispatch: Dispatch) -> list[Block]:
    scenario = dispatch.case.scenario
    names, flow_names = scenario.train_names, scenario.flow_names
    ship = ["for"] if scenario.demand else []
    rows = [
        [
            names[train],
            flow_names[trip["flow"] - 1],
            *[ship_in_words(trip)] * len(ship),
            *(time_in_words(scenario, trip[step], "later") for step in ("decided_h", "at_port_h")),
            reason,
        ]
        for train, (trip, reason, _) in dispatch.orders.items()
    ]
    columns = ["train", "next flow", *ship, "leaves", "at port", "why, against the next best flow"]
    text_columns = (*range(2 + len(ship)), len(columns) - 1)
    table = Table("", columns, rows, text_columns=text_columns, first_rows=_FIRST_ROWS)
    return [*([table] if rows else []), *idle_in_words(dispatch)]


def _method(case: Case, episodes: int, limits: Limits) -> list[Block]:
    scenario = case.scenario
    opening = f"for {scenario.horizon_days:g} days"
    if scenario.hour_zero:
        now, end = map(scenario.moment_of, (scenario.now_h, scenario.horizon_h))
        opening = f"from {now:%A %d %B %Y, %H:%M} to {end:%A %d %B %Y, %H:%M}"
    router = Path(case.router_name).name or case.router_name
    return [
        f"{len(scenario.trains):,} trains were played on {len(scenario.flows):,} flows {opening}, "
        f"with orders chosen by '{router}'.",
        f"Expected tonnes are the average of {episodes:,} such months, each with its own delays "
        f"and breakdowns. Each change to the railway was tried on {limits.episodes:,}. The orders' "
        "times and the timetable charts show the month in which nothing goes wrong.",
    ]
