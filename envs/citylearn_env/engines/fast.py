"""A compiled simulator of batteries, PV and fixed loads that matches citylearn 3.0.2."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from citylearn_env.data import columns, curves
from citylearn_env.data.battery import action_limit, battery_of
from citylearn_env.data.dataset import Building, Dataset
from citylearn_env.data.schema import Section, active, checked
from citylearn_env.engine import FLOWS
from rlp_common.jit import compiled, inlined

TINY = 1e-6  # citylearn's guard against dividing by zero

# One building's row of the dataset, in the precision at which citylearn keeps it.
ROW = np.dtype(
    [(name, np.float32) for name in ("month", "hour", "load", "solar", "price", "carbon_intensity")]
)
CELL = np.dtype([("soc", np.float64), ("capacity", np.float64)])  # a battery's state


class PanelAttributes(Section):
    nominal_power: NonNegativeFloat | None = None


class FastEngine:
    name = "fast"

    def __init__(self, dataset: Dataset, count: int, delay: bool) -> None:
        buildings = dataset.buildings
        self.observation_names = active(dataset.schema.observations)
        self.action_names, self._step_hours = [columns.BATTERY], dataset.step_hours
        self.batteries = np.stack([battery_of(dataset, each) for each in buildings])
        controlled = [columns.BATTERY not in (b.schema.inactive_actions or ()) for b in buildings]
        self._limit = action_limit(self.batteries) * controlled
        self.action_high = self._limit[:, None].astype(np.float32)
        self.action_low = -self.action_high
        self.hvac_kw = np.zeros(self.action_high.shape)

        series = [_series_in_kwh(dataset, each) for each in buildings]
        self._rows = np.stack([_rows(each) for each in series], axis=1)
        shown = np.array([_shown(each, self.observation_names) for each in buildings])
        late = [columns.LOAD, columns.SOLAR, *dataset.measured_conditions] if delay else []
        seen = [_observations(each, self.observation_names, late) for each in series]
        self._observations = np.ascontiguousarray(np.stack(seen, axis=1) * shown)
        self._soc_at = _feature_index(shown, self.observation_names, columns.SOC)
        self._net_at = _feature_index(shown, self.observation_names, columns.NET)
        self._new_cells = np.zeros(len(buildings), CELL)
        self._new_cells["soc"] = self.batteries["initial_soc"].astype(np.float32)
        self._new_cells["capacity"] = self.batteries["capacity"]
        for building, feature in enumerate(self._soc_at):
            if feature >= 0:
                self._observations[:, building, feature] = self._new_cells["soc"][building]

        self.observation = np.zeros((count, *shown.shape), np.float32)
        self.flows = np.zeros((count, len(buildings)), FLOWS)
        self._cells = np.zeros((count, len(buildings)), CELL)

    def reset(self, rows: np.ndarray, stops: np.ndarray, where: np.ndarray) -> None:
        self._cells[where] = self._new_cells
        self.observation[where] = self._observations[rows[where]]

    def step(self, rows: np.ndarray, actions: np.ndarray, where: np.ndarray) -> None:
        flows = self.flows
        district = self.batteries, self._limit, self._rows, self._step_hours
        _simulate(flows, self._cells, *district, rows, actions, where)
        _observe(
            self.observation, self._observations, flows, self._soc_at, self._net_at, rows, where
        )

    def metered(self) -> tuple[np.ndarray, np.ndarray]:
        return self._rows["load"].astype(np.float64), self._rows["solar"].astype(np.float64)

    def state(self) -> dict[str, np.ndarray]:
        # There are no cars here, and released checkpoints have no such field.
        flows = self.flows[[name for name in FLOWS.fields or () if name != "unmet_charge"]]
        return {"observation": self.observation, "flows": flows, "cells": self._cells}


def panel_attributes(dataset: Dataset, building: Building) -> PanelAttributes:
    panel = building.schema.pv
    source = f"{dataset.folder / 'schema.json'}: the PV of {building.name}"
    return checked(PanelAttributes, (panel and panel.attributes) or {}, source)


def _series_in_kwh(dataset: Dataset, building: Building) -> pd.DataFrame:
    series = building.series.astype(np.float32)
    panel_kw = panel_attributes(dataset, building).nominal_power or 0.0
    solar = panel_kw * series[columns.SOLAR].astype(np.float64) / 1000  # from W per kW of panel
    return series.assign(**{columns.SOLAR: (solar * dataset.step_hours).astype(np.float32)})


def _rows(series: pd.DataFrame) -> np.ndarray:
    fields = ["month", "hour", columns.LOAD, columns.SOLAR, columns.PRICE, columns.CARBON]
    return np.ascontiguousarray(series[fields]).view(ROW)[:, 0]


def _observations(series: pd.DataFrame, names: list[str], late: list[str]) -> np.ndarray:
    """[rows, features]: what a building sees if its episode starts at that row.

    The `late` columns show the row before, and 0 in the first row, when no reading is in yet.
    """
    seen = series.assign(**series[late].shift(fill_value=0))
    seen = seen.assign(**{columns.NET: seen[columns.LOAD] - seen[columns.SOLAR], columns.SOC: 0})
    return seen.reindex(columns=names, fill_value=0).to_numpy(np.float32)


def _shown(building: Building, names: list[str]) -> list[bool]:
    return [name not in (building.schema.inactive_observations or ()) for name in names]


def _feature_index(shown: np.ndarray, names: list[str], name: str) -> np.ndarray:
    """Where each building sees a feature, or -1 if it doesn't."""
    if name not in names:
        return np.full(len(shown), -1)
    return np.where(shown[:, names.index(name)], names.index(name), -1)


