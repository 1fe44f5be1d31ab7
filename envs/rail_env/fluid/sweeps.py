"""Soft dynamic programming for one train at given prices: a backward and a forward pass."""

import numpy as np

from rlp_common.jit import compiled, inlined

WORST = -2.0  # no trip is valued below this, so that one that can't be made stays finite
WAITING_PRIOR = 0.3  # against parking; at 1, the entropy bonus would keep trains waiting
NEGLIGIBLE_LOGIT, NEGLIGIBLE_TRAINS = -12.0, 1e-9


@compiled
def sweep_back(
    reward: np.ndarray,
    empty: np.ndarray,
    rest: np.ndarray,
    origin_after: np.ndarray,
    temperature: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Backward pass: values of being free [size, origin, step] and loading [size, flow, step]."""
    sizes, flows, steps = reward.shape
    free, loading = np.zeros((sizes, empty.shape[1], steps)), np.full(reward.shape, WORST)
    options = np.empty(flows)
    for size in range(sizes):
        for step in range(steps - 2, -1, -1):
            for flow in range(flows):
                onward = _read(free[size, origin_after[flow]], step + rest[size, flow])
                loading[size, flow, step] = max(reward[size, flow, step] + onward, WORST)
            for origin, values in enumerate(free[size]):
                best = max(values[step + 1], 0.0)
                for flow in range(flows):
                    options[flow] = _read(loading[size, flow], step + empty[size, origin, flow])
                    best = max(best, options[flow])
                total = WAITING_PRIOR * _weight(values[step + 1] - best, temperature)
                total += (1 - WAITING_PRIOR) * _weight(-best, temperature)
                for option in options:
                    total += _weight(option - best, temperature) / flows
                values[step] = best + temperature * np.log(total)
    return free, loading


@compiled
def sweep_forward(
    free: np.ndarray,
    loading: np.ndarray,
    starters: np.ndarray,
    empty: np.ndarray,
    rest: np.ndarray,
    origin_after: np.ndarray,
    temperature: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Forward pass: trains sent out, and trains starting to load, each [size, flow, step]."""
    sizes, flows, steps = loading.shape
    waiting, sent, started = starters.copy(), np.zeros(loading.shape), np.zeros(loading.shape)
    for size in range(sizes):
        for step in range(steps - 1):
            for origin, values in enumerate(free[size]):
                trains = waiting[size, origin, step]
                if trains < NEGLIGIBLE_TRAINS:
                    continue
                staying = WAITING_PRIOR * np.exp((values[step + 1] - values[step]) / temperature)
                waiting[size, origin, step + 1] += trains * staying
                for flow in range(flows):
                    arrival = step + empty[size, origin, flow]
                    advantage = _read(loading[size, flow], arrival) - values[step]
                    going = trains * _weight(advantage, temperature) / flows
                    sent[size, flow, step] += going
                    _add(started[size, flow], arrival, going)
            for flow in range(flows):
                back = step + rest[size, flow]
                _add(waiting[size, origin_after[flow]], back, started[size, flow, step])
    return sent, started


@inlined
def _weight(advantage: float, temperature: float) -> float:
    return np.exp(advantage / temperature) if advantage > NEGLIGIBLE_LOGIT * temperature else 0.0


@inlined
def _read(values: np.ndarray, time: float) -> float:
    step = int(time)
    if step >= len(values) - 1:
        return values[-1]
    return values[step] + (time - step) * (values[step + 1] - values[step])


@inlined
def _add(amounts: np.ndarray, time: float, amount: float) -> None:
    """The transpose of `_read`, which makes the forward sweep the backward one's gradient."""
    step = int(time)
    if step < len(amounts) - 1:
        amounts[step] += amount * (step + 1 - time)
        amounts[step + 1] += amount * (time - step)
