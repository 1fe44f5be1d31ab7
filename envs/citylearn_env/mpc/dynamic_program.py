"""The cheapest use of one battery under an uncertain net load, by a dynamic program over charge.

Unlike a linear program it has the battery's own curves of efficiency and power, and prices need not
be convex: exports may pay more than imports cost, and either price may be negative.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from citylearn_env.data import curves
from rlp_common import jit
from rlp_common.jit import inlined

CHARGE_LEVELS = 32
# The net load is given at these quantiles, each standing for a band of probability. The highest
# bands are narrow, since a demand charge depends on rare high loads.
_BANDS = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1])
QUANTILES, PROBABILITIES = (_BANDS[1:] + _BANDS[:-1]) / 2, np.diff(_BANDS)
MEDIAN = 5  # the quantile nearest to it

# Shares of full power that are tried, beside those that would just meet a quantile.
PLANNED_POWERS = np.array([-0.4, 0, 0.04, 0.12, 0.25, 0.45, 0.75])
FIRST_STEP_POWERS = np.linspace(-1, 1, 41) * np.abs(np.linspace(-1, 1, 41))
SET_POINT_POWERS = FIRST_STEP_POWERS[::2].copy()  # added to the median load
TERMINAL_VALUE = 0.5  # value of charge at the horizon, as a share of the lowest import price
MOVE_PENALTY = 1e-4  # per kWh moved, as a share of the price, so that a tie leaves the battery idle
TIE = 0.01  # set points tie if they differ by less than the penalty on this share of full power
EMPTY_PENALTY = 1e-4  # per hour and kWh of capacity, as a share of the demand charge per kW

PEAKS = 2  # a stage is planned for this many demand charges: the highest
# A stretch of the coming day. Energy is in kWh over all of it.
STAGE = np.dtype(
    [
        ("hours", np.float64),
        ("buy", np.float64),  # per kWh
        ("sell", np.float64),
        ("peak", np.float64, PEAKS),  # an import above this raises a demand charge,
        ("peak_price", np.float64, PEAKS),  # by so much a kWh
    ]
)
MOST_REQUESTS = (1 + PEAKS) * len(QUANTILES) + len(FIRST_STEP_POWERS)
IMPOSSIBLE = np.float32(1e30)

compiled = partial(jit.compiled, sources=(curves.SOURCE,))
# For loops that allocate nothing. Reference counts and NaN checks would take most of the time.
vectorised = partial(compiled, fastmath=True, _nrt=False, no_cpython_wrapper=True)


@compiled
def cost_to_go(battery: Any, stages: Any, net: np.ndarray, late: bool, guarded: bool) -> np.ndarray:
    """The expected bill after the first stage, by the level of charge that it leaves.

    `net` is [stage, quantile]. If readings are `late`, each stage's move is chosen before its net
    load is known, and otherwise after. A `guarded` plan keeps its charge while that is cheap.
    """
    lowest_price, value = np.inf, np.empty(CHARGE_LEVELS, np.float32)
    for stage in stages:
        lowest_price = min(lowest_price, max(stage.buy, 0.0))
    for level in range(CHARGE_LEVELS):
        value[level] = -TERMINAL_VALUE * lowest_price * _stored_at(battery, level)

    # Each move is tried from every level: first full power each way, and then the requests.
    requests, hours = np.empty(MOST_REQUESTS), 0.0
    full_power = np.empty((2, CHARGE_LEVELS), np.float32)
    stored_after = np.empty((2, CHARGE_LEVELS))
    later = np.empty((2 + MOST_REQUESTS, CHARGE_LEVELS), np.float32)
    scratch = np.empty((2, 3 * CHARGE_LEVELS), np.float32)
    for index in range(len(stages) - 1, 0, -1):
        stage = stages[index]
        if stage.hours != hours:
            hours = stage.hours
            for side, request in enumerate((-np.inf, np.inf)):
                for level in range(CHARGE_LEVELS):
                    move = _move(battery, _stored_at(battery, level), request, hours)
                    full_power[side, level], stored_after[side, level] = move
        loads = net[index]
        tried = requests[: _list_requests(requests, battery, stage, loads, PLANNED_POWERS)]
        _look_ahead(later, battery, hours, tried, full_power, stored_after, value, scratch)
        value.fill(0)
        together = len(QUANTILES) if late else 1
        for first in range(0, len(QUANTILES), together):
            stop = first + together
            _add_cheapest(value, later, tried, full_power, stage, loads, first, stop, scratch)
        if battery.standby_loss:
            for level in range(CHARGE_LEVELS - 1, 0, -1):
                kept = _stored_at(battery, level) * (1 - battery.standby_loss * hours)
                value[level] = _value_of(battery, value, kept)
        if guarded:
            _add_risk_of_running_empty(value, battery, stage)
    return value


@compiled
def best_move(
    battery: Any, stage: Any, net: np.ndarray, value: np.ndarray, stored: float, most: float
) -> tuple[float, float]:
    """The best kWh to put into the battery now, up to `most`, and the marginal value of charge."""
    requests, prices = np.empty(MOST_REQUESTS), _prices(stage)
    lowest, best, best_after = np.inf, 0.0, stored
    for each in range(_list_requests(requests, battery, stage, net, FIRST_STEP_POWERS)):
        energy, after = _move(battery, stored, min(requests[each], most), stage.hours)
        cost = _value_of(battery, value, after)
        cost += (MOVE_PENALTY * abs(stage.buy) + 1e-12) * abs(energy)
        for quantile, probability in enumerate(PROBABILITIES):
            cost += probability * _bill(prices, net[quantile] + energy)
        if cost < lowest:
            lowest, best, best_after = cost, energy, after
    return best, _marginal_value(battery, value, best_after)


@compiled
def best_set_point(
    battery: Any, stage: Any, net: np.ndarray, value: np.ndarray, stored: float
) -> tuple[float, float]:
    """The best import for an inverter to hold now, in kWh, and the marginal value of charge.

    Many set points tie where the battery is full, empty or at full power. The bill's kinks are
    tried first and win ties, since they are still right if the load is far from its forecast.
    """
    set_points, prices = np.empty(1 + PEAKS + len(SET_POINT_POWERS)), _prices(stage)
    # A plan pays anew in each stage that passes a peak, so it sees no gain in spreading a recharge.
    # Hence no set point is tried that passes both a peak and the highest load.
    set_points[0], highest = 0.0, np.inf
    for charge in range(PEAKS):
        set_points[1 + charge] = stage.peak[charge]
        if stage.peak_price[charge]:
            highest = min(highest, max(stage.peak[charge], net[-1]))
    for index, share in enumerate(SET_POINT_POWERS):
        set_point = net[MEDIAN] + share * battery.power * stage.hours
        set_points[1 + PEAKS + index] = min(set_point, highest)
    penalty = MOVE_PENALTY * abs(stage.buy) + 1e-12
    emptying = _move(battery, stored, -np.inf, stage.hours)
    filling = _move(battery, stored, np.inf, stage.hours)
    lowest, best, best_after = np.inf, 0.0, stored
    for set_point in set_points:
        cost = mean_after = 0.0
        for quantile, probability in enumerate(PROBABILITIES):
            energy = set_point - net[quantile]
            if emptying[0] < energy < filling[0]:
                one_way = _one_way(battery, abs(energy), stage.hours)
                after = stored + (energy * one_way if energy > 0 else energy / one_way)
            else:
                energy, after = filling if energy > 0 else emptying
            outcome = _bill(prices, net[quantile] + energy) + _value_of(battery, value, after)
            cost += probability * (outcome + penalty * abs(energy))
            mean_after += probability * after
        if cost < lowest - penalty * TIE * battery.power * stage.hours:
            lowest, best, best_after = cost, set_point, mean_after
    return best, _marginal_value(battery, value, best_after)


@compiled
def lowest_peak(battery: Any, net: np.ndarray, hours: float, soc: float) -> float:
    """The lowest kW to which the battery, starting from this charge, could hold this net load."""
    usable, most = battery.capacity * (1 - battery.min_soc), battery.power * hours
    one_way, highest = math.sqrt(battery.worst_efficiency), 0.0
    for load in net:
        highest = max(highest, load)
    low, high = max(highest - most, 0.0), highest
    for _ in range(12):
        peak, stored = (low + high) / 2, battery.capacity * max(soc - battery.min_soc, 0.0)
        for load in net:
            spare = min(peak - load, most)
            stored = min(stored + (spare * one_way if spare > 0 else spare / one_way), usable)
            if stored < 0:
                break
        low, high = (peak, high) if stored < 0 else (low, peak)
    return high / hours


@inlined
def _add_risk_of_running_empty(value: np.ndarray, battery: Any, stage: Any) -> None:
    """Under a demand charge, add a small cost for each hour of low charge.

    Stages are taken as independent, so no plan expects a whole day that is dull or busy. With
    this cost, a battery that would earn the same at any hour discharges last.
    """
    per_kw = stage.peak_price[0] * stage.hours
    when_empty = EMPTY_PENALTY * per_kw * battery.capacity * stage.hours
    for level in range(CHARGE_LEVELS):
        value[level] += when_empty * (1 - level / (CHARGE_LEVELS - 1)) ** 2


@inlined
def _list_requests(
    requests: np.ndarray, battery: Any, stage: Any, net: np.ndarray, powers: np.ndarray
) -> int:
    """List candidate moves: shares of power, and the bill's kinks, at no import and at the peak."""
    for index, share in enumerate(powers):
        requests[index] = share * battery.power * stage.hours
    count = len(powers)
    for load in net:
        requests[count] = -load
        count += 1
        for charge in range(PEAKS):
            if stage.peak_price[charge]:
                requests[count] = stage.peak[charge] - load
                count += 1
    return count


