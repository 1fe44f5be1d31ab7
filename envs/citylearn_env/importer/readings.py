"""Timestamped files as hourly tables: meters, prices, carbon intensity and weather."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from citylearn_env import columns
from citylearn_env.errors import DatasetError
from citylearn_env.importer.timeline import HOUR, Timeline, timeline
from citylearn_env.importer.timestamps import read_times
from citylearn_env.spreadsheet import Sheet, read_sheet

# What each column may be called, once its heading is in lower case with underscores.
TIME = {
    "date": r"(start_|local_)?(date|day)",
    "time": r"((interval_|period_)?start(_time|_date_?time)?|(local_)?(date_?)?time(_?stamp)?)"
    r"(_local|_utc)?",
}
_UNIT = r"(_(?P<unit>k?wh?))?"
METER = {
    "load": rf"(electricity_|energy_)?(load|consumption|usage|demand){_UNIT}",
    "solar": rf"((solar|pv)(_generation|_production)?|generation|production){_UNIT}",
    "import": rf"(grid_)?import{_UNIT}",
    "export": rf"(grid_)?export{_UNIT}",
}
PRICE = {columns.PRICE: r"(electricity_|import_)?pric(e|ing)(_.+)?"}
CARBON = {columns.CARBON: r"(carbon|co2)(_.+)?"}
WEATHER = dict(
    zip(
        columns.WEATHER,
        (
            r"(outdoor_|air_)?(dry_bulb_)?temp(erature)?(_c)?",
            r"(outdoor_)?(relative_)?humidity",
            r"(diffuse(_solar)?(_irradiance)?|dhi)(_w_(per_)?m2)?",
            r"(direct(_solar)?(_irradiance)?|dni)(_w_(per_)?m2)?",
        ),
        strict=True,
    )
)
DIRTIEST_KG_PER_KWH = 5


@dataclass(frozen=True)
class Hourly:
    path: Path
    table: pd.DataFrame  # as from `Timeline.hourly_means`
    zoned: bool


@dataclass
class Reader:
    """Reads files whose clocks follow the same rules, and notes what it passes over."""

    zone: ZoneInfo | None
    stamped_at_end: bool
    notes: list[str] = field(default_factory=list)

    def meter(self, path: Path) -> Hourly:
        """`load` and `solar` in kWh, and the price if the file has one."""
        sheet, found = self._open(path, METER | PRICE, "timestamp, load_kwh, and maybe solar_kwh")
        if not found.keys() & {"load", "import"}:
            raise DatasetError(f"{path}: the column 'load_kwh' is missing. Add it, or rename one.")
        line = _timeline(sheet, found, self.zone, self.stamped_at_end)
        kw = {key: _kilowatts(sheet, found[key], key, line.step) for key in METER if key in found}
        solar = kw.get("solar", kw.get("export", 0.0))
        load = kw["load"] if "load" in kw else kw["import"] - kw.get("export", 0.0) + solar
        if "load" in kw and "export" in kw and "solar" not in kw:
            self.notes.append(f"{path.name}: took '{found['export']}' as the PV's surplus.")
        table = pd.DataFrame({"load": load, "solar": solar})
        # An inverter draws a little at night, and meters out of step can leave a load below 0.
        table = table.clip(lower=0) - table[["solar", "load"]].clip(upper=0).to_numpy()
        if columns.PRICE in found:
            table[columns.PRICE] = _prices(sheet, found[columns.PRICE])
        return Hourly(path, line.hourly_means(table), line.zoned)

    def prices(self, path: Path) -> Hourly:
        sheet, found = self._open(path, PRICE, "timestamp and price")
        return self._hourly(sheet, found, {columns.PRICE: _prices(sheet, found[columns.PRICE])})

    def carbon(self, path: Path) -> Hourly:
        sheet, found = self._open(path, CARBON, "timestamp and carbon_kg_per_kwh")
        heading = found[columns.CARBON]
        in_grams = re.search(r"_g(co2e?q?)?(_|$)|_kg.*mwh", heading)
        kg = sheet.numbers(heading) / (1000 if in_grams else 1)
        for line in kg.index[~kg.between(0, DIRTIEST_KG_PER_KWH)]:
            raise sheet.error(
                line,
                f"{kg[line]:g} kg of CO₂ per kWh can't be right. "
                "If it is in grams, name the column carbon_g_per_kwh.",
            )
        return self._hourly(sheet, found, {columns.CARBON: kg})

    def weather(self, path: Path) -> Hourly:
        expected = "timestamp, and any of temperature_c, humidity, direct and diffuse"
        sheet, found = self._open(path, WEATHER, expected)
        values = {key: sheet.numbers(found[key]) for key in WEATHER if key in found}
        return self._hourly(sheet, found, values)

    def _open(self, path: Path, wanted: Mapping[str, str], expected: str) -> tuple[Sheet, dict]:
        patterns = {**TIME, **wanted}
        sheet = read_sheet(
            path, lambda name: any(re.fullmatch(each, name) for each in patterns.values()), expected
        )
        found = sheet.find(patterns)
        if not (found.keys() & TIME.keys() and found.keys() & wanted.keys()):
            raise DatasetError(
                f"{path}: a column is missing. Expected {expected}; "
                f"found {', '.join(sheet.cells.columns):.200}."
            )
        self.notes += sheet.unused(found.values())
        return sheet, found

    def _hourly(self, sheet: Sheet, found: dict[str, str], values: dict[str, pd.Series]) -> Hourly:
        line = _timeline(sheet, found, self.zone, stamped_at_end=False)
        return Hourly(sheet.path, line.hourly_means(pd.DataFrame(values)), line.zoned)


def _timeline(
    sheet: Sheet, found: dict[str, str], zone: ZoneInfo | None, stamped_at_end: bool
) -> Timeline:
    text, *more = (sheet.text(found[key]) for key in TIME if key in found)
    if more:  # the second column is a time of day, or else a whole timestamp
        text = more[0].where(~more[0].str.match(r"\d\d?:"), text + " " + more[0])
    times = read_times(sheet, text)
    if times.offset is None and found.get("time", "").endswith("_utc"):
        times = times._replace(offset=times.clock - times.clock)
    return timeline(sheet, times, zone, stamped_at_end)


def _kilowatts(sheet: Sheet, heading: str, key: str, step: pd.Timedelta) -> pd.Series:
    values, match = sheet.numbers(heading), re.fullmatch(METER[key], heading)
    unit = match and match["unit"]
    if not unit and step != HOUR:
        raise DatasetError(
            f"{sheet.path}: '{heading}' could be energy or power. "
            f"Name the column {heading}_kwh or {heading}_kw."
        )
    if (key != "solar" or values.sum() < 0) and values.min() < 0:
        raise sheet.error(
            values.idxmin(),
            f"'{heading}' is {values.min():g}. Give load, solar, import and export as positive "
            "numbers, each in a column of its own.",
        )
    in_time_order = values.is_monotonic_increasing or values.is_monotonic_decreasing
    if in_time_order and values.nunique() > 24:
        raise DatasetError(
            f"{sheet.path}: '{heading}' looks like a running total. Give each interval's amount."
        )
    unit = unit or "kwh"
    return values / (1 if unit.startswith("k") else 1000) * (HOUR / step if "h" in unit else 1)


def _prices(sheet: Sheet, heading: str) -> pd.Series:
    return sheet.numbers(heading) / (1000 if "mwh" in heading else 1)
