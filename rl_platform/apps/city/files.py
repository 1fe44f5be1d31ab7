"""Reading meter, price and tariff files, with their faults as messages for the user."""

import json
from collections.abc import Sequence
from pathlib import Path

from citylearn_env import fetch_datasets
from citylearn_env.importer import ImportOptions, import_files
from citylearn_env.importer.latest import read_latest
from citylearn_env.tariffs.tariff_file import read_tariff
from citylearn_env.tariffs.typed_rates import require_plausible
from rl_platform.config.overrides import apply_overrides
from rl_platform.tasks.city.datasets import explained

fetch = explained(fetch_datasets)
import_options = explained(ImportOptions)
import_dataset = explained(import_files)
open_readings = explained(read_latest)


@explained
def with_tariff(path: Path | None, overrides: Sequence[str]) -> list[str]:
    """A tariff file as `key=value`, and then the user's overrides, which may change it."""
    require_plausible(apply_overrides({}, overrides).get("tariff"), "tariff")
    in_file = read_tariff(path).model_dump() if path else {}
    return [*(f"tariff.{key}={json.dumps(each)}" for key, each in in_file.items()), *overrides]
