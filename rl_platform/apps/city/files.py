"""Reading meter, price and tariff files, with their faults as messages for the user."""

from pathlib import Path

from citylearn_env import fetch_datasets
from citylearn_env.importer import ImportOptions, import_files
from citylearn_env.importer.latest import read_latest
from citylearn_env.tariffs.tariff_file import read_tariff
from rl_platform.tasks.city.datasets import explained

fetch = explained(fetch_datasets)
import_options = explained(ImportOptions)
import_dataset = explained(import_files)
open_readings = explained(read_latest)


@explained
def tariff_overrides(path: Path | None) -> list[str]:
    """A tariff file as `key=value`, which later overrides may change."""
    return [f"tariff={read_tariff(path).model_dump_json()}"] if path else []
