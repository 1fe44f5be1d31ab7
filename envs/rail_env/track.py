"""The links as a graph: quickest paths, and the lanes that trains follow along them.

A *lane* is one section in one direction. A section's two lanes are neighbours, so `lane ^ 1` is the
opposing one, and the even lane runs from the link's `from` to its `to`. A link without loops is one
section that holds any number of trains.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

from rail_env.errors import ScenarioError
from rail_env.schema import Tables

NO_LANE = -1
LANE = np.dtype(
    [
        ("link", "i8"),
        ("single_track", "i8"),
        ("sections", "i8"),  # of its link
        ("sections_ahead", "i8"),
        ("ahead", "i8"),  # the next lane of its link, or NO_LANE at its end
        ("behind", "i8"),  # the previous one, likewise
        ("far_place", "i8"),  # where its link ends
        ("hours", "f8", 2),  # empty and loaded
        ("clearance_h", "f8"),
        ("first_window", "i8"),  # its rows of `Network.windows`
        ("stop_window", "i8"),
        # Expected traffic, which `with_traffic` sets for the forecast.
        ("busy_share", "f8"),
        ("headway_h", "f8"),
        ("meeting_h", "f8"),
    ]
)


def place_numbers(scenario: Tables) -> dict[str, int]:
    names = [each.name for each in scenario.terminals] + [each.name for each in scenario.junctions]
    return {name: number for number, name in enumerate(names)}


class Paths:
    """The quickest runs between all places, for empty or for loaded trains."""

    def __init__(self, scenario: Tables, loaded: bool) -> None:
        place = place_numbers(scenario)
        direct_h = np.full((len(place), len(place)), np.inf)
        self._leg = np.zeros(direct_h.shape, np.int32)
        for row, link in enumerate(scenario.links):
            pair = place[link.origin], place[link.destination]
            if (hours := link.loaded_h if loaded else link.empty_h) < direct_h[pair]:
                direct_h[pair] = direct_h[pair[::-1]] = hours
                self._leg[pair], self._leg[pair[::-1]] = 2 * row, 2 * row + 1
        graph = csgraph_from_dense(direct_h, null_value=np.inf)
        self.hours, self._next_place = dijkstra(graph, return_predecessors=True)

    def next_legs(self, destination: int) -> np.ndarray:
        """[place]: twice the row of the link to take, plus 1 if backwards, or else -1."""
        onward = self._next_place[destination]
        return np.where(onward < 0, -1, self._leg[np.arange(len(onward)), onward.clip(0)])

    def legs(self, origin: int, destination: int) -> list[int]:
        legs = []
        while (onward := self._next_place[destination, origin]) >= 0:
            legs.append(int(self._leg[origin, onward]))
            origin = onward
        return legs


def quickest_path(
    scenario: Tables, origin: str, destination: str, loaded: bool
) -> list[tuple[int, bool]]:
    """The path's links in order: each one's row, and whether it is run from `from` to `to`."""
    place, paths = place_numbers(scenario), Paths(scenario, loaded)
    if np.isinf(paths.hours[place[origin], place[destination]]):
        raise ScenarioError(f"no links lead from '{origin}' to '{destination}'.")
    return [(leg // 2, leg % 2 == 0) for leg in paths.legs(place[origin], place[destination])]


def needs_lanes(scenario: Tables) -> bool:
    """Whether anything on the line can stop a train. If not, a whole run is a single event."""
    return (
        any(link.loops is not None for link in scenario.links)
        or any(window.link for window in scenario.maintenance)
        or any(train.link for train in (scenario.state.trains if scenario.state else ()))
    )


def lane_table(scenario: Tables, window_rows: Sequence[tuple[int, int]]) -> np.ndarray:
    """Build the array of lanes. `window_rows` has each link's range of maintenance windows."""
    place = place_numbers(scenario)
    lanes: list[tuple[object, ...]] = []
    for row, link in enumerate(scenario.links):
        single, count = link.loops is not None, link.sections
        shared = (link.empty_h / count, link.loaded_h / count), link.clearance_h * single
        for section in range(count):
            for step, ahead, far_end in (
                (2, count - 1 - section, link.destination),
                (-2, section, link.origin),
            ):
                neighbours = (
                    len(lanes) + step if ahead else NO_LANE,
                    len(lanes) - step if ahead < count - 1 else NO_LANE,
                )
                position = row, single, count, ahead, *neighbours, place[far_end]
                lanes.append((*position, *shared, *window_rows[row], 0, 0, 0))
    return np.array(lanes, LANE)


def entry_lanes(lanes: np.ndarray) -> np.ndarray:
    """[leg]: the lane by which a train enters a link. Legs are numbered as in `Paths`."""
    entries = np.flatnonzero(lanes["behind"] == NO_LANE)
    return entries[np.argsort(2 * lanes["link"][entries] + entries % 2)]


def route_table(scenario: Tables, lanes: np.ndarray, empty: Paths, loaded: Paths) -> np.ndarray:
    """[terminal, place]: the next lane towards a mine when empty, or a port when loaded."""
    entries = np.append(entry_lanes(lanes), NO_LANE)
    legs = [
        (empty if terminal.kind == "mine" else loaded).next_legs(number)
        for number, terminal in enumerate(scenario.terminals)
    ]
    return entries[np.array(legs)]


def lanes_along(lanes: np.ndarray, routes: np.ndarray, place: int, terminal: int) -> np.ndarray:
    """Every lane of the run from a place to a terminal, in order."""
    path = []
    lane = routes[terminal, place]
    while lane != NO_LANE:
        path.append(lane)
        ahead, far_place = lanes["ahead"][lane], lanes["far_place"][lane]
        lane = routes[terminal, far_place] if ahead == NO_LANE else ahead
    return np.array(path, np.int64)


def with_traffic(lanes: np.ndarray, busy_share: np.ndarray, trains: int) -> np.ndarray:
    """Lanes with the delays to expect, given the share of time that each single track is busy."""
    lanes, single = lanes.copy(), lanes["single_track"] > 0
    _, rank = np.unique(lanes["link"][single], return_inverse=True)
    lanes["busy_share"][single] = np.minimum(busy_share[rank], 1) * (1 - 1 / trains)  # by others
    busy = lanes["busy_share"]
    headway_h = lanes["hours"].sum(axis=1) + 2 * lanes["clearance_h"]  # for one train each way
    lanes["headway_h"] = headway_h * lanes["single_track"]
    lanes["meeting_h"] = lanes["headway_h"] * busy * (1 + busy) / 8
    return lanes
