"""Put the running trains of a `state` table in their sections and loops."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np

from rail_env.errors import ScenarioError
from rail_env.kernel.state import APPROACHING, MOVING, NOBODY, RUNNING, STAGES, WAITING
from rail_env.network import MINE, PORT, Network
from rail_env.references import References
from rail_env.schema import Tables, TrainState
from rail_env.snapshot.model import Position
from rail_env.track import NO_LANE, Paths, entry_lanes, lanes_along, place_numbers


class LinePlacer:
    """Places trains on the line, and enforces the single-track rules that prevent deadlock."""

    def __init__(
        self,
        scenario: Tables,
        network: Network,
        references: References,
        paths: Callable[[bool], Paths],
    ) -> None:
        self.scenario, self.network, self.now_h = scenario, network, scenario.now_h
        self.references, self.paths = references, paths
        self.lanes, self.entries = network.lanes, entry_lanes(network.lanes)
        self.places = place_numbers(scenario)
        self.path = functools.cache(functools.partial(lanes_along, network.lanes, network.routes))
        self.holders: dict[tuple[str, int], int] = {}  # trains, by section or track of a loop

    def place(self, number: int, train: TrainState, position: Position) -> Position:
        """Place a train whose row names its link."""
        entry = self._entry(train, position)
        arrival_h = None if train.arrival is None else self.scenario.hour_of(train.arrival)
        if train.place is not None or train.loop is not None:
            lane = entry + _step(entry) * self._sections_behind(train, entry)
            due_h = self.now_h if arrival_h is None else arrival_h
            status = WAITING if due_h < self.now_h else APPROACHING
        else:
            if arrival_h is not None and arrival_h < self.now_h:
                raise ScenarioError("arrival: is in the past, but the train is still running.")
            (lane, due_h), status = self._running(train, entry, position, arrival_h), MOVING
        if clash := self._clash(lane, status):
            column = "loop" if train.loop else "section"
            what, holder = clash[0], self.scenario.train_names[self.holders[clash]]
            reason = "is in the same section" if what == "section" else _SAME_TRACK
            raise ScenarioError(
                f"{column}: train {holder} {reason} of '{train.link}'. Give each its own."
            )
        self._hold(number, lane, status)
        return position._replace(due_h=due_h, lane=lane, status=status)

    def leaving(self, place: str, position: Position) -> Position:
        """Place a train that leaves `place` just in time to reach its terminal at `due_h`."""
        if not self._is_unplaced(position):
            return position
        path = self.path(self.places[place], self._terminal(position))
        if not path.size:  # it is at the terminal already, and has no lane to find
            return position._replace(status=MOVING)
        run_h = self.lanes["hours"][path, position.phase // STAGES].sum()
        return position._replace(due_h=max(position.due_h - run_h, self.now_h), lane=int(path[0]))

    def place_the_rest(self, positions: Mapping[int, Position]) -> dict[int, Position]:
        """Place trains known only by their arrival, on the path between their flow's two ends."""
        unplaced = [number for number, each in positions.items() if self._is_unplaced(each)]
        unplaced.sort(key=lambda number: positions[number].due_h)
        return {number: self._inferred(number, positions[number]) for number in unplaced}

    def _is_unplaced(self, position: Position) -> bool:
        is_running = position.flow != NOBODY and position.phase % STAGES == RUNNING
        has_no_lane = position.lane == NO_LANE and position.status == APPROACHING
        return bool(len(self.lanes)) and is_running and has_no_lane

    def _terminal(self, position: Position) -> int:
        return self.network.flows["terminal"][position.flow, position.phase // STAGES]

    def _inferred(self, number: int, position: Position) -> Position:
        """Infer a train's section from its time to go. If taken, use the nearest loop behind."""
        end = position.phase // STAGES
        other_end = self.network.flows["terminal"][position.flow, PORT if end == MINE else MINE]
        path = self.path(other_end, self._terminal(position))
        hours = self.lanes["hours"][path, end]
        leaves_h = position.due_h - (hours.sum() - hours.cumsum())
        if (sets_out_h := leaves_h[0] - hours[0]) >= self.now_h:
            return position._replace(due_h=sets_out_h, lane=int(path[0]))
        turn = min(int(np.searchsorted(leaves_h, self.now_h, "right")), len(path) - 1)
        choices = [(path[turn], MOVING, leaves_h[turn])]
        choices += [(lane, APPROACHING, self.now_h) for lane in path[turn::-1]]
        lane, status, due_h = next(each for each in choices if not self._clash(*each[:2]))
        self._hold(number, lane, status)
        return position._replace(due_h=due_h, lane=int(lane), status=status)

    def _entry(self, train: TrainState, position: Position) -> int:
        """The first lane of the train's link, in the direction of its terminal."""
        terminal, end = self._terminal(position), position.phase // STAGES
        to_go_h, rows = (
            self.paths(end == PORT).hours[terminal],
            self.references.links(str(train.link)),
        )
        ranked = []
        for entry in self.entries.reshape(-1, 2)[rows].ravel():
            near, far = self.lanes["far_place"][[entry ^ 1, entry]]
            on_route = self.network.routes[terminal, near] == entry
            leads_there = on_route or (np.isfinite(to_go_h[far]) and to_go_h[far] <= to_go_h[near])
            if leads_there and (train.place is None or self.places[train.place] == near):
                ranked.append((not on_route, int(entry)))
        if not ranked:
            start = f" from '{train.place}'" if train.place else ""
            raise ScenarioError(
                f"link: doesn't lead{start} towards '{self.scenario.terminals[terminal].name}'. "
                "Correct it, the flow or load_t."
            )
        return min(ranked)[1]

    def _sections_behind(self, train: TrainState, entry: int) -> int:
        """How many sections of its link a train has left, by its `section` or `loop`."""
        link = self.scenario.links[self.lanes["link"][entry]]
        column, given = ("loop", train.loop) if train.loop else ("section", train.section)
        if given is None:
            return 0
        most = link.sections - (column == "loop")
        if given > most:
            remedy = f"Use 1 to {most}." if most else "Leave it blank."
            raise ScenarioError(f"{column}: '{train.link}' has no {column} {given}. {remedy}")
        named_as_listed = str(train.link).casefold() == str(link).casefold()
        if named_as_listed == (entry % 2 == 0):  # it came in by the end that is named first
            return given - (column == "section")
        return link.sections - given

    def _running(
        self, train: TrainState, entry: int, position: Position, arrival_h: float | None
    ) -> tuple[int, float]:
        """A moving train's lane and exit time. With no arrival given, it is taken to be halfway."""
        sections = self.lanes["sections"][entry]
        section_h = self.lanes["hours"][entry, position.phase // STAGES]
        if train.section is not None:
            lane = entry + _step(entry) * self._sections_behind(train, entry)
            return lane, self.now_h + section_h / 2 if arrival_h is None else arrival_h
        to_go_h = sections * section_h / 2 if arrival_h is None else arrival_h - self.now_h
        ahead = np.clip(math.ceil(to_go_h / section_h) - 1, 0, sections - 1) if section_h else 0
        lane = entry + _step(entry) * (sections - 1 - ahead)
        return int(lane), self.now_h + to_go_h - ahead * section_h

    def _needs(self, lane: int, status: int) -> list[tuple[str, int]]:
        """The section and loop track that a train holds. A track is keyed by the lane into it."""
        row = self.lanes[lane]
        if status != MOVING:
            return [("loop", row["behind"])] * int(row["behind"] != NO_LANE)
        section = [("section", lane // 2)] * int(row["single_track"])
        return section + [("loop", lane)] * int(row["ahead"] != NO_LANE)

    def _clash(self, lane: int, status: int) -> tuple[str, int] | None:
        return next((each for each in self._needs(lane, status) if each in self.holders), None)

    def _hold(self, number: int, lane: int, status: int) -> None:
        self.holders |= dict.fromkeys(self._needs(lane, status), number)


_SAME_TRACK = "stands in, or is running to, the same track of a loop"


def _step(lane: int) -> int:
    """The offset from a lane's index to that of the next lane along its link."""
    return -2 if lane % 2 else 2
