"""Read the user's table of batteries into citylearn's battery attributes."""

import difflib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from citylearn_env.data.battery import USUAL_EFFICIENCY, plain_battery
from citylearn_env.data.typed_table import TypedTable
from citylearn_env.data.units import unit_in
from citylearn_env.errors import DatasetError
from rlp_common.errors import suggest

HEADINGS = {
    "building": r"building(_name|_id)?|name|meter",
    "capacity_kwh": r"(battery_|usable_)?capacity(_(in_)?[km]?wh)?",
    "power_kw": r"(battery_|nominal_|max_)?power(_(in_)?[km]?w)?",
    "efficiency": r"(round_?trip_)?efficiency(_percent)?|rte",
}
REQUIRED = ("building", "capacity_kwh", "power_kw")
LARGEST_WITH_NO_UNIT = 1000  # kWh or kW; a larger number may well be in Wh or W


class BatteryTable:
    def __init__(self, path: Path) -> None:
        expected = "building, capacity_kwh, power_kw, and maybe efficiency"
        self._table = table = TypedTable(path, HEADINGS, [*HEADINGS][1:], expected)
        for key in REQUIRED:
            if key not in table.found:
                raise DatasetError(f"{path}: the column '{key}' is missing. Expected {expected}.")
        if "efficiency" not in table.found:
            for name in difflib.get_close_matches("efficiency", table.sheet.cells.columns):
                raise DatasetError(f"{path}: unknown column '{name}'. Did you mean 'efficiency'?")
        table.drop(table.totals)
        self.names = list(table.text("building"))
        self.notes = table.sheet.unused(table.found.values())

    def attributes(self, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each building's battery. A building with no row, capacity or power is left out."""
        table = self._table
        lines = _lines_by_building(table, names)
        capacity, power = _sizes(table, "capacity_kwh"), _sizes(table, "power_kw")
        efficiency = _efficiencies(table)
        batteries = {
            name: plain_battery(capacity[line], power[line], efficiency[line])
            for name, line in lines.items()
            if capacity[line] and power[line]
        }
        if not batteries:
            raise DatasetError(
                f"{table.sheet.path}: no building has a battery. Give one a capacity and a power."
            )
        return batteries


def normalised_name(name: str) -> str:
    """A name for comparing, with case, spacing, Unicode form and file ending removed."""
    plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".csv").removesuffix(".xml")
    return " ".join(plain.replace("_", " ").split())


def _lines_by_building(table: TypedTable, names: Sequence[str]) -> dict[str, int]:
    sheet, known, lines = table.sheet, {normalised_name(name): name for name in names}, {}
    for line, written in table.text("building").items():
        name = known.get(normalised_name(written))
        if name is None:
            raise sheet.error(line, f"no meter is named {written!r:.40}. {suggest(written, names)}")
        if name in lines:
            raise sheet.error(line, f"'{name}' has a second battery. Add the two up in one row.")
        lines[name] = line
    return lines


def _sizes(table: TypedTable, key: str) -> pd.Series:
    """The capacities in kWh, or the powers in kW."""
    sizes = table.numbers(key)
    for line, name in table.units(key).items():
        unit = unit_in(name)
        if sizes[line] < 0:
            raise table.sheet.error(
                line, "capacity and power can't be negative. Use 0 for no battery."
            )
        if unit is None and sizes[line] > LARGEST_WITH_NO_UNIT:
            raise table.sheet.error(
                line, f"{sizes[line]:g} under '{name}' has no unit. Put it in the heading: {key}."
            )
        sizes[line] *= unit.kilo if unit else 1
    return sizes


def _efficiencies(table: TypedTable) -> pd.Series:
    sheet = table.sheet
    if "efficiency" not in table.found:
        return pd.Series(USUAL_EFFICIENCY, index=sheet.cells.index)
    given = table.numbers("efficiency", allow_empty=True).fillna(USUAL_EFFICIENCY)
    shares = given.where(given <= 1, given / 100)
    for line in shares.index[~shares.between(0.1, 1)]:
        raise sheet.error(line, f"{given[line]:g} is not an efficiency. Write it like 0.9 or 90%.")
    return shares
