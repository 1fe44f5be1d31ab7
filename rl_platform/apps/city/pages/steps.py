"""Each building's actions, charge and bill at every step, as a spreadsheet."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env import Rollout
from citylearn_env.data import columns
from citylearn_env.engines.grid_following import NO_SET_POINT
from rl_platform.core.errors import UserError
from rl_platform.core.files import refuse_overwrite, starts_with
from rl_platform.reports.tables import spreadsheet_text

FLOWS = {
    "battery_kwh": "battery",
    "state_of_charge": "soc",
    "solar_kwh": "solar",
    "net_kwh": "net",
    "price": "price",
    "bill": "bill",
    "no_battery_bill": "idle_bill",
}
# The header of a table that `--hourly` or `schedule --out` wrote.
is_steps_table = starts_with(r"step,(time,)?(month,hour,)?building,(action_|battery_kw)")


def check_destination(path: Path, option: str, force: bool = False) -> None:
    """Check the path before the simulation, which may take minutes."""
    if path.suffix.lower() != ".csv":
        raise UserError(f"{option}: this is a CSV file. Give '{path}' the ending .csv.")
    if not path.parent.is_dir():
        raise UserError(f"{option}: there is no folder '{path.parent}'. Create it first.")
    refuse_overwrite(path, force, is_steps_table)


def write_hourly(rollout: Rollout, path: Path) -> None:
    write_table(_table(rollout), path, "--hourly")


def write_table(table: pd.DataFrame, path: Path, option: str, decimals: int = 6) -> None:
    """Write the table atomically."""
    table = table.assign(building=table["building"].map(spreadsheet_text))
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            # The byte-order mark tells Excel that names are in UTF-8.
            table.to_csv(draft, index=False, float_format=f"%.{decimals}f", encoding="utf-8-sig")
            draft.replace(path)
    except OSError as error:
        raise UserError(f"{option}: can't write {path} ({error.strerror}).") from error


def _table(rollout: Rollout) -> pd.DataFrame:
    districts, flows = rollout.districts, rollout.flows.ravel()
    rows = np.repeat(rollout.rows, len(districts.building_names))
    times = districts.dataset.local_times()
    table = pd.DataFrame(
        {
            "step": rows,
            **({} if times is None else {"time": times[rows]}),
            "month": flows["month"],
            "hour": flows["hour"],
            "building": np.resize(districts.building_names, len(rows)),
            **{
                f"action_{name}": rollout.actions[..., index].ravel()
                for index, name in enumerate(districts.action_names)
            },
            **{heading: flows[name] for heading, name in FLOWS.items()},
            "export_price": districts.rates.sell[rollout.rows].ravel(),
            "net_kw": flows["net"] / districts.dataset.step_hours,
            **{heading: values.ravel() for heading, values in rollout.accounts.items()},
        }
    )
    if districts.settings.follows_grid:  # with no set point, the cell is empty
        table = table.rename(columns={f"action_{columns.BATTERY}": "action_set_point_kw"})
        table["action_set_point_kw"] = table["action_set_point_kw"].replace(NO_SET_POINT, np.nan)
    is_unknown = np.resize(districts.dataset.net_load_only, len(table))
    table["solar_kwh"] = table["solar_kwh"].mask(is_unknown)
    return table.drop(columns="solar_kwh") if is_unknown.all() else table
