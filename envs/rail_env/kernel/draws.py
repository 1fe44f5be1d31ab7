"""Counter-based random numbers, so that every router meets the same disturbances for a seed."""

import numpy as np

from rail_env.kernel.jit import inlined
from rail_env.kernel.state import FREE, Record

TRIP, DEMAND, OUTAGE = range(3)  # what a draw is for


@inlined
def _mix(state: np.uint64, key: int) -> np.uint64:
    """SplitMix64's output at position `key` of the stream that starts at `state`."""
    bits = state + np.uint64(key + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(seed: int, purpose: int, subject: int, turn: int) -> float:
    """A draw from [0, 1) for one train, flow or terminal."""
    bits = _mix(_mix(_mix(np.uint64(purpose), seed), subject), turn)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inlined
def of_phase(seed: int, number: int, train: Record) -> float:
    """The draw for the run or service that a train is in."""
    return uniform(seed, TRIP, number, train.trips * FREE + train.phase)


@inlined
def factor(spread: float, draw: float) -> float:
    """Map a uniform draw to the range 1 ± spread."""
    return 1.0 + spread * (2.0 * draw - 1.0)