@partial(compiled, sources=(curves.SOURCE,))
def _simulate(
    flows: np.ndarray,
    cells: np.ndarray,
    batteries: np.ndarray,
    limits: np.ndarray,
    data: np.ndarray,
    hours: float,
    rows: np.ndarray,
    actions: np.ndarray,
    where: np.ndarray,
) -> None:
    for district in np.flatnonzero(where):
        for building, limit in enumerate(limits):
            row, battery = data[rows[district], building], batteries[building]
            flow, cell = flows[district, building], cells[district, building]
            flow.battery = 0.0
            if battery.capacity > 0:
                share = min(max(actions[district, building, 0], -limit), limit)
                flow.battery = _exchange(battery, cell, share * battery.capacity * hours, hours)
            flow.soc = cell.soc
            kept = 1 - battery.standby_loss * hours
            cell.soc = np.float32(max(cell.soc * kept, battery.min_soc))
            flow.month, flow.hour = row.month, row.hour
            flow.price, flow.carbon_intensity = row.price, row.carbon_intensity
            flow.demand, flow.solar = row.load, row.solar
            flow.idle_net = flow.demand - flow.solar
            flow.net = flow.idle_net + flow.battery


@inlined
def _exchange(battery: Any, cell: Any, request: float, hours: float) -> float:
    """Charge or discharge as much of the request as possible. Returns the kWh that went in."""
    floor = battery.min_soc * battery.capacity
    stored = max(floor, cell.soc * battery.capacity)
    power = battery.power * curves.interpolate(battery.power_by_soc, stored / battery.capacity)
    wanted = moved = min(abs(request), max(power, 0.0) * hours)
    headroom = max(cell.capacity - stored, 0.0)
    # Efficiency depends on the energy moved, which depends on efficiency: citylearn iterates twice.
    for _ in range(2):
        load = min(moved / (battery.power * hours), 1.0)
        one_way = math.sqrt(curves.interpolate(battery.efficiency_by_power, load))
        moved = min(wanted, headroom / one_way if request >= 0 else (stored - floor) * one_way)
        if moved == wanted:
            break
    if request >= 0:
        after = min(stored + moved * one_way, battery.capacity)
        balance = np.float32((after - stored) / one_way)
    else:
        after = max(stored - moved / one_way, floor)
        balance = np.float32((after - stored) * one_way)
    cell.soc = np.float32(after / battery.capacity)
    worn = battery.wear * battery.capacity * abs(balance) / (2 * max(cell.capacity, TINY))
    cell.capacity = max(cell.capacity - worn, 0.0)
    return float(balance)


@compiled
def _observe(
    observation: np.ndarray,
    table: np.ndarray,
    flows: np.ndarray,
    soc_at: np.ndarray,
    net_at: np.ndarray,
    rows: np.ndarray,
    where: np.ndarray,
) -> None:
    """Observe the next row, with the charge and net load of the step just taken."""
    _, buildings, features = observation.shape
    for district in np.flatnonzero(where):
        following = rows[district] + 1
        for building in range(buildings):
            for feature in range(features):
                observation[district, building, feature] = table[following, building, feature]
            if soc_at[building] >= 0:
                observation[district, building, soc_at[building]] = flows[district, building].soc
            if net_at[building] >= 0:
                observation[district, building, net_at[building]] = flows[district, building].net
