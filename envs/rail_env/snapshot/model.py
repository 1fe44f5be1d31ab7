"""Trains, stocks and deliveries at one moment, indexed as in the network."""

from typing import NamedTuple

import numpy as np

from rail_env.kernel.state import APPROACHING, FILL, MOVING, NOBODY, NOT_YET_AVAILABLE, STAGES
from rail_env.network import Network
from rail_env.track import NO_LANE


class Position(NamedTuple):
    phase: int
    due_h: float  # the end of the phase or of its lane; in a queue, the arrival
    origin: int  # where it comes free next
    flow: int = NOBODY
    load_t: float = 0.0  # that it carries, or is on its way to fetch
    lane: int = NO_LANE
    status: int = APPROACHING  # towards that lane


class Snapshot(NamedTuple):
    now_h: float
    trains: list[Position]
    stock_base_t: np.ndarray  # see `kernel.service`
    delivered_t: np.ndarray  # [flow]
    fills: np.ndarray  # [row of the network's demand]


def fleet_positions(network: Network, now_h: float) -> list[Position]:
    """Each train at its starting place in the fleet table, available no earlier than now."""
    return [
        Position(NOT_YET_AVAILABLE, max(each["available_h"], now_h), each["start"])
        for each in network.trains
    ]


def rest_of_run_h(network: Network, train: Position) -> float:
    """For a train on the line: the hours from its `due_h` to the terminal."""
    end, lane, hours = train.phase // STAGES, train.lane, 0.0
    if lane != NO_LANE and train.status == MOVING:
        hours -= network.lanes["hours"][lane, end]
    while lane != NO_LANE:
        row = network.lanes[lane]
        hours += (row["sections_ahead"] + 1) * row["hours"][end]
        lane = network.routes[network.flows["terminal"][train.flow, end], row["far_place"]]
    return hours


def blank_fills(network: Network) -> np.ndarray:
    fills = np.zeros(len(network.demand), FILL)
    fills["demand_t"] = network.demand["tonnes"]
    return fills
