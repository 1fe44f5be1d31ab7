"""A scenario's `state` table in numbers: how trains, stocks and deliveries stand right now."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rail_env.errors import ScenarioError
from rail_env.kernel.state import IN_SERVICE, NOBODY, NOT_YET_AVAILABLE, QUEUEING, RUNNING, STAGES
from rail_env.network import MINE, PORT, Network, origin_names, place_numbers, quickest_hours
from rail_env.schema import StateTable, StockState, Tables, TrainState
from rlp_common.errors import suggest


class Position(NamedTuple):
    phase: int
    due_h: float  # the end of the phase; in a queue, the arrival
    origin: int  # where it comes free next
    flow: int = NOBODY
    load_t: float = 0.0  # that it carries, or is on its way to fetch


class Snapshot(NamedTuple):
    now_h: float
    trains: list[Position]
    stock_base_t: np.ndarray  # see `kernel.service`
    delivered_t: np.ndarray  # [flow]


def read_snapshot(scenario: Tables, state: StateTable, network: Network) -> Snapshot:
    """Raises ScenarioError where the state disagrees with the other tables."""
    reader = _Reader(scenario, state, network)
    if not 0 <= reader.now_h < network.horizon_h:
        raise ScenarioError(
            f"state, now: should lie in the {scenario.horizon_days:g} days from 'start'. Correct "
            "a date, or horizon_days."
        )
    return Snapshot(reader.now_h, reader.trains(), reader.stock_bases(), reader.deliveries())


@contextmanager
def _naming(table: str, row: int) -> Iterator[None]:
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError(f"state, {table}, row {row}, {error}") from error


def _set_once(given: dict[int, Any], key: int, value: Any, column: str) -> None:
    if key in given:
        raise ScenarioError(f"{column}: an earlier row is about the same {column}. Keep one.")
    given[key] = value


def _overlaid(defaults: Sequence[Any] | np.ndarray, given: dict[int, Any]) -> list[Any]:
    return [given.get(number, default) for number, default in enumerate(defaults)]


class _Reader:
    def __init__(self, scenario: Tables, state: StateTable, network: Network) -> None:
        self.scenario, self.state, self.network = scenario, state, network
        self.now_h = state.hour_of(state.now)
        self.places, self.origins = place_numbers(scenario), origin_names(scenario)
        self.flow_names = scenario.flow_names
        self.run_hours = functools.cache(functools.partial(quickest_hours, scenario))
        self.free_slots = network.terminals["slots"].copy()

    def trains(self) -> list[Position]:
        """A train that the state leaves out starts as the fleet says, but no sooner than now."""
        fleet = self.network.trains
        given: dict[int, Position] = {}
        for row, train in enumerate(self.state.trains, 1):
            with _naming("trains", row):
                if train.train > len(fleet):
                    raise ScenarioError(f"train: the fleet has {len(fleet)}. Correct the number.")
                _set_once(given, train.train - 1, self._position(train), "train")
        unlisted = [
            Position(NOT_YET_AVAILABLE, max(each["available_h"], self.now_h), each["start"])
            for each in fleet
        ]
        return _overlaid(unlisted, given)

    def stock_bases(self) -> np.ndarray:
        """A stock that the state leaves out holds its `initial_t` now."""
        stocks = self.network.stocks
        given: dict[int, float] = {}
        for row, stock in enumerate(self.state.stocks, 1):
            with _naming("stocks", row):
                _set_once(given, *self._stock(stock), "terminal")
        usable_t = np.array(_overlaid(stocks["initial_t"], given))
        return usable_t - stocks["refill_t_per_h"] * self.now_h

    def deliveries(self) -> np.ndarray:
        given: dict[int, float] = {}
        for row, delivery in enumerate(self.state.delivered, 1):
            with _naming("delivered", row):
                _set_once(given, self._flow(delivery.flow), delivery.delivered_t, "flow")
        return np.array(_overlaid(np.zeros(len(self.flow_names)), given))

    def _flow(self, number_or_name: str) -> int:
        names = self.flow_names
        if number_or_name in names:
            return names.index(number_or_name)
        if not number_or_name.isdecimal():
            raise ScenarioError(
                f"flow: unknown '{number_or_name}'. {suggest(number_or_name, names)}"
            )
        if not 1 <= int(number_or_name) <= len(names):
            raise ScenarioError(f"flow: there is no flow {number_or_name}. Use 1 to {len(names)}.")
        return int(number_or_name) - 1

    def _stock(self, given: StockState) -> tuple[int, float]:
        """Its number, and the cargo that it holds at a mine, or the room left at a port."""
        stocked = {each.name: each for each in self.scenario.terminals if each.stocks}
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
        number = self.network.terminals["first_stock"][self.places[terminal.name]] + index
        return number, given.stock_t if terminal.kind == "mine" else room_t

    def _position(self, train: TrainState) -> Position:
        if train.place is not None and train.place not in self.places:
            raise ScenarioError(
                f"place: unknown terminal or junction '{train.place}'. "
                f"{suggest(train.place, self.places)}"
            )
        if train.flow is None:
            return self._awaiting_orders(train)
        flow, built = self._flow(train.flow), self.network.trains[train.train - 1]
        if train.load_t > built["load_t"]:
            raise ScenarioError(f"load_t: the train holds only {built['load_t']:g} t. Lower it.")
        if np.isinf(self.network.trip_h[built["size_class"], -1, flow]):
            raise ScenarioError("flow: its stocks are too small for this train. Name another.")
        locate = self._heading if train.service_end is None else self._in_service
        phase, due_h = locate(train, flow)
        origin = self.network.flows["origin_after"][flow]
        return Position(phase, due_h, origin, flow, train.load_t or built["load_t"])

    def _awaiting_orders(self, train: TrainState) -> Position:
        if train.load_t or train.service_end:
            raise ScenarioError("flow: is blank, but the train has a load or a service. Name it.")
        if train.place is None:
            raise ScenarioError("place: is blank. Say where the train awaits its orders.")
        origin = self.origins.index(train.place)
        if np.isinf(self.network.empty_h[origin]).all():
            raise ScenarioError(f"place: no links lead from '{train.place}' to a mine. Add one.")
        free_h = self.state.hour_of(max(train.arrival or self.state.now, self.state.now))
        return Position(NOT_YET_AVAILABLE, free_h, origin)

    def _in_service(self, train: TrainState, flow: int) -> tuple[int, float]:
        ends = [self.scenario.flows[flow].mine, self.scenario.flows[flow].port]
        if train.place not in ends:
            raise ScenarioError(f"place: a train in service is at '{ends[0]}' or '{ends[1]}'.")
        self.free_slots[self.places[train.place]] -= 1
        if self.free_slots[self.places[train.place]] < 0:
            raise ScenarioError(
                f"service_end: earlier rows fill every slot of '{train.place}'. Leave it blank "
                "for a train in the queue."
            )
        if (due_h := self.state.hour_of(train.service_end or self.state.now)) < self.now_h:
            raise ScenarioError("service_end: is in the past. Update it, or leave it blank.")
        return ends.index(train.place) * STAGES + IN_SERVICE, due_h

    def _heading(self, train: TrainState, flow: int) -> tuple[int, float]:
        """An empty train is bound for its mine, and a loaded one for its port."""
        end = PORT if train.load_t else MINE
        terminal = self.network.flows["terminal"][flow, end]
        name = self.scenario.terminals[terminal].name
        if train.arrival is not None:
            due_h = self.state.hour_of(train.arrival)
        elif train.place is not None:
            hours = self.run_hours("loaded_h" if train.load_t else "empty_h")
            due_h = self.now_h + hours[self.places[train.place], terminal]
        else:
            raise ScenarioError("arrival: is blank, and so is the place. Give either.")
        if np.isinf(due_h):
            raise ScenarioError(f"place: no links lead from '{train.place}' to '{name}'. Add one.")
        if due_h < self.now_h and train.place not in (None, name):
            raise ScenarioError(f"arrival: is in the past, but the train is not at '{name}' yet.")
        return end * STAGES + (RUNNING if due_h > self.now_h else QUEUEING), due_h
