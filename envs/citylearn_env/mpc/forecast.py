"""A forecast of one building's next day, from its own readings of recent days.

Each recent day is a scenario, shifted by the gap between today's latest readings and its own at
that time. It weighs more if it is recent, if that gap is small, and if its day type is today's.
The constants were tuned for cost on three weeks in four of 2022's phase 1, with late readings.
"""

import numpy as np

from rlp_common.jit import compiled, inlined

DAYS = 42
HALF_LIFE_DAYS = 18.0
OTHER_DAY_TYPE = 0.6  # a weekend's weight on a working day, and the reverse
GAP_PENALTY = 3.0  # how sharply a difference in the latest readings lowers a day's weight
LEVEL_HOURS = 6

# How a gap decays: the share left after one hour, and the factor for each later hour.
LOAD_PERSISTENCE = (0.45, 0.6)  # in the latest load
LEVEL_PERSISTENCE = (0.15, 0.9)  # in the mean load of the last LEVEL_HOURS
CLOUD_PERSISTENCE = (0.93, 0.85)  # in PV, as a share of the usual at that time
DAYLIGHT_HOURS = 12  # today's clouds say little of tomorrow's
LOW_PV = 0.1  # PV under this share of the day's highest says little of the clouds
ONE = np.uint64(1)  # unsigned indices skip numba's check for negative ones


@compiled
def scenarios(
    load: np.ndarray,
    solar: np.ndarray,
    weekend: np.ndarray,
    latest: int,
    leads: np.ndarray,
    spans: np.ndarray,
    day_steps: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Load and PV in kWh a step, both [stage, scenario], and the scenarios' probabilities.

    No reading after row `latest` is looked at. A stage begins `leads` steps after that row and has
    `spans` steps. Each scenario samples one of them, so that short peaks are not averaged away.
    With no earlier day to go by, the latest reading persists. With no reading, `latest` is -1.
    """
    days = min(DAYS, latest // day_steps)
    loads, solars = np.empty((len(leads), max(days, 1))), np.empty((len(leads), max(days, 1)))
    if days <= 0:
        loads.fill(load[latest] if latest >= 0 else 0.0)
        solars.fill(solar[latest] if latest >= 0 else 0.0)
        return loads, solars, np.ones(1)

    weights = np.empty(days)
    for day in range(days):
        weights[day] = 0.5 ** (day / HALF_LIFE_DAYS)
    usual, brightest = np.empty(len(leads)), 1e-6
    for stage, lead in enumerate(leads):
        usual[stage] = _mean_at_time_of_day(solar, latest + lead, day_steps, weights)
        brightest = max(brightest, usual[stage])
    usual_now = _mean_at_time_of_day(solar, latest, day_steps, weights) + LOW_PV * brightest

    load_gap, level_gap, cloud_gap = np.empty(days), np.empty(days), np.empty(days)
    level_steps = max(1, LEVEL_HOURS * day_steps // 24)
    level, total = _mean_until(load, latest, level_steps), 0.0
    for day in range(days):
        then = latest - (day + 1) * day_steps
        load_gap[day] = load[latest] - load[then]
        level_gap[day] = level - _mean_until(load, then, level_steps)
        cloud_gap[day] = (solar[latest] - solar[then]) / usual_now
        unlike_load = abs(load_gap[day]) / (abs(load[latest]) + abs(load[then]) + 1e-6)
        unlike = (1 + GAP_PENALTY * unlike_load) * (1 + GAP_PENALTY * abs(cloud_gap[day]))
        weights[day] *= (1.0 if weekend[then] == weekend[latest] else OTHER_DAY_TYPE) / unlike**2
        total += weights[day]
    for day in range(days):
        weights[day] /= total

    for stage, lead in enumerate(leads):
        hours = lead * 24 / day_steps
        of_load, of_level = _decayed(LOAD_PERSISTENCE, hours), _decayed(LEVEL_PERSISTENCE, hours)
        of_cloud = _decayed(CLOUD_PERSISTENCE, hours) * usual[stage] * (hours < DAYLIGHT_HOURS)
        for day in range(days):
            row = latest - (day + 1) * day_steps + lead + day % spans[stage]
            shift = of_load * load_gap[day] + of_level * level_gap[day]
            loads[stage, day] = max(load[row] + shift, min(load[row], 0.0))
            solars[stage, day] = max(solar[row] + of_cloud * cloud_gap[day], 0.0)
            if lead == 0:  # this step's own reading is in
                loads[stage, day], solars[stage, day] = load[latest], solar[latest]
    return loads, solars, weights


@compiled
def net_load_quantiles(
    loads: np.ndarray, solars: np.ndarray, weights: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Weighted quantiles of load less PV, [stage, level]. `levels` must be ascending."""
    stages, days = loads.shape
    quantiles = np.empty((stages, len(levels)))
    net, weight, order = np.empty(days), np.empty(days), np.arange(days)
    for stage in range(stages):
        # An insertion sort, from the last stage's order: a day that was high tends to stay so.
        for index in range(days):
            day, place = order[index], np.uint64(index)
            value = loads[stage, day] - solars[stage, day]
            while place and net[place - ONE] > value:
                net[place], order[place] = net[place - ONE], order[place - ONE]
                place -= ONE
            net[place], order[place] = value, day
        for index in range(days):
            weight[index] = weights[order[index]]
        # Interpolate, with each scenario at the midpoint of its probability mass.
        day, reached = 0, weight[0] / 2
        for index, level in enumerate(levels):
            while day < days - 1 and reached + (weight[day] + weight[day + 1]) / 2 < level:
                reached += (weight[day] + weight[day + 1]) / 2
                day += 1
            quantiles[stage, index] = net[day]
            if day < days - 1 and level > reached:
                share = (level - reached) / ((weight[day] + weight[day + 1]) / 2)
                quantiles[stage, index] += share * (net[day + 1] - net[day])
    return quantiles


@inlined
def _mean_at_time_of_day(
    series: np.ndarray, row: int, day_steps: int, weights: np.ndarray
) -> float:
    """The weighted mean at this row's time of day, over the days before it."""
    total = weight = 0.0
    for day in range(len(weights)):
        total += weights[day] * series[row - (day + 1) * day_steps]
        weight += weights[day]
    return total / weight


@inlined
def _mean_until(series: np.ndarray, row: int, steps: int) -> float:
    first, total = max(0, row + 1 - steps), 0.0
    for each in range(first, row + 1):
        total += series[each]
    return total / (row + 1 - first)


@inlined
def _decayed(persistence: tuple[float, float], hours: float) -> float:
    return persistence[0] * persistence[1] ** (hours - 1)
