"""A CityLearn dataset, read and checked."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.data import columns
from citylearn_env.data.download import DATASET_NAMES, SIZING_FILES, unpacked
from citylearn_env.data.schema import BuildingSchema, Schema, active, read_schema, texts
from citylearn_env.data.spreadsheet import Sheet, read_bytes, read_sheet
from citylearn_env.errors import DatasetError
from rlp_common.errors import suggest

FILE_ENDINGS = (".csv", ".epw", ".parquet", ".pt", ".pth")


@dataclass(frozen=True, eq=False)
class Building:
    name: str
    schema: BuildingSchema
    series: pd.DataFrame  # the columns of its files, a row per time step

    @property
    def has_comfort(self) -> bool:
        return all(column in self.series for column in columns.COMFORT)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Buildings and their time series. It holds all its data, so it can be sent to other nodes.

    `digest` changes when any of the files does.
    """

    name: str
    digest: str
    folder: Path
    schema: Schema = field(repr=False)
    buildings: tuple[Building, ...] = field(repr=False)
    files: dict[str, bytes] = field(repr=False)  # other files that citylearn reads, such as models
    notes: tuple[str, ...] = ()  # about parts of the schema that are not simulated
    times: pd.DatetimeIndex | None = field(default=None, repr=False)  # if the schema has none

    @property
    def steps(self) -> int:
        """As in citylearn, the last row is observed but not simulated."""
        return len(self.buildings[0].series) - 1

    @property
    def step_hours(self) -> float:
        return self.schema.seconds_per_time_step / 3600

    @property
    def has_comfort(self) -> bool:
        return any(building.has_comfort for building in self.buildings)

    @property
    def has_cars(self) -> bool:
        return any("chargers" in building.schema.other_keys for building in self.buildings)

    @property
    def has_prices(self) -> bool:
        return any(building.series[columns.PRICE].any() for building in self.buildings)

    @property
    def has_carbon(self) -> bool:
        return any(building.series[columns.CARBON].any() for building in self.buildings)

    @property
    def net_load_only(self) -> np.ndarray:
        """A flag for each building whose meter gave neither its load nor its PV."""
        return np.isin([each.name for each in self.buildings], self.schema.metering.net_load_only)

    @property
    def measured_conditions(self) -> tuple[str, ...]:
        """The weather and carbon observations that are delayed when meter readings are."""
        return (*columns.WEATHER, columns.CARBON) if self.schema.is_imported else ()

    def steps_in(self, hours: int) -> int:
        return round(hours / self.step_hours)

    def local_times(self) -> pd.DatetimeIndex | None:
        """When each row starts. None for CityLearn's own datasets, which have no dates."""
        if self.schema.first_hour is None:
            return self.times
        series = self.buildings[0].series
        hours = (series.index + self.schema.simulation_start_time_step) * self.step_hours
        hours += series.get(columns.DAYLIGHT_SAVING, 0)
        return pd.DatetimeIndex(self.schema.first_hour + pd.to_timedelta(hours, unit="h"))

    def minutes_of_day(self) -> np.ndarray:
        """When each row starts, in minutes after midnight."""
        series = self.buildings[0].series
        hour, minutes = series["hour"], series.get(columns.MINUTES, 0)
        if columns.MINUTES not in series and self.step_hours < 1:
            steps_into_hour = hour.groupby(hour.diff().ne(0).cumsum()).cumcount()
            minutes = steps_into_hour * 60 * self.step_hours % 60
        return (60 * ((hour - 1) % 24) + minutes).to_numpy(int) % (24 * 60)

    def require_buildings(self, names: Iterable[str], setting: str) -> None:
        known = [building.name for building in self.buildings]
        for name in (name for name in names if name not in known):
            raise DatasetError(f"{setting}: {self.name} has no '{name}'. {suggest(name, known)}")

    def with_buildings(self, names: Sequence[str]) -> "Dataset":
        return replace(self, buildings=tuple(each for each in self.buildings if each.name in names))

    def with_price_forecasts(self, forecast: Callable[[int], np.ndarray]) -> "Dataset":
        """A copy with other prices. `forecast(steps ahead)` gives them as [rows, buildings]."""
        leads = (0, *map(self.steps_in, columns.FORECAST_HOURS.values()))
        names = columns.REQUIRED["pricing"]
        prices = np.stack([forecast(lead)[: self.steps + 1] for lead in leads])
        priced = (
            replace(each, series=each.series.assign(**dict(zip(names, own, strict=True))))
            for each, own in zip(self.buildings, prices.transpose(2, 0, 1), strict=True)
        )
        return replace(self, buildings=tuple(priced))


def load_dataset(name_or_folder: str | Path) -> Dataset:
    """Read a folder that holds `schema.json`, or a public dataset, fetched on first use."""
    path = _schema_path(name_or_folder)
    schema, notes = read_schema(path)
    folder = path.parent / (schema.root_directory or "")
    if schema.simulation_end_time_step <= schema.simulation_start_time_step:
        raise DatasetError(f"{path}: simulation_end_time_step must come after the start.")

    @cache  # buildings share their weather and prices
    def table(kind: str, file: str) -> pd.DataFrame:
        return _read_table(folder / file, kind, schema)

    buildings = []
    for name, entry in schema.buildings.items():
        if entry.include:
            named = {kind: getattr(entry, kind) for kind in columns.FILES}
            series = pd.concat([table(kind, file) for kind, file in named.items() if file], axis=1)
            absent = (*columns.REQUIRED["pricing"], columns.EXPORT_PRICE, columns.CARBON)
            series = series.assign(**{column: 0.0 for column in absent if column not in series})
            buildings.append(Building(name, entry, series))
            _require_used_columns(buildings[-1], schema, folder)
    if not buildings:
        raise DatasetError(f"{path}: no building is included. Include at least one.")
    files = _other_files(schema, folder)
    tables = {getattr(each.schema, kind) for each in buildings for kind in columns.FILES} - {None}
    digest = _digest(map(read_bytes, [path, *(folder / name for name in sorted(tables))]), files)
    files |= _sizing_files(buildings)
    return Dataset(path.parent.name, digest, folder, schema, tuple(buildings), files, notes)


