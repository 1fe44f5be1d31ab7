"""Checks of the rows that hold dates, or that name trains, flows and links."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.network import Network
from rail_env.references import References, located
from rail_env.schema import Tables
from rail_env.snapshot import Position
from rail_env.snapshot.trains import check_may_serve
from rlp_common.dates import SPREADSHEET_DAY_ZERO

_MOMENTS = {"fleet": ["available_h"], "maintenance": ["start_h"], "demand": ["from_h", "due_h"]}


def check_calendar(scenario: Tables) -> None:
    state = scenario.state
    if state and scenario.start and state.start not in (None, scenario.start):
        raise ScenarioError(
            f"state, start: differs from the scenario's start, {scenario.start:%Y-%m-%d %H:%M}. "
            "Keep one."
        )
    for place, moment in _moments(scenario):
        if isinstance(moment, datetime):
            if scenario.start is None:
                raise ScenarioError(
                    f"{place}: a date needs the scenario's 'start', the date and time of hour 0. "
                    "Add it, or give hours."
                )
        elif scenario.start and abs(moment - (scenario.start - SPREADSHEET_DAY_ZERO).days) < 1000:
            raise ScenarioError(
                f"{place}: {moment:g} looks like a date that a spreadsheet wrote as a number. "
                "Write it like 2026-03-09 06:00."
            )


def _moments(scenario: Tables) -> Iterator[tuple[str, float | datetime]]:
    for table, columns in _MOMENTS.items():
        for row, record in enumerate(getattr(scenario, table), 1):
            for column in columns:
                yield f"{table}, row {row}, {column}", getattr(record, column)


def check_fleet(scenario: Tables) -> None:
    trains = sum(group.count for group in scenario.fleet)
    if not 1 <= trains <= limits.TRAINS:
        raise ScenarioError(f"fleet: it has {trains:,} trains. Use 1 to {limits.TRAINS:,}.")
    references, first, seen = References(scenario), 1, set[str]()
    for row, group in enumerate(scenario.fleet, 1):
        with located(f"fleet, row {row}"):
            references.flows(group.flows)
            if group.names and len(group.names) != group.count:
                raise ScenarioError(
                    f"names: lists {len(group.names)}, but count is {group.count}. Give each train "
                    "a name, with commas between them."
                )
            for number, name in enumerate(group.names, first):
                if name in seen:
                    raise ScenarioError(f"names: '{name}' is used twice. Rename one.")
                if name.isdecimal() and 1 <= int(name) <= trains and int(name) != number:
                    raise ScenarioError(
                        f"names: '{name}' is the number of another train. Add a letter to it."
                    )
                seen.add(name)
        first += group.count


def check_demand(scenario: Tables) -> None:
    references, dated = References(scenario), set()
    for row, each in enumerate(scenario.demand, 1):
        with located(f"demand, row {row}"):
            dated.add(references.flow(each.flow))
            if scenario.hour_of(each.due_h) < scenario.hour_of(each.from_h):
                raise ScenarioError("due_h: is before from_h, when the row opens. Correct one.")
    for row, flow in enumerate(scenario.flows, 1):
        if flow.demand_t is None and row - 1 not in dated:
            raise ScenarioError(
                f"flows, row {row}, demand_t: is missing or blank. Add it or a row of demand, or "
                "check whether the file was cut short."
            )


def check_maintenance(scenario: Tables) -> None:
    references = References(scenario)
    for row, window in enumerate(scenario.maintenance, 1):
        with located(f"maintenance, row {row}"):
            if window.terminal is None and window.link is None:
                raise ScenarioError("terminal: is missing or blank. Name a terminal, or a link.")
            if window.link is not None:
                if window.terminal is not None:
                    raise ScenarioError("link: goes in place of a terminal. Give each its own row.")
                references.links(window.link)
            if window.every_h is not None and window.every_h <= window.hours:
                raise ScenarioError(
                    "every_h: is no more than hours, so the window would never end. Raise it."
                )


def check_order_references(scenario: Tables) -> None:
    references = References(scenario)
    for row, order in enumerate(scenario.orders, 1):
        with located(f"orders, row {row}"):
            references.train(order.train)
            references.flow(order.flow)


def check_orders(scenario: Tables, network: Network, positions: list[Position]) -> None:
    """Check that each train can carry out its orders in sequence, from where it next comes free."""
    references, origins = References(scenario), [train.origin for train in positions]
    for row, order in enumerate(scenario.orders, 1):
        train, flow = references.train(order.train), references.flow(order.flow)
        with located(f"orders, row {row}"):
            check_may_serve(scenario, network, references, train, flow)
            if np.isinf(network.empty_h[origins[train], flow]):
                raise ScenarioError(
                    f"flow: no links lead to '{scenario.flows[flow].mine}' from where train "
                    f"{order.train} comes free. Name another."
                )
        origins[train] = network.flows["origin_after"][flow]
