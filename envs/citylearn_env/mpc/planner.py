"""Model-predictive control of each building's battery: forecast a day, plan it, take one step."""

import hashlib
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from citylearn_env.data import columns, curves
from citylearn_env.mpc import dynamic_program, forecast
from citylearn_env.mpc.dynamic_program import CHARGE_LEVELS, MEDIAN, PEAKS, QUANTILES, STAGE
from citylearn_env.mpc.inputs import Inputs
from rlp_common.jit import compiled, inlined

CHARGE_VALUE, MPC_ACTION = "charge_value", "mpc_action"
# What `also_observe=[forecast]` adds. Energy is in kWh a step.
OBSERVATIONS = (
    "net_load_forecast_low",  # these three are of the coming step, at 15%, 55% and 85%
    "net_load_forecast",
    "net_load_forecast_high",
    "net_load_forecast_3h",  # the mean over the next so many hours
    "net_load_forecast_6h",
    "net_load_forecast_12h",
    "peak_threshold",  # the import above which a demand charge is taken to rise
    CHARGE_VALUE,  # what one more kWh in the battery would save
    MPC_ACTION,  # for a grid-following inverter, a set point in kW
)
LOW, HIGH = 1, 8  # among the quantiles
OUTLOOK_HOURS = (3, 6, 12)
FINE_HOURS = 2  # planned step by step; the rest of the day is planned hour by hour
MARGIN = 0.3  # the worst case passes the highest net load by this share of its lead on the median
# The charge must last through any of so many past days, since running empty sets the month's peak.
REPLAYED_DAYS = 3

# The part of a plan that doesn't depend on the charge, which is nearly all of the work.
PLAN = np.dtype(
    [
        ("net", np.float32, len(QUANTILES)),
        ("worst_net", np.float32),  # of the coming step
        ("outlook", np.float32, len(OUTLOOK_HOURS)),
        ("value", np.float32, CHARGE_LEVELS),
    ]
)


class Planner:
    def __init__(self, inputs: Inputs, observation_names: list[str]) -> None:
        self._inputs, self._soc = inputs, np.equal(observation_names, columns.SOC).argmax()
        digest = hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in inputs))
        buildings, _, charges = inputs.least_peak_kw.shape
        self._plans = _plan_cache(digest.digest(), len(inputs.latest), buildings, charges)

    def plan(
        self,
        out: np.ndarray,
        observation: np.ndarray,
        rows: np.ndarray,
        month_peak_kw: np.ndarray,
        where: np.ndarray,
    ) -> None:
        """Plan, and write the features named in OBSERVATIONS into the last columns of `out`."""
        soc = observation[..., self._soc].astype(np.float64)
        _plan(out, *self._plans, self._inputs, rows, soc, month_peak_kw, where)


@lru_cache(maxsize=2)
def _plan_cache(
    digest: bytes, rows: int, buildings: int, charges: int
) -> tuple[np.ndarray, np.ndarray]:
    """A cache of each row's plan and the peaks that it assumed, as training revisits rows."""
    return np.zeros((rows, buildings), PLAN), np.full((rows, buildings, charges), np.nan)


@partial(compiled, sources=(Path(forecast.__file__), Path(dynamic_program.__file__), curves.SOURCE))
def _plan(
    out: np.ndarray,
    plans: Any,
    planned_peaks_kw: np.ndarray,
    inputs: Inputs,
    rows: np.ndarray,
    soc: np.ndarray,
    month_peaks_kw: np.ndarray,
    where: np.ndarray,
) -> None:
    now = np.empty(1, STAGE)
    for district, row in enumerate(rows):
        for building in range(soc.shape[1] if where[district] else 0):
            plan, peaks_kw, is_stale = plans[row, building], planned_peaks_kw[row, building], False
            for charge in range(len(peaks_kw)):
                least = _least_peak_kw(inputs, building, charge, row, soc[district, building])
                peak = max(month_peaks_kw[district, building, charge], least)
                is_stale |= peak != peaks_kw[charge]
                peaks_kw[charge] = peak
            if is_stale:
                _write_plan(plan, inputs, building, row, peaks_kw)
            _write_stage(now[0], inputs, building, row, np.int64(0), np.int64(1), peaks_kw)

            battery, hours, action, worth = inputs.batteries[building], now[0].hours, 0.0, 0.0
            if battery.capacity:
                kept = soc[district, building] * (1 - battery.standby_loss * hours)
                stored = battery.capacity * max(kept, battery.min_soc)
                step = battery, now[0], plan.net, plan.value, stored
                if inputs.follows_grid:
                    energy, worth = dynamic_program.best_set_point(*step)
                    action = energy / hours
                else:
                    most = _safe_charge(plan, now[0]) if inputs.guards_peaks else np.inf
                    energy, worth = dynamic_program.best_move(*step, most)
                    action = energy / (battery.capacity * hours)
            own = out[district, building, -len(OBSERVATIONS) :]
            own[0], own[1], own[2] = plan.net[LOW], plan.net[MEDIAN], plan.net[HIGH]
            own[3], own[4], own[5] = plan.outlook[0], plan.outlook[1], plan.outlook[2]
            own[6], own[7], own[8] = now[0].peak[0], worth, action


