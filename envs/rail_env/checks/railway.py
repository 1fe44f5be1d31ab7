"""Run all cross-table checks. Those of names, paths, size and feasibility are defined here."""

from collections.abc import Collection

import numpy as np

from rail_env import limits
from rail_env.checks.rows import (
    check_calendar,
    check_demand,
    check_fleet,
    check_maintenance,
    check_order_references,
    check_orders,
)
from rail_env.errors import ScenarioError
from rail_env.network import Network, build_network, origin_names
from rail_env.schema import Flow, Tables, Terminal
from rail_env.snapshot import fleet_positions, read_snapshot
from rail_env.track import needs_lanes
from rlp_common.errors import suggest


def check_scenario(scenario: Tables) -> None:
    _check_names_differ(scenario)
    _check_references(scenario)
    check_calendar(scenario)
    check_fleet(scenario)
    check_demand(scenario)
    check_maintenance(scenario)
    _check_size(scenario)
    check_order_references(scenario)
    network = build_network(scenario)
    _check_paths(scenario, network)
    _check_episode(network)
    _check_length(scenario, network)
    if scenario.state:
        positions = read_snapshot(scenario, scenario.state, network).trains
    else:
        positions = fleet_positions(network, 0.0)
    check_orders(scenario, network, positions)


def _check_names_differ(scenario: Tables) -> None:
    seen = set()
    for table in ("terminals", "junctions"):
        for row, place in enumerate(getattr(scenario, table), 1):
            if place.name in seen:
                raise ScenarioError(
                    f"{table}, row {row}, name: '{place.name}' is used twice. Rename one."
                )
            seen.add(place.name)


def _check_references(scenario: Tables) -> None:
    terminals = {terminal.name: terminal for terminal in scenario.terminals}
    places = terminals | {junction.name: junction for junction in scenario.junctions}
    for row, link in enumerate(scenario.links, 1):
        _require(link.origin, places, f"links, row {row}, from", "terminal or junction")
        _require(link.destination, places, f"links, row {row}, to", "terminal or junction")
    for row, flow in enumerate(scenario.flows, 1):
        _check_flow_end(flow, "mine", terminals, f"flows, row {row}")
        _check_flow_end(flow, "port", terminals, f"flows, row {row}")
    for row, group in enumerate(scenario.fleet, 1):
        if group.start is not None:
            _require(group.start, places, f"fleet, row {row}, start", "terminal or junction")
    for row, window in enumerate(scenario.maintenance, 1):
        if window.terminal is not None:
            _require(window.terminal, terminals, f"maintenance, row {row}, terminal", "terminal")


def _require(name: str, known: Collection[str], place: str, noun: str) -> None:
    if name not in known:
        raise ScenarioError(f"{place}: unknown {noun} '{name}'. {suggest(name, known)}")


def _check_flow_end(flow: Flow, kind: str, terminals: dict[str, Terminal], place: str) -> None:
    name = getattr(flow, kind)
    _require(name, terminals, f"{place}, {kind}", "terminal")
    terminal = terminals[name]
    if terminal.kind != kind:
        raise ScenarioError(f"{place}, {kind}: '{name}' is a {terminal.kind}. Name a {kind}.")
    products = [stock.product for stock in terminal.stocks]
    if products and flow.product not in products:
        wanted = f"of '{flow.product}'" if flow.product else "without a product"
        named = [product for product in products if product]
        remedy = suggest(flow.product or "", named) if named else "Name the product on its stock."
        raise ScenarioError(f"{place}, product: '{name}' has no stock {wanted}. {remedy}")


def _check_size(scenario: Tables) -> None:
    capacities = {(group.capacity_t, group.flows) for group in scenario.fleet}
    moves = len(capacities) * len(origin_names(scenario)) * len(scenario.flows)
    if moves > limits.MOVES:
        raise ScenarioError(
            f"train capacities × ports and starts × flows is {moves:,}, over the limit of "
            f"{limits.MOVES:,}. Round the fleet to fewer capacities, or split the scenario."
        )
    if needs_lanes(scenario) and sum(link.sections for link in scenario.links) > limits.SECTIONS:
        raise ScenarioError(
            f"links: over the limit of {limits.SECTIONS:,} sections. Use fewer links or loops."
        )
    if moves * sum(link.loops is not None for link in scenario.links) > limits.LINK_USES:
        raise ScenarioError(
            f"links: train capacities × ports and starts × flows × single-track links is over the "
            f"limit of {limits.LINK_USES:,}. Join links that follow each other."
        )


def _check_paths(scenario: Tables, network: Network) -> None:
    for row, flow in enumerate(scenario.flows, 1):
        if np.isinf(network.flows["loaded_h"][row - 1]):
            raise ScenarioError(
                f"flows, row {row}: unreachable, as no links lead from '{flow.mine}' to "
                f"'{flow.port}'. Add a link, or remove the flow."
            )


def _check_episode(network: Network) -> None:
    horizon_h = network.horizon_h
    trains = network.trains[network.trains["available_h"] < horizon_h]
    if not trains.size:
        raise ScenarioError(
            "fleet: no train is available before the horizon. Lower available_h, or raise "
            "horizon_days."
        )
    wanted = network.flows["demand_t"] > 0
    if not wanted.any():
        raise ScenarioError(
            "flows: no flow has any demand. Give one a demand_t above 0, or a row of demand that "
            "opens by the horizon."
        )
    if not np.isfinite(network.trip_h[trains["size_class"], trains["start"]][:, wanted]).any():
        raise ScenarioError(
            "fleet: no train can serve a flow with demand. A train needs links from its start to "
            "a mine, a capacity_t that fits the stocks at both ends, and the flow among its flows."
        )


def _check_length(scenario: Tables, network: Network) -> None:
    trains = np.count_nonzero(network.trains["available_h"] < network.horizon_h)
    trips_an_hour = trains / network.trip_h.min()
    if trips_an_hour * network.horizon_h > limits.TRIPS:
        raise ScenarioError(
            f"trips as short as {network.trip_h.min():.3g} h could make over {limits.TRIPS:,} in "
            "an episode. Check the units of links and rates, or lower horizon_days."
        )
    if trips_an_hour * 24 * scenario.warm_up_days > limits.WARM_UP_TRIPS:
        raise ScenarioError(
            f"warm_up_days: it could take over {limits.WARM_UP_TRIPS:,} trips. Shorten it."
        )
