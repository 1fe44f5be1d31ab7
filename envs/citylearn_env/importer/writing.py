"""Write buildings' tables as a dataset that citylearn itself can read too."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from citylearn_env.data import columns
from citylearn_env.data.known_ahead import forecasts
from citylearn_env.data.schema import Metering
from citylearn_env.errors import DatasetError

# Format 1 had hourly steps only, and no export prices. Formats 1 and 2 did not record how the
# meters were read, and their forecasts were what later happened.
FORMAT = 3
OWN_FILE = re.compile(
    r"schema\.json|(weather|carbon_intensity|(building|(export_)?pricing)_\d+)\.csv"
)
HOUR = pd.Timedelta(hours=1)
COLUMNS = {
    "price": columns.PRICE,
    "export_price": columns.EXPORT_PRICE,
    "carbon": columns.CARBON,
    **dict(zip(("temperature", "humidity", "diffuse", "direct"), columns.WEATHER, strict=True)),
}

Tables = Mapping[str, pd.DataFrame]  # as in `Metered`
Batteries = Mapping[str, dict[str, Any]]


def write_dataset(
    folder: Path, buildings: Tables, batteries: Batteries, step: pd.Timedelta, metering: Metering
) -> None:
    """Write the dataset, replacing one that is there. Other files in the folder are kept.

    The folder is not touched until every file has been written beside it. The tables share their
    steps, weather and carbon intensity.
    """
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "dataset")
            draft.mkdir()
            _write_files(draft, buildings, batteries, step, metering)
            _move_in(draft, folder)
    except OSError as error:
        raise DatasetError(f"{folder}: can't be written ({error.strerror}).") from error


def _move_in(draft: Path, folder: Path) -> None:
    if not folder.is_dir():
        folder.unlink(missing_ok=True)
        draft.rename(folder)
        return
    # Delete the old schema first and move the new one last, so a half-written dataset won't open.
    if (folder / "schema.json").exists():
        (folder / "schema.json").unlink()
        for each in [each for each in folder.iterdir() if OWN_FILE.fullmatch(each.name)]:
            each.unlink()
    for each in sorted(draft.iterdir(), key=lambda path: path.name == "schema.json"):
        shutil.move(each, folder / each.name)


def _write_files(
    folder: Path, buildings: Tables, batteries: Batteries, step: pd.Timedelta, metering: Metering
) -> None:
    def write(name: str, table: pd.DataFrame) -> str:
        table.to_csv(folder / name, index=False, float_format="%.9g")
        return name

    tables = {
        name: _with_last_row(table.rename(columns=COLUMNS), step)
        for name, table in buildings.items()
    }
    first = next(iter(tables.values()))
    shared = {"weather": write("weather.csv", _with_forecasts(first, columns.WEATHER, step))}
    if columns.CARBON in first:
        shared["carbon_intensity"] = write("carbon_intensity.csv", first[[columns.CARBON]])

    entries = {}
    for number, (name, table) in enumerate(tables.items(), start=1):
        panel_kw = float(table["solar"].max())
        energy = _calendar(first, step) | _energy(table, panel_kw, step)
        entry: dict[str, Any] = {"include": True, **shared}
        entry["energy_simulation"] = write(f"building_{number}.csv", pd.DataFrame(energy))
        if columns.PRICE in table:
            prices = _with_forecasts(table, (columns.PRICE,), step, metering.has_real_time_prices)
            entry["pricing"] = write(f"pricing_{number}.csv", prices)
        if columns.EXPORT_PRICE in table:
            prices = table[[columns.EXPORT_PRICE]]
            entry[columns.EXPORT_FILE] = write(f"export_pricing_{number}.csv", prices)
        entry["pv"] = _device("PV", {"nominal_power": panel_kw})
        if name in batteries:
            entry[columns.BATTERY] = _device("Battery", batteries[name])
        else:
            entry["inactive_actions"] = [columns.BATTERY]
        entries[name] = entry
    schema = _schema(first, entries, step) | {"metering": metering.model_dump(mode="json")}
    (folder / "schema.json").write_text(json.dumps(schema, indent=2) + "\n")


def _with_last_row(table: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    """A dataset's last row is observed but not simulated, so add one after the last reading."""
    return pd.concat([table, table.iloc[-1:].shift(freq=step)])


def _calendar(table: pd.DataFrame, step: pd.Timedelta) -> dict[str, Any]:
    clock, offset = pd.DatetimeIndex(table.index + table["offset"]), table["offset"]
    return {
        "month": clock.month,
        "hour": clock.hour + 1,
        **({columns.MINUTES: clock.minute} if step < HOUR else {}),
        "day_type": clock.day_of_week + 1,
        columns.DAYLIGHT_SAVING: (offset - offset.min()) // HOUR,
    }


def _energy(table: pd.DataFrame, panel_kw: float, step: pd.Timedelta) -> dict[str, Any]:
    return {
        columns.TEMPERATURE: None,
        columns.LOAD: table["load"] * (step / HOUR),
        **dict.fromkeys(columns.THERMAL_DEMANDS, 0),
        columns.SOLAR: 1000 * table["solar"] / (panel_kw or 1),  # W per kW of panel
    }


def _with_forecasts(
    table: pd.DataFrame, names: tuple[str, ...], step: pd.Timedelta, is_real_time: bool = False
) -> pd.DataFrame:
    """The named columns and their forecasts. A column that wasn't given is 0."""
    given = table.reindex(columns=names, fill_value=0)
    clock = pd.DatetimeIndex(table.index + table["offset"])
    minutes = (60 * clock.hour + clock.minute).to_numpy(int)
    for name in names:
        ahead = forecasts(name, given[name].to_numpy(), minutes, 24 * HOUR // step, is_real_time)
        given = given.assign(**ahead)
    return given


def _device(kind: str, attributes: dict[str, Any]) -> dict[str, Any]:
    return {"type": f"citylearn.energy_model.{kind}", "autosize": False, "attributes": attributes}


def _schema(table: pd.DataFrame, buildings: dict[str, Any], step: pd.Timedelta) -> dict[str, Any]:
    observations = (
        *columns.CALENDAR,
        *([columns.MINUTES] if step < HOUR else []),
        *columns.with_forecasts(*(name for name in columns.WEATHER if name in table)),
        *(columns.CARBON, columns.LOAD, columns.SOLAR, columns.SOC, columns.NET),
        *columns.with_forecasts(columns.PRICE),
    )
    return {
        "import_format": FORMAT,
        "first_hour": (table.index[0] + table["offset"].min()).isoformat(),
        "random_seed": 0,
        "root_directory": None,
        "central_agent": False,
        "simulation_start_time_step": 0,
        "simulation_end_time_step": len(table) - 1,
        "seconds_per_time_step": step.seconds,
        "observations": {name: {"active": True} for name in observations},
        "actions": {columns.BATTERY: {"active": True}},
        "reward_function": {"type": "citylearn.reward_function.RewardFunction"},
        "buildings": buildings,
    }