@inlined
def _safe_charge(plan: Any, now: Any) -> float:
    """The most kWh that can't raise a peak, even at the worst load. A PV surplus may be stored."""
    room = np.inf
    for charge in range(PEAKS):
        if now.peak_price[charge]:
            room = min(room, now.peak[charge] - plan.worst_net)
    return max(room, -plan.net[MEDIAN], 0.0)


@partial(inlined, inline="always")
def _least_peak_kw(inputs: Inputs, building: int, charge: int, row: int, soc: float) -> float:
    """The lowest achievable peak: the usual one, or if higher a recent day's, begun at `soc`."""
    least = inputs.least_peak_kw[building, row // inputs.day_steps, charge]
    if not least:
        return 0.0
    battery, hours = inputs.batteries[building], 24 / inputs.day_steps
    for days_ago in range(REPLAYED_DAYS if inputs.guards_peaks else 1):
        stop = max(0, inputs.latest[row] + 1 - days_ago * inputs.day_steps)
        day = inputs.billed_net[building, charge, max(0, stop - inputs.day_steps) : stop]
        least = max(least, dynamic_program.lowest_peak(battery, day, hours, soc))
    return least


@partial(inlined, inline="always")  # otherwise LLVM would optimise its callees twice
def _write_plan(plan: Any, inputs: Inputs, building: int, row: int, peaks_kw: np.ndarray) -> None:
    leads, spans = _stages_from(row, inputs.day_steps)
    loads, solars, weights = forecast.scenarios(
        inputs.load[building],
        inputs.solar[building],
        inputs.weekend,
        inputs.latest[row],
        leads + inputs.late,
        spans,
        inputs.day_steps,
    )
    net = forecast.net_load_quantiles(loads, solars, weights, QUANTILES)
    highest = _highest_of_last_hour(inputs, building, row) if inputs.late else -np.inf
    for scenario in range(len(weights)):
        highest = max(highest, loads[0, scenario] - solars[0, scenario])
    plan.worst_net = highest + MARGIN * (highest - net[0, MEDIAN])
    for quantile in range(len(QUANTILES)):
        plan.net[quantile] = net[0, quantile]
    for index, hours in enumerate(OUTLOOK_HOURS):
        total = steps = 0.0
        for stage, lead in enumerate(leads):
            if lead * 24 < hours * inputs.day_steps:
                total, steps = total + spans[stage] * net[stage, MEDIAN], steps + spans[stage]
        plan.outlook[index] = total / steps

    if inputs.batteries[building].capacity:
        stages = np.empty(len(leads), STAGE)
        for stage, span in enumerate(spans):
            _write_stage(stages[stage], inputs, building, row, leads[stage], span, peaks_kw)
            for quantile in range(len(QUANTILES)):
                net[stage, quantile] *= span
        # A grid-following inverter meets each step's load nearly as if it had been known.
        is_blind = inputs.late and not inputs.follows_grid
        value = dynamic_program.cost_to_go(
            inputs.batteries[building], stages, net, is_blind, inputs.guards_peaks
        )
        for level in range(CHARGE_LEVELS):
            plan.value[level] = value[level] - value[0]


@inlined
def _highest_of_last_hour(inputs: Inputs, building: int, row: int) -> float:
    """Of the net load. On a day unlike any of the scenarios, they all fall short of it."""
    highest, stop = -np.inf, inputs.latest[row] + 1
    for each in range(max(0, stop - inputs.day_steps // 24), stop):
        highest = max(highest, inputs.load[building, each] - inputs.solar[building, each])
    return highest


@inlined
def _stages_from(row: int, day_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """How many steps ahead each stage of the coming day begins, and how many it has."""
    leads, spans = np.empty(day_steps, np.int64), np.empty(day_steps, np.int64)
    hour_steps, lead, count = max(1, day_steps // 24), 0, 0
    while lead < day_steps:
        is_fine = lead < FINE_HOURS * hour_steps or (row + lead) % hour_steps != 0
        leads[count], spans[count] = lead, 1 if is_fine else min(hour_steps, day_steps - lead)
        lead, count = lead + spans[count], count + 1
    return leads[:count], spans[:count]


@partial(inlined, _nrt=False)
def _write_stage(
    stage: Any, inputs: Inputs, building: int, now: int, lead: int, span: int, peaks_kw: np.ndarray
) -> None:
    """Write a stage's prices. A carbon tax or a price not yet known is taken to be yesterday's."""
    stage.hours, stage.buy, stage.sell = span * 24 / inputs.day_steps, 0.0, 0.0
    for row in range(now + lead, now + lead + span):
        seen = row - inputs.day_steps if lead and row >= inputs.day_steps else now
        price, sell = inputs.price[building, row], inputs.sell[building, row]
        if row - now >= inputs.published[now]:
            price, sell = inputs.price_guess[building, row], inputs.sell_guess[building, row]
        stage.buy += (price + inputs.carbon_tax[building, seen]) / span
        stage.sell += sell / span
    for slot in range(PEAKS):
        stage.peak[slot] = stage.peak_price[slot] = 0.0
    for charge in range(len(peaks_kw)):
        peak = peaks_kw[charge] * stage.hours
        price = inputs.demand[now + lead, charge] / stage.hours
        for slot in range(PEAKS):  # sorted by price, highest first
            if price > stage.peak_price[slot]:
                peak, stage.peak[slot] = stage.peak[slot], peak
                price, stage.peak_price[slot] = stage.peak_price[slot], price
