"""Read a scenario's `state` table, and check it against the other tables."""

from typing import Any

import numpy as np

from rail_env.errors import ScenarioError
from rail_env.network import Network
from rail_env.references import References, located
from rail_env.schema import Delivery, StateTable, StockState, Tables
from rail_env.snapshot.model import Position, Snapshot, blank_fills, fleet_positions
from rail_env.snapshot.trains import TrainReader
from rail_env.track import place_numbers
from rlp_common.errors import suggest


def read_snapshot(scenario: Tables, state: StateTable, network: Network) -> Snapshot:
    """Convert a `state` table. Raises ScenarioError where it disagrees with the other tables."""
    if not 0 <= scenario.now_h < network.horizon_h:
        raise ScenarioError(
            f"state, now: should lie in the {scenario.horizon_days:g} days from 'start'. Correct "
            "a date, or horizon_days."
        )
    return Snapshot(
        scenario.now_h,
        _positions(scenario, state, network),
        _stock_bases(scenario, state, network),
        *_deliveries(scenario, state, network),
    )


def _set_once(given: dict[Any, Any], key: Any, value: Any, column: str) -> None:
    if key in given:
        raise ScenarioError(f"{column}: an earlier row is about the same {column}. Keep one.")
    given[key] = value


def _positions(scenario: Tables, state: StateTable, network: Network) -> list[Position]:
    """Each train's position. One that the state leaves out starts as the fleet table says."""
    reader = TrainReader(scenario, network)
    given: dict[int, Position] = {}
    for row, train in enumerate(state.trains, 1):
        with located(f"state, trains, row {row}"):
            number = reader.references.train(train.train)
            _set_once(given, number, None, "train")
            given[number] = reader.position(number, train)
    given |= reader.line.place_the_rest(given)
    defaults = fleet_positions(network, scenario.now_h)
    return [given.get(number, default) for number, default in enumerate(defaults)]


def _stock_bases(scenario: Tables, state: StateTable, network: Network) -> np.ndarray:
    """Each stock's base level. A stock that the state leaves out holds its `initial_t` now."""
    given: dict[int, float] = {}
    for row, stock in enumerate(state.stocks, 1):
        with located(f"state, stocks, row {row}"):
            _set_once(given, *_stock(scenario, network, stock), "terminal")
    usable_t = network.stocks["initial_t"].copy()
    usable_t[list(given)] = list(given.values())
    return usable_t - network.stocks["refill_t_per_h"] * scenario.now_h


def _stock(scenario: Tables, network: Network, given: StockState) -> tuple[int, float]:
    """A stock's index, and the cargo that it holds at a mine, or the room left at a port."""
    stocked = {each.name: each for each in scenario.terminals if each.stocks}
    if (terminal := stocked.get(given.terminal)) is None:
        remedy = suggest(given.terminal, stocked) if stocked else "Remove the row."
        raise ScenarioError(f"terminal: '{given.terminal}' has no stocks. {remedy}")
    products = [stock.product for stock in terminal.stocks]
    product = products[0] if len(products) == 1 and not given.product else given.product
    if product not in products:
        remedy = suggest(product or "", [each or "(blank)" for each in products])
        raise ScenarioError(f"product: '{terminal.name}' has no such stock. {remedy}")
    index = products.index(product)
    if (room_t := terminal.stocks[index].capacity_t - given.stock_t) < 0:
        raise ScenarioError("stock_t: is more than the stock's capacity_t. Correct one.")
    number = network.terminals["first_stock"][place_numbers(scenario)[terminal.name]] + index
    return number, given.stock_t if terminal.kind == "mine" else room_t


def _deliveries(
    scenario: Tables, state: StateTable, network: Network
) -> tuple[np.ndarray, np.ndarray]:
    """Each flow's tonnes, and what they have filled of its dated rows."""
    references, fills = References(scenario), blank_fills(network)
    delivered_t = np.zeros(len(network.flows))
    given: dict[tuple[int, int | None], Delivery] = {}
    for row, delivery in enumerate(state.delivered, 1):
        with located(f"state, delivered, row {row}"):
            flow = references.flow(delivery.flow)
            filled = _filled_row(scenario, references, flow, delivery)
            _set_once(given, (flow, filled), delivery, "flow" if filled is None else "demand")
            delivered_t[flow] += delivery.delivered_t
    for fill, row in zip(fills, network.demand, strict=True):
        if named := given.get((row["flow"], row["row"])):
            fill["on_time_t"] = min(named.delivered_t - named.late_t, row["tonnes"])
            fill["late_t"] = min(named.late_t, row["tonnes"] - fill["on_time_t"])
            fill["late_h"] = named.late_h if fill["late_t"] else 0.0
    _fill_in_turn(network, scenario.now_h, delivered_t, fills)
    return delivered_t, fills


def _filled_row(
    scenario: Tables, references: References, flow: int, delivery: Delivery
) -> int | None:
    if delivery.late_t > delivery.delivered_t:
        raise ScenarioError("late_t: is more than delivered_t, which includes it. Correct one.")
    if delivery.demand is None:
        if delivery.late_t or delivery.late_h:
            raise ScenarioError("demand: is blank. Name the row for which the tonnes came late.")
        return None
    row = references.demand_row(delivery.demand, flow)
    if (its_flow := references.flow(scenario.demand[row].flow)) != flow:
        raise ScenarioError(
            f"demand: that row is for '{scenario.flow_names[its_flow]}'. Correct it, or the flow."
        )
    return row


def _fill_in_turn(
    network: Network, now_h: float, delivered_t: np.ndarray, fills: np.ndarray
) -> None:
    """Assign deliveries that name no demand row, as on time: to open rows first, by due time."""
    demand, filled_t = network.demand, fills["on_time_t"] + fills["late_t"]
    spare_t = delivered_t - np.bincount(demand["flow"], filled_t, len(delivered_t))
    for row in np.argsort(np.maximum(demand["from_h"], now_h), kind="stable"):
        taken_t = min(spare_t[demand["flow"][row]], demand["tonnes"][row] - filled_t[row])
        fills["on_time_t"][row] += taken_t
        spare_t[demand["flow"][row]] -= taken_t
