"""The kernel's parameters and state arrays."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from rail_env.network import Network

Record = Any  # one element of a structured array, whose fields compiled code reads as attributes

# A train's phases, in order. Each half of a trip is a run, a queue, a service and a release.
RUNNING, QUEUEING, IN_SERVICE, IN_RELEASE = range(4)
STAGES = 4  # a phase is end × STAGES + stage
FREE = 2 * STAGES
NOT_YET_AVAILABLE = FREE - 1  # like a last release, it ends in a decision at a known time
PARKED = FREE + 1
NOBODY = -1
ROUNDING_H, ROUNDING_T = 1e-9, 1e-7

# A running train's status: about to request its lane, queueing for it, or moving in it.
APPROACHING, WAITING, MOVING = range(3)


class Rules(NamedTuple):
    end_h: float  # the horizon, unless the episode is cut short or runs on
    transit_spread: float = 0.0
    service_spread: float = 0.0
    demand_spread: float = 0.0
    outage_every_h: float = np.inf  # if there are none
    outage_h: float = 0.0
    parking: bool = False
    observing: bool = False
    shaping: bool = False
    reward_unit_t: float = 1.0


EPISODE = np.dtype([("seed", "i8"), ("now_h", "f8"), ("deciding", "i8"), ("potential_t", "f8")])
TRAIN_STATE = np.dtype(
    [
        ("phase", "i8"),
        ("flow", "i8"),
        ("origin", "i8"),  # where its trip began, or where it is if it has none
        ("trips", "i8"),
        ("behind", "i8"),  # the next train in its queue
        ("load_t", "f8"),  # of its latest trip: its capacity, unless a `state` table says less
        ("nominal_h", "f8"),  # the length of its phase
        ("due_h", "f8"),  # the nominal end of its phase; in a queue, its arrival
        ("began_h", "f8", FREE + 1),  # by phase of the latest trip; NaN if not reached
    ]
)
TERMINAL_STATE = np.dtype(
    [
        ("head", "i8"),
        ("tail", "i8"),
        ("busy_slots", "i8"),
        ("outages", "i8"),
        ("reopens_h", "f8"),  # the end of its latest outage
    ]
)
FLOW_STATE = np.dtype(
    [("demand_t", "f8"), ("committed_t", "f8"), ("operated_t", "f8"), ("delivered_t", "f8")]
)
FILL = np.dtype(  # of a row of dated demand
    [("demand_t", "f8"), ("on_time_t", "f8"), ("late_t", "f8"), ("late_h", "f8")]
)
RUN = np.dtype(  # a train on the line, whose `due_h` and `nominal_h` then refer to its lane
    [
        ("lane", "i8"),
        ("status", "i8"),
        ("ticket", "i8"),  # its queue number: how many joined the lane's queue before it
        ("ready_h", "f8"),  # when it joined
        ("entered_h", "f8"),
        ("pace", "f8"),  # this run's random factor on the time of every section
        ("traced", "i8"),  # its count of `passages`
    ]
)
LANE_STATE = np.dtype(
    [
        ("head", "i8"),
        ("tail", "i8"),
        ("joined", "i8"),
        ("admitted", "i8"),
        ("loop_taken", "i8"),  # whether a train holds or has reserved its track in the next loop
        ("opens_h", "f8"),  # the end of the clearance; infinite while a train is in the section
    ]
)
NODE = np.dtype([("train", "i8"), ("time_h", "f8")])
PASSAGE = np.dtype(
    [
        ("lane", "i8"),
        ("flow", "i8"),
        ("loaded", "i8"),
        ("ready_h", "f8"),
        ("enter_h", "f8"),
        ("leave_h", "f8"),
    ]
)


class State(NamedTuple):
    """One railway, or many along a first axis.

    Only `event_h`, `tree` and a run's `pace` hold future random draws. No router sees them.
    """

    episode: Record
    trains: np.ndarray
    terminals: np.ndarray
    flows: np.ndarray
    stock_base_t: np.ndarray  # see `service`
    fills: np.ndarray  # this, `runs`, `lanes` and `tree` are empty if unused
    runs: np.ndarray  # [train]
    lanes: np.ndarray
    tree: np.ndarray  # see `tournament`
    event_h: np.ndarray  # each train's next event, then each terminal's next outage


def blank_states(network: Network, rules: Rules, count: int) -> State:
    outage_clocks = len(network.terminals) if np.isfinite(rules.outage_every_h) else 0
    on_line = len(network.trains) if len(network.lanes) else 0
    return State(
        episode=np.zeros(count, EPISODE),
        trains=np.zeros((count, len(network.trains)), TRAIN_STATE),
        terminals=np.zeros((count, len(network.terminals)), TERMINAL_STATE),
        flows=np.zeros((count, len(network.flows)), FLOW_STATE),
        stock_base_t=np.zeros((count, len(network.stocks))),
        fills=np.zeros((count, len(network.demand)), FILL),
        runs=np.zeros((count, on_line), RUN),
        lanes=np.zeros((count, len(network.lanes)), LANE_STATE),
        tree=np.zeros((count, 2 * on_line), NODE),
        event_h=np.zeros((count, len(network.trains) + outage_clocks)),
    )


@njit(inline="always")  # a compiled function can't return a record inside a tuple
def one_of(states: State, index: int) -> State:
    return State(
        states.episode[index],
        states.trains[index],
        states.terminals[index],
        states.flows[index],
        states.stock_base_t[index],
        states.fills[index],
        states.runs[index],
        states.lanes[index],
        states.tree[index],
        states.event_h[index],
    )
