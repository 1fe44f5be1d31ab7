"""Read where a train stands from its row of the `state` table."""

import functools
from datetime import datetime

import numpy as np

from rail_env.errors import ScenarioError
from rail_env.kernel.state import IN_SERVICE, NOT_YET_AVAILABLE, QUEUEING, RUNNING, STAGES
from rail_env.network import MINE, PORT, Network, origin_names
from rail_env.references import References
from rail_env.schema import Tables, TrainState
from rail_env.snapshot.line import LinePlacer
from rail_env.snapshot.model import Position
from rail_env.track import Paths, place_numbers
from rlp_common.errors import suggest

_MINUTE_H = 1 / 60


class TrainReader:
    """Remembers the slots, sections and loops that earlier rows have taken."""

    def __init__(self, scenario: Tables, network: Network) -> None:
        self.scenario, self.network, self.now_h = scenario, network, scenario.now_h
        self.references = References(scenario)
        self.places, self.origins = place_numbers(scenario), origin_names(scenario)
        self.paths = functools.cache(functools.partial(Paths, scenario))
        self.line = LinePlacer(scenario, network, self.references, self.paths)
        self.free_slots = network.terminals["slots"].copy()

    def position(self, number: int, train: TrainState) -> Position:
        self._check_whereabouts(train)
        if train.flow is None:
            return self._awaiting_orders(train)
        flow, built = self.references.flow(train.flow), self.network.trains[number]
        if train.load_t > built["load_t"]:
            raise ScenarioError(f"load_t: the train holds only {built['load_t']:g} t. Lower it.")
        check_may_serve(self.scenario, self.network, self.references, number, flow)
        origin = self.network.flows["origin_after"][flow]
        trip = functools.partial(
            Position, origin=origin, flow=flow, load_t=train.load_t or built["load_t"]
        )
        if train.service_end is not None:
            return trip(*self._in_service(train, flow))
        end = PORT if train.load_t else MINE  # an empty train is bound for its mine
        if train.link is not None:
            return self.line.place(number, train, trip(end * STAGES + RUNNING, self.now_h))
        due_h = self._arrival_h(train, self.network.flows["terminal"][flow, end])
        position = trip(end * STAGES + (RUNNING if due_h > self.now_h else QUEUEING), due_h)
        return position if train.place is None else self.line.leaving(train.place, position)

    def _hour(self, moment: datetime | None) -> float:
        return self.now_h if moment is None else self.scenario.hour_of(moment)

    def _check_whereabouts(self, train: TrainState) -> None:
        if train.place is not None and train.place not in self.places:
            is_link = self.references.is_link(train.place)
            remedy = "A link goes under 'link'." if is_link else suggest(train.place, self.places)
            raise ScenarioError(f"place: unknown terminal or junction '{train.place}'. {remedy}")
        if train.link is None:
            if train.section or train.loop:
                raise ScenarioError("link: is blank. Name the link that has this section or loop.")
        elif train.service_end:
            raise ScenarioError("link: a train in service is at a terminal. Leave it blank.")
        elif sum(each is not None for each in (train.place, train.section, train.loop)) > 1:
            raise ScenarioError("link: goes with one of place, section and loop. Keep one.")

    def _awaiting_orders(self, train: TrainState) -> Position:
        if train.load_t or train.service_end:
            raise ScenarioError("flow: is blank, but the train has a load or a service. Name it.")
        if train.link:
            raise ScenarioError("flow: is blank, but the train is on a link. Name it.")
        if train.place is None:
            raise ScenarioError("place: is blank. Say where the train awaits its orders.")
        origin = self.origins.index(train.place)
        if np.isinf(self.network.empty_h[origin]).all():
            raise ScenarioError(f"place: no links lead from '{train.place}' to a mine. Add one.")
        return Position(NOT_YET_AVAILABLE, max(self._hour(train.arrival), self.now_h), origin)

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
        if (due_h := self._hour(train.service_end)) < self.now_h:
            raise ScenarioError("service_end: is in the past. Update it, or leave it blank.")
        return ends.index(train.place) * STAGES + IN_SERVICE, due_h

    def _arrival_h(self, train: TrainState, terminal: int) -> float:
        if train.place is None:
            if train.arrival is None:
                raise ScenarioError("arrival: is blank, and so is the place. Give either.")
            return self._hour(train.arrival)
        name = self.scenario.terminals[terminal].name
        run_h = self.paths(train.load_t > 0).hours[self.places[train.place], terminal]
        if np.isinf(run_h):
            raise ScenarioError(f"place: no links lead from '{train.place}' to '{name}'. Add one.")
        if train.arrival is None:
            return self.now_h + run_h
        due_h = self._hour(train.arrival)
        if train.place == name:
            return due_h
        if due_h < self.now_h:
            raise ScenarioError(f"arrival: is in the past, but the train is not at '{name}' yet.")
        if due_h + _MINUTE_H < self.now_h + run_h * (1 - self.scenario.disturbances.transit_spread):
            raise ScenarioError(
                f"arrival: with a flow this is the arrival at '{name}', which is {run_h:g} h from "
                f"'{train.place}'. Leave one of the two blank, or put the flow in 'orders' if the "
                "train is still to come free."
            )
        return due_h


def check_may_serve(
    scenario: Tables, network: Network, references: References, train: int, flow: int
) -> None:
    if np.isfinite(network.trip_h[network.trains["size_class"][train], -1, flow]):
        return
    if (allowed := scenario.trains[train].flows) and flow not in references.flows(allowed):
        raise ScenarioError(
            f"flow: train {scenario.train_names[train]} may serve only {', '.join(allowed):.200}. "
            "Name another, or change the fleet's flows."
        )
    raise ScenarioError("flow: its stocks are too small for this train. Name another.")
