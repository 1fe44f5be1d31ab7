"""What the batteries should do next, and the day that is then expected."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from citylearn_env import Dataset, Districts, DistrictSettings, MakeAct
from citylearn_env.data import columns
from citylearn_env.data.battery import battery_of
from citylearn_env.engines.choice import beyond_fast_engine
from citylearn_env.engines.grid_following import NO_SET_POINT
from citylearn_env.mpc.outlook import Outlook, Readings, outlook
from rl_platform.apps.city.controllers import require_prices
from rl_platform.core.errors import UserError, suggest
from rl_platform.reports.tables import Table
from rl_platform.tasks.city.datasets import explained

ByBuilding = float | Mapping[str, float]  # a single value applies to all buildings
NO_SPLITS = {
    "held_out_weeks": (),
    "held_out_buildings": (),
    "window_hours": None,
    "score_hours": None,
}
SET_POINT_COLUMNS = {"fixed-power": "battery_kw", "grid-following": "set_point_kw"}
MEANINGS = {
    "fixed-power": "Set points from {}, in kW; charging is positive",
    "grid-following": "Set points from {}: the import for each inverter to hold, in kW",
}
TARIFF_KEYS = {columns.PRICE: "import_price", columns.EXPORT_PRICE: "export_price"}


@explained
def make_schedule(
    dataset: Dataset,
    make_act: MakeAct,
    settings: DistrictSettings,
    soc: ByBuilding,
    readings: Readings | None = None,
    month_peak_kw: ByBuilding = 0.0,
) -> dict[str, Any]:
    """Plan the next day by playing the controller through a forecast.

    A set point is the battery's power, with charging positive. For a grid-following inverter it is
    the import to hold, or None where the battery is to rest.
    """
    if beyond := next(beyond_fast_engine(dataset), None):
        raise UserError(f"{dataset.name} has {beyond}. A schedule is for batteries and PV alone.")
    metered = dataset.with_buildings(list(readings.load_kw)) if readings else dataset
    names = [building.name for building in metered.buildings]
    fitted = [each.name for each in metered.buildings if battery_of(dataset, each)["capacity"]]
    charges = _for_each(soc, names, fitted, "state of charge", most=1)
    peaks = _for_each(month_peak_kw, names, [], "month's peak", most=math.inf)
    given = readings.prices if readings else {}
    if columns.PRICE not in given:
        require_prices(dataset, settings, also="the coming day's --prices, ")
    notes = _notes(dataset, settings, given, any(peaks.values()))
    tariff = settings.tariff
    for column in given:  # the coming day's own prices replace the tariff's
        tariff = tariff.without(TARIFF_KEYS[column])
    ahead = outlook(dataset, readings, {name: charges[name] for name in fitted})
    changes = {"engine": "fast", "tariff": tariff, "delay": settings.is_late(dataset.schema)}
    settings = settings.model_copy(update=NO_SPLITS | changes)
    districts = Districts(ahead.dataset, 1, settings, "all")
    districts.begin_at(ahead.now, np.array([peaks.get(name, 0.0) for name in names]))
    act, actions, flows = make_act(districts), [], []
    while not districts.done[0]:
        actions.append(np.array(act(districts.observation), float))
        districts.step(actions[-1])
        flows.append(districts.flows[0].copy())
    steps = _steps(ahead, districts, np.stack(flows))
    if settings.follows_grid:
        steps["set_point_kw"] = _grid_set_points(districts, np.concatenate(actions))
    first = steps[SET_POINT_COLUMNS[settings.inverter]].tolist()
    cost = _energy_cost(steps, steps["grid_kw"]) * dataset.step_hours
    idle = _energy_cost(steps, steps["net_load_kw"]) * dataset.step_hours
    return {
        "start": None if ahead.times is None else ahead.times[0].isoformat(),
        "step_minutes": round(60 * dataset.step_hours),
        "inverter": settings.inverter,
        "set_points_kw": dict(zip(names, first, strict=False)),
        "expected": {"cost": cost, "no_battery_cost": idle, "saving": idle - cost},
        "steps": _records(steps, ahead.dataset.net_load_only),
        "notes": notes,
    }


def schedule_table(schedule: Mapping[str, Any], controller: str) -> Table:
    steps, expected = pd.DataFrame(schedule["steps"]), schedule["expected"]
    inverter = schedule["inverter"]
    by_building = steps.pivot(index="step", columns="building", values=SET_POINT_COLUMNS[inverter])
    form = "+z.2f" if inverter == "fixed-power" else "z.2f"
    by_step = steps.groupby("step").agg({"time": "first", "grid_kw": "sum", "price": "mean"})
    names = list(schedule["set_points_kw"])
    rows = [
        [
            row["time"],
            *("rest" if pd.isna(kw) else format(kw, form) for kw in by_building.loc[step, names]),
            f"{row['grid_kw']:z.2f}",
            f"{row['price']:.3f}",
        ]
        for step, row in by_step.iterrows()
    ]
    return Table(
        MEANINGS[inverter].format(controller),
        ["from", *names, "grid, in all", "price"],
        rows,
        [
            "Apply the first row, then ask again with new readings. The rest is what is expected.",
            f"Energy is expected to cost {expected['cost']:,.2f} over the day, against "
            f"{expected['no_battery_cost']:,.2f} with the batteries at rest.",
            *schedule["notes"],
        ],
    )


def _for_each(
    given: ByBuilding, names: Sequence[str], needed: Sequence[str], what: str, most: float
) -> Mapping[str, float]:
    values = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
    for name, value in values.items():
        if name not in names:
            raise UserError(f"{what}: no readings are of '{name}'. {suggest(name, names)}")
        if not (0 <= value <= most and math.isfinite(value)):
            allowed = "a share from 0 to 1, such as 0.4 for 40%" if most == 1 else "0 kW or more"
            raise UserError(f"{what}: {name} has {value:g}. Give {allowed}.")
    if missing := [name for name in needed if name not in values]:
        raise UserError(f"{what}: none is given for {', '.join(missing):.200}.")
    return values


def _steps(ahead: Outlook, districts: Districts, flows: np.ndarray) -> pd.DataFrame:
    """A row for each step and building."""
    count, buildings = flows.shape
    rows, hours = slice(ahead.now, ahead.now + count), ahead.dataset.step_hours
    clock = [f"{m // 60:02}:{m % 60:02}" for m in ahead.dataset.minutes_of_day()[rows]]
    times = clock if ahead.times is None else ahead.times.strftime("%Y-%m-%d %H:%M")
    powers = {"battery_kw": "battery", "load_kw": "demand", "solar_kw": "solar", "grid_kw": "net"}
    steps = {
        "step": np.arange(count).repeat(buildings),
        "time": np.repeat(list(times), buildings),
        "building": districts.building_names * count,
        **{heading: flows[name].ravel() / hours for heading, name in powers.items()},
        "state_of_charge": flows["soc"].ravel(),
        "price": districts.rates.buy[rows].ravel(),
        "export_price": districts.rates.sell[rows].ravel(),
        "net_load_kw": flows["idle_net"].ravel() / hours,
    }
    return pd.DataFrame(steps).round(6)


def _grid_set_points(districts: Districts, actions: np.ndarray) -> pd.Series:
    """[steps, buildings, 1] as a column, with None where a battery rests or there is none."""
    set_points = actions[..., 0].round(6)
    is_held = (set_points < NO_SET_POINT) & (districts.battery_limit > 0)
    return pd.Series(set_points.ravel(), dtype=object).where(is_held.ravel(), None)


def _records(steps: pd.DataFrame, net_load_only: np.ndarray) -> list[dict[Any, Any]]:
    """The steps as JSON records, without load and PV for buildings that have only a net load."""
    hidden = ("load_kw", "solar_kw")
    if net_load_only.all():
        return steps.drop(columns=list(hidden)).to_dict("records")
    flags = np.resize(net_load_only, len(steps))
    return [
        record | dict.fromkeys(hidden if is_net else ())
        for record, is_net in zip(steps.to_dict("records"), flags, strict=True)
    ]


def _energy_cost(steps: pd.DataFrame, kw: pd.Series) -> float:
    return float((kw * steps["price"].where(kw > 0, steps["export_price"])).sum())


def _notes(
    dataset: Dataset, settings: DistrictSettings, given_prices: Collection[str], has_peaks: bool
) -> list[str]:
    tariff = settings.tariff
    notes = [
        f"The coming day's prices replace the tariff's {TARIFF_KEYS[column]}."
        for column in given_prices
        if tariff.sets(TARIFF_KEYS[column])
    ]
    if columns.PRICE not in given_prices and tariff.import_price is None and dataset.has_prices:
        notes.append(f"Prices are forecast from the latest such day in {dataset.name}.")
    if tariff.has_demand_charge and not has_peaks:
        notes.append(
            "The month's peak so far was not given, so it is taken to be the lowest that the "
            "battery could have held lately."
        )
    if not settings.is_late(dataset.schema):
        notes.append(
            "This controller expects to know each step's load, and is shown its forecast instead. "
            "One trained with env.district.delay=true allows for the error."
        )
    return notes