@vectorised
def _look_ahead(
    later: np.ndarray,
    battery: Any,
    hours: float,
    requests: np.ndarray,
    full_power: np.ndarray,
    stored_after: np.ndarray,
    value: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Write the cost to go after each move, [move, level]. A request shifts all levels alike."""
    padded, spacing = scratch[0], _spacing(battery)
    for level in range(len(padded)):
        padded[level] = value[min(max(level - CHARGE_LEVELS, 0), CHARGE_LEVELS - 1)]
    for side in range(2):
        for level in range(len(value)):
            later[side, level] = _value_of(battery, value, stored_after[side, level])
    for each in range(len(requests)):
        request = np.float32(requests[each])
        one_way = _one_way(battery, abs(requests[each]), hours)
        shift = CHARGE_LEVELS + request * (one_way if request > 0 else 1 / one_way) / spacing
        whole = min(max(int(shift), 0), 2 * CHARGE_LEVELS - 1)
        part = np.float32(shift - whole)
        for level in range(len(value)):
            below, above = padded[whole + level], padded[whole + level + 1]
            fits = (full_power[0, level] <= request) & (request <= full_power[1, level])
            later[2 + each, level] = below + part * (above - below) if fits else IMPOSSIBLE


@vectorised
def _add_cheapest(
    value: np.ndarray,
    later: np.ndarray,
    requests: np.ndarray,
    full_power: np.ndarray,
    stage: Any,
    net: np.ndarray,
    first: int,
    stop: int,
    scratch: np.ndarray,
) -> None:
    """Add each level's best move, chosen knowing only that the net load is at these quantiles."""
    cheapest, total, chance = scratch[0], scratch[1], np.float32(0)
    for quantile in range(first, stop):
        chance += np.float32(PROBABILITIES[quantile])
    prices = _prices(stage)
    for side in range(2):
        for level in range(len(value)):
            total[level] = chance * later[side, level]
        for quantile in range(first, stop):
            load, probability = np.float32(net[quantile]), np.float32(PROBABILITIES[quantile])
            for level in range(len(value)):
                total[level] += probability * _bill(prices, load + full_power[side, level])
        for level in range(len(value)):
            cheapest[level] = _lower(cheapest[level], total[level]) if side else total[level]
    for each in range(len(requests)):
        bill = np.float32(0)
        for quantile in range(first, stop):
            load = np.float32(net[quantile] + requests[each])
            bill += np.float32(PROBABILITIES[quantile]) * _bill(prices, load)
        for level in range(len(value)):
            cheapest[level] = _lower(cheapest[level], bill + chance * later[2 + each, level])
    for level in range(len(value)):
        value[level] += cheapest[level]


@partial(inlined, fastmath=True)
def _lower(old: Any, new: Any) -> Any:
    """`min`, written to avoid a masked store, which is several times slower on AMD processors."""
    return old + min(new - old, np.float32(0))


@inlined
def _prices(stage: Any) -> tuple[Any, ...]:
    """A stage's prices in single precision, which doubles the SIMD width."""
    peak, price, single = stage.peak, stage.peak_price, np.float32
    peaks = single(peak[0]), single(price[0]), single(peak[1]), single(price[1])
    return (single(stage.buy), single(stage.sell), *peaks)


@partial(inlined, fastmath=True)
def _bill(prices: tuple[Any, ...], net: Any) -> Any:
    buy, sell, peak, peak_price, other_peak, other_price = prices
    zero = np.float32(0)
    energy = buy * max(net, zero) + sell * min(net, zero)
    return energy + peak_price * max(net - peak, zero) + other_price * max(net - other_peak, zero)


@compiled
def _move(battery: Any, stored: float, request: float, hours: float) -> tuple[float, float]:
    """Apply a request within the battery's limits. Returns the kWh moved, and then stored."""
    power = battery.power * curves.interpolate(battery.power_by_soc, stored / battery.capacity)
    moved = wanted = min(abs(request), max(power, 0.0) * hours)
    room = battery.capacity - stored if request > 0 else stored - battery.min_soc * battery.capacity
    for _ in range(2):  # efficiency depends on the energy moved, which depends on efficiency
        one_way = _one_way(battery, moved, hours)
        moved = min(wanted, max(room, 0.0) * (1 / one_way if request > 0 else one_way))
        if moved == wanted:
            break
    return (moved, stored + moved * one_way) if request > 0 else (-moved, stored - moved / one_way)


@inlined
def _one_way(battery: Any, moved: float, hours: float) -> float:
    share = min(moved / (battery.power * hours), 1.0)
    return math.sqrt(curves.interpolate(battery.efficiency_by_power, share))


@inlined
def _spacing(battery: Any) -> float:
    """The kWh between two levels of charge."""
    return battery.capacity * (1 - battery.min_soc) / (CHARGE_LEVELS - 1)


@inlined
def _stored_at(battery: Any, level: int) -> float:
    return battery.capacity * battery.min_soc + level * _spacing(battery)


@inlined
def _level_of(battery: Any, stored: float) -> float:
    return max((stored - battery.capacity * battery.min_soc) / _spacing(battery), 0.0)


@inlined
def _marginal_value(battery: Any, value: np.ndarray, stored: float) -> float:
    level = min(max(int(_level_of(battery, stored)), 0), CHARGE_LEVELS - 2)
    return (value[level] - value[level + 1]) / _spacing(battery)


@inlined
def _value_of(battery: Any, value: np.ndarray, stored: float) -> float:
    level = _level_of(battery, stored)
    below = min(max(int(level), 0), CHARGE_LEVELS - 2)
    return value[below] + (value[below + 1] - value[below]) * (level - below)
