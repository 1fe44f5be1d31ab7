"""Open, fetch and import datasets, turning a `DatasetError` into a `UserError`."""

from pathlib import Path

from citylearn_env import DatasetError, fetch_datasets, load_dataset
from citylearn_env.importer import ImportOptions, import_files
from citylearn_env.importer.latest import read_latest
from citylearn_env.tariff_file import read_tariff
from rl_platform.core.errors import as_user_error

explained = as_user_error(DatasetError)

open_dataset = explained(load_dataset)
fetch = explained(fetch_datasets)
import_options = explained(ImportOptions)
import_dataset = explained(import_files)
open_readings = explained(read_latest)


@explained
def tariff_overrides(path: Path | None) -> list[str]:
    """A tariff file as `key=value`, which later overrides may change."""
    return [f"tariff={read_tariff(path).model_dump_json()}"] if path else []
