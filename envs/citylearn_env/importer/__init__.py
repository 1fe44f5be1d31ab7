"""Build a dataset from a user's meter files and a table of batteries.

A file goes through `layout` (where its table is), `channels` (its quantities), `roles` (which is
which), `timeline` and `series` (kW over time), `assembly` (the same steps), `balance` (load and PV)
and `writing`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from citylearn_env.errors import DatasetError
from citylearn_env.importer.assembly import read_meters
from citylearn_env.importer.batteries import BatteryTable
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.summary import figures_of, lines_of
from citylearn_env.importer.writing import OWN_FILE, write_dataset

__all__ = ["ImportOptions", "import_files", "import_meters"]


def import_meters(
    meters: Sequence[Path],
    batteries: Path,
    folder: Path,
    *,
    prices: Path | None = None,
    weather: Path | None = None,
    carbon: Path | None = None,
    timezone: str | None = None,
    stamped_at_end: bool = False,
    columns: Sequence[str] = (),
    cumulative: bool = False,
    fill_gaps: float = 0.0,
    step_minutes: int | None = None,
    where: Sequence[str] = (),
    force: bool = False,
) -> list[str]:
    """Write a dataset with a building for each meter file, named after it.

    The options are those of `rlp city import`. Returns lines for the user, which say what was
    understood and what was left out.
    """
    options = ImportOptions(
        timezone, stamped_at_end, columns, cumulative, fill_gaps, step_minutes, where
    )
    shared = {"prices": prices, "weather": weather, "carbon": carbon}
    return import_files(meters, batteries, folder, options, force, **shared)[0]


def import_files(
    meters: Sequence[Path],
    batteries: Path,
    folder: Path,
    options: ImportOptions,
    force: bool = False,
    **shared: Any,
) -> tuple[list[str], dict[str, Any]]:
    """Write a dataset. Returns what was understood, as lines and as figures for JSON."""
    _require_free_destination(folder, [*meters, batteries, *filter(None, shared.values())], force)
    table = BatteryTable(batteries)
    metered = read_meters(meters, options, table.names, **shared)
    attributes = table.attributes([*metered.tables])
    write_dataset(folder.resolve(), metered.tables, attributes, metered.step, metered.metering)
    figures = figures_of(metered, attributes)
    figures["notes"] += table.notes
    return lines_of(figures), figures


def _require_free_destination(folder: Path, inputs: Sequence[Path], force: bool) -> None:
    for each in map(Path.resolve, inputs):
        is_in_the_way = each.parent == folder.resolve() and OWN_FILE.fullmatch(each.name)
        if is_in_the_way or each == folder.resolve():
            raise DatasetError(f"{each}: the dataset would replace it. Choose another folder.")
    if not force and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DatasetError(f"{folder} already exists. Give another name, or --force to replace it.")