def load_schema(name_or_folder: str | Path) -> Schema:
    """A dataset's schema alone, which is much quicker to read than its data."""
    return read_schema(_schema_path(name_or_folder))[0]


def _schema_path(name_or_folder: str | Path) -> Path:
    path = Path(name_or_folder).expanduser()
    if path.exists():
        return path.resolve() / "schema.json" if path.is_dir() else path.resolve()
    name = str(name_or_folder)
    if name not in DATASET_NAMES:
        raise DatasetError(
            f"'{name}' is neither a folder nor a public dataset. {suggest(name, DATASET_NAMES)}"
        )
    return unpacked(f"datasets/{name}") / "schema.json"


def _read_table(path: Path, kind: str, schema: Schema) -> pd.DataFrame:
    required, optional = columns.FILES[kind], columns.OPTIONAL.get(kind, ())
    sheet = read_sheet(
        path, lambda name: columns.todays_name(name) in required, ", ".join(required)
    )
    first, last = schema.simulation_start_time_step, schema.simulation_end_time_step
    rows_in_file = len(sheet.cells)
    sheet = replace(
        sheet, cells=sheet.cells.iloc[first : last + 1].rename(columns=columns.todays_name)
    )
    filled = [name for name in optional if name in sheet and sheet.text(name).any()]
    table = pd.DataFrame({name: sheet.numbers(name) for name in (*required, *filled)})
    for name, (lowest, highest) in columns.CALENDAR.items():
        for line in table.index[~table[name].between(lowest, highest)] if name in table else ():
            raise sheet.error(line, f"'{name}' must be from {lowest} to {highest}.")
    if "hour" in table and schema.seconds_per_time_step == 3600:
        _require_every_hour(sheet, table)
    elif columns.MINUTES in table and "seconds" not in table and schema.seconds_per_time_step >= 60:
        _require_even_minutes(sheet, table)
    if rows_in_file <= last:
        raise DatasetError(
            f"{path}: is short, with {rows_in_file} rows where the schema needs {last + 1}. "
            "Add the rest, or lower simulation_end_time_step."
        )
    if columns.COOLING_SET_POINT in table and columns.HEATING_SET_POINT not in table:
        table[columns.HEATING_SET_POINT] = table[columns.COOLING_SET_POINT]  # older files had one
    return table.reset_index(drop=True)


def _require_every_hour(sheet: Sheet, table: pd.DataFrame) -> None:
    hour = table["hour"]
    jump = hour.diff().fillna(1) - 1
    clock_change = table.get(columns.DAYLIGHT_SAVING, 0 * hour).diff()
    for line in table.index[(jump % 24 != 0) & ((jump - clock_change) % 24 != 0)]:
        raise sheet.error(
            line,
            f"there is a gap: hour {hour[line]:g} follows hour {hour.shift()[line]:g}. "
            "Give one row for every hour, in order.",
        )


def _require_even_minutes(sheet: Sheet, table: pd.DataFrame) -> None:
    clock_change = table.get(columns.DAYLIGHT_SAVING, 0 * table["hour"]).diff()
    waits = (60 * table["hour"] + table[columns.MINUTES]).diff().iloc[1:] % (24 * 60)
    usual = waits.median()
    for line in waits.index[
        (waits != usual) & ((waits - 60 * clock_change.iloc[1:] - usual) % 1440 != 0)
    ]:
        raise sheet.error(
            line, f"there is a gap. Give one row for every {usual:g} minutes, in order."
        )


def _require_used_columns(building: Building, schema: Schema, folder: Path) -> None:
    """Refuse missing columns that the schema uses. citylearn would fill in zeros or NaN."""
    observed = set(active(schema.observations)) - set(building.schema.inactive_observations or ())
    needed = observed & {columns.TEMPERATURE, columns.DAYLIGHT_SAVING}
    if building.schema.dynamics:
        needed |= set(columns.COMFORT)
    for column in sorted(needed - set(building.series)):
        raise DatasetError(
            f"{folder / building.schema.energy_simulation}: the column '{column}' is missing or "
            "empty, and the schema uses it. Fill it in."
        )


def _other_files(schema: Schema, folder: Path) -> dict[str, bytes]:
    content = schema.model_dump(exclude={"buildings"})
    entries = [
        entry.model_dump(exclude=set(columns.FILES))
        for entry in schema.buildings.values()
        if entry.include
    ]
    names = {text for _, text in texts([content, entries]) if text.lower().endswith(FILE_ENDINGS)}
    return {name: read_bytes(folder / name) for name in sorted(names)}


def _sizing_files(buildings: list[Building]) -> dict[str, bytes]:
    """The catalogues from which citylearn picks a device whose size is left open."""
    return {
        name: (unpacked("misc") / name).read_bytes()
        for key, name in SIZING_FILES.items()
        if any((device := getattr(each.schema, key)) and device.autosize for each in buildings)
    }


def _digest(contents: Iterable[bytes], files: dict[str, bytes]) -> str:
    digests = (hashlib.sha256(content).digest() for content in chain(contents, files.values()))
    return hashlib.sha256(b"".join(digests)).hexdigest()
