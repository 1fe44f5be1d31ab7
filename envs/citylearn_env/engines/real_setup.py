"""Hand a dataset to the citylearn package, which reads only files, in today's spelling."""

import io
import json
import math
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
import torch
from citylearn import power_outage
from citylearn.citylearn import CityLearnEnv

from citylearn_env.data import columns
from citylearn_env.data.dataset import Building, Dataset
from citylearn_env.data.download import SIZING_FILES
from citylearn_env.data.schema import active
from citylearn_env.errors import DatasetError

OUTAGE_MODELS = {
    f"citylearn.power_outage.{model.__name__}": model
    for model in (power_outage.PowerOutage, power_outage.ReliabilityMetricsPowerOutage)
}
# Keys that our settings replace, or with which a schema could make citylearn write files.
SCHEMA_OVERRIDES = {
    "central_agent": False,
    "interface": "flat",
    "episode_time_steps": None,
    "rolling_episode_split": False,
    "random_episode_split": False,
    "reward_function": {"type": "citylearn.reward_function.RewardFunction"},
    "agent": None,
    "render": False,
    "render_mode": "none",
    "export_kpis_on_episode_end": False,
}


class Workspace:
    """A temporary copy of a dataset. citylearn reads it again at every reset, so keep it."""

    def __init__(self, dataset: Dataset, actions: list[str]) -> None:
        self._dataset, self._actions = dataset, actions
        self._scratch = tempfile.TemporaryDirectory(prefix="citylearn_env_")
        self._folder = Path(self._scratch.name)
        self._tables: dict[tuple[str, str | None], str] = {}

    def open(self, count: int) -> list[CityLearnEnv]:
        os.environ["CITYLEARN_LOCAL_MISC_PATH"] = str(self._folder)
        for name in self._dataset.files:
            if name.lower().endswith((".pt", ".pth")):
                _require_plain_weights(self._dataset, name)
        try:
            with redirect_stdout(sys.stderr):
                schema = str(self._write_schema())
                return [CityLearnEnv(schema, offline=True) for _ in range(count)]
        except Exception as error:  # a bad schema can make citylearn raise anything
            remedy = _remedy(error, self._dataset)
            cause = shorten(f"{type(error).__name__}: {error}", 200)
            raise DatasetError(
                f"{self._dataset.name}: citylearn can't load it ({cause}). To go on, {remedy}."
            ) from error

    def _write_schema(self) -> Path:
        dataset = self._dataset
        schema = _renamed(
            dataset.schema.model_dump(mode="json", exclude_unset=True), self._write_files()
        )
        schema["buildings"] = {
            building.name: self._write_building(building, schema["buildings"][building.name])
            for building in dataset.buildings
        }
        schema["actions"] = {name: {"active": name in self._actions} for name in schema["actions"]}
        schema |= SCHEMA_OVERRIDES | {
            "root_directory": str(self._folder),
            "random_seed": dataset.schema.random_seed or 0,
            "seconds_per_time_step": dataset.schema.seconds_per_time_step,
        }
        path = self._folder / "schema.json"
        path.write_text(json.dumps(schema))
        return path

    def _write_files(self) -> dict[str, str]:
        """Copy files and return their new names. A schema's names could lead out of the folder."""
        names = {}
        for number, (name, content) in enumerate(self._dataset.files.items()):
            names[name] = name if name in SIZING_FILES.values() else f"{number}{Path(name).suffix}"
            (self._folder / names[name]).write_bytes(content)
        return names

    def _write_building(self, building: Building, entry: dict[str, Any]) -> dict[str, Any]:
        series, outages = building.series, entry.setdefault("power_outage", {})
        if outages.get("simulate_power_outage") and outages.pop("stochastic_power_outage", None):
            series = series.assign(power_outage=self._draw_outages(outages))
        series = series.assign(**{columns.TEMPERATURE: series.get(columns.TEMPERATURE, math.nan)})
        entry.pop(columns.EXPORT_FILE, None)
        for kind in columns.REQUIRED:
            entry[kind] = self._write_table(series, kind, building)
        return entry

    def _draw_outages(self, outages: dict[str, Any]) -> np.ndarray:
        """Draw outages once for all rows. citylearn would give every window the same ones."""
        model, rows = outages["stochastic_power_outage_model"], self._dataset.steps + 1
        day = self._dataset.steps_in(24)
        source = OUTAGE_MODELS[model["type"]](**model.get("attributes", {}))
        steps = math.ceil(rows / day) * day  # it fails on part of a day
        seconds = self._dataset.schema.seconds_per_time_step
        return source.get_signals(steps, seconds_per_time_step=seconds)[:rows]

    def _write_table(self, series: pd.DataFrame, kind: str, building: Building) -> str:
        own = kind == "energy_simulation"
        key = (kind, building.name if own else getattr(building.schema, kind))
        if key not in self._tables:
            self._tables[key] = f"{kind}_{len(self._tables)}.csv"
            known = (*columns.REQUIRED[kind], *columns.OPTIONAL.get(kind, ()))
            # The skipped rows come back as filler, to stay in line with the dataset's other files.
            rows = range(-self._dataset.schema.simulation_start_time_step, len(series))
            table = series.filter(known).reindex(rows, method="bfill")
            table.to_csv(self._folder / self._tables[key], index=False)
        return self._tables[key]


def _remedy(error: Exception, dataset: Dataset) -> str:
    if "PySAM" in str(error):
        return "pip install nrel-pysam"
    unknown = str(error).removeprefix("Unknown action: ").strip("'")  # or a KeyError's key
    if unknown == "charger_simulation":
        return "use the dataset's version for CityLearn 2.4 or later, with a file for each charger"
    for section in ("observations", "actions"):
        if unknown in active(getattr(dataset.schema, section)):
            return f"remove '{unknown}' from the {section} in its schema.json"
    return "check its schema.json"


def _require_plain_weights(dataset: Dataset, name: str) -> None:
    """Refuse a model file that holds more than weights: it is a pickle, and could run code."""
    try:
        torch.load(io.BytesIO(dataset.files[name]), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can raise anything
        raise DatasetError(
            f"{dataset.folder / name}: is damaged, or holds more than plain weights. "
            "Save the model's state_dict alone."
        ) from error


def _renamed(content: Any, names: Mapping[str, str]) -> Any:
    if isinstance(content, dict):
        return {key: _renamed(value, names) for key, value in content.items()}
    if isinstance(content, list):
        return [_renamed(value, names) for value in content]
    return names.get(content, content)
