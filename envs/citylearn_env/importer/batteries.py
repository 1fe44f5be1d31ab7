"""The table of batteries, as citylearn's attributes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from citylearn_env.errors import DatasetError
from citylearn_env.spreadsheet import Sheet, read_sheet
from rlp_common.errors import suggest

HEADINGS = {
    "building": r"building(_name|_id)?|name|meter",
    "capacity_kwh": r"(battery_)?capacity(_kwh)?",
    "power_kw": r"(battery_|nominal_|max_)?power(_kw)?",
    "efficiency": r"(round_trip_)?efficiency(_percent)?",
}
REQUIRED = ("building", "capacity_kwh", "power_kw")
USUAL_EFFICIENCY = 0.9
USUAL_WEAR = 1e-5  # as in the 2022 datasets


class BatteryTable:
    def __init__(self, path: Path) -> None:
        expected = "building, capacity_kwh, power_kw, and maybe efficiency"
        self._sheet = sheet = read_sheet(
            path, re.compile("|".join(HEADINGS.values())).fullmatch, expected
        )
        self._found = found = sheet.find(HEADINGS)
        for key in REQUIRED:
            if key not in found:
                raise DatasetError(f"{path}: the column '{key}' is missing. Expected {expected}.")
        self.names = list(sheet.text(found["building"]))
        self.notes = sheet.unused(found.values())

    def attributes(self, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        """By building. One that is left out, or has no capacity or power, has no battery."""
        sheet, found = self._sheet, self._found
        lines = _lines_by_building(sheet, found["building"], names)
        capacity, power = (sheet.numbers(found[key]) for key in ("capacity_kwh", "power_kw"))
        for line in capacity.index[(capacity < 0) | (power < 0)]:
            raise sheet.error(line, "capacity and power can't be negative. Use 0 for no battery.")
        efficiency = _efficiencies(sheet, found.get("efficiency"))
        batteries = {
            name: plain_battery(capacity[line], power[line], efficiency[line])
            for name, line in lines.items()
            if capacity[line] and power[line]
        }
        if not batteries:
            raise DatasetError(
                f"{sheet.path}: no building has a battery. Give one a capacity and a power."
            )
        return batteries


def loosely(name: str) -> str:
    """A name without the differences that a file system or a typist may bring in."""
    plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".csv")
    return " ".join(plain.replace("_", " ").split())


def _lines_by_building(sheet: Sheet, heading: str, names: Sequence[str]) -> dict[str, int]:
    known, lines = {loosely(name): name for name in names}, {}
    for line, written in sheet.text(heading).items():
        name = known.get(loosely(written))
        if name is None:
            raise sheet.error(line, f"no meter is named {written!r:.40}. {suggest(written, names)}")
        if name in lines:
            raise sheet.error(line, f"'{name}' has a second battery. Add the two up in one row.")
        lines[name] = line
    return lines


def _efficiencies(sheet: Sheet, heading: str | None) -> pd.Series:
    if heading is None:
        return pd.Series(USUAL_EFFICIENCY, index=sheet.cells.index)
    bare = replace(sheet, cells=sheet.text(heading).str.rstrip("% \xa0").to_frame())
    given = bare.numbers(heading, allow_empty=True).fillna(USUAL_EFFICIENCY)
    shares = given.where(given <= 1, given / 100)
    for line in shares.index[~shares.between(0.1, 1)]:
        raise sheet.error(line, f"{given[line]:g} is not an efficiency. Write it like 0.9 or 90%.")
    return shares


def plain_battery(
    capacity: float, power: float, efficiency: float = USUAL_EFFICIENCY
) -> dict[str, Any]:
    """With flat curves, since citylearn would draw whatever is left out at random."""
    return {
        "capacity": capacity,
        "nominal_power": power,
        "efficiency": efficiency,
        "loss_coefficient": 0.0,
        "capacity_loss_coefficient": USUAL_WEAR,
        "power_efficiency_curve": [[0, efficiency], [1, efficiency]],
        "capacity_power_curve": [[0, 1], [1, 1]],
    }
