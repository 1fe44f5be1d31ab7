"""Pick the engine: the fast one, unless the dataset has a feature or key that it doesn't know."""

import logging
from collections.abc import Iterator
from importlib.util import find_spec

from citylearn_env.data import columns
from citylearn_env.data.battery import battery_attributes
from citylearn_env.data.curves import MAX_KNOTS
from citylearn_env.data.dataset import Building, Dataset
from citylearn_env.data.schema import UNUSED_SECTIONS, active
from citylearn_env.engine import Engine
from citylearn_env.engines.fast import FastEngine, panel_attributes
from citylearn_env.errors import DatasetError
from citylearn_env.settings import DistrictSettings

INSTALL_CITYLEARN = "pip install scikit-learn simplejson && pip install --no-deps citylearn==3.0.2"

FAST_OBSERVATIONS = {
    *columns.CALENDAR,
    *columns.with_forecasts(*columns.WEATHER, columns.PRICE),
    *(columns.DAYLIGHT_SAVING, columns.CARBON, columns.LOAD, columns.SOLAR),
    *(columns.SOC, columns.NET, columns.MINUTES),
}
# Episodes, agents and rewards come from the settings on either engine.
LEFT_TO_SETTINGS = {
    *UNUSED_SECTIONS,
    *("central_agent", "episode_time_steps", "rolling_episode_split", "random_episode_split"),
}


def make_engine(dataset: Dataset, count: int, settings: DistrictSettings) -> Engine:
    lacking = next(beyond_fast_engine(dataset), None)
    if settings.engine != "citylearn" and not lacking:
        return FastEngine(dataset, count, settings.is_late(dataset.schema))
    if settings.engine == "fast":
        raise DatasetError(f"{dataset.name}: the fast engine lacks {lacking}. Use engine=auto.")
    if not all(map(find_spec, ("citylearn", "sklearn", "simplejson"))):
        why = f"the fast engine lacks {lacking}" if lacking else "engine=citylearn is set"
        raise DatasetError(
            f"{dataset.name} needs the citylearn package, because {why}. "
            f"Install it: {INSTALL_CITYLEARN}"
        )
    log = logging.getLogger()
    level, handlers = log.level, list(log.handlers)
    from citylearn_env.engines.real import RealEngine  # imports torch, which takes seconds

    log.setLevel(level)  # importing citylearn turns on every library's messages
    log.handlers = handlers
    return RealEngine(dataset, count, settings)


def beyond_fast_engine(dataset: Dataset) -> Iterator[str]:
    """The dataset's features that only citylearn can simulate."""
    schema = dataset.schema
    for building in dataset.buildings:
        yield from (f"{each} ({building.name})" for each in _beyond_in(dataset, building))
    if dataset.step_hours != 1 and not _rows_are_steps(dataset):
        yield "steps shorter than an hour, unless the data has a row for each"
    if (actions := active(schema.actions)) != [columns.BATTERY]:
        yield f"control by {actions}, rather than by the battery alone"
    for name in active(schema.observations):
        if name not in FAST_OBSERVATIONS:
            yield f"the observation '{name}'"
    yield from (f"'{key}'" for key in schema.other_keys if key not in LEFT_TO_SETTINGS)


def _rows_are_steps(dataset: Dataset) -> bool:
    """Whether the first two rows are a step apart. If not, citylearn rescales every energy."""
    first, second = dataset.minutes_of_day()[:2]
    return bool(60 * ((second - first) % (24 * 60)) == dataset.schema.seconds_per_time_step)


def _beyond_in(dataset: Dataset, building: Building) -> Iterator[str]:
    schema = building.schema
    if building.has_comfort or not (schema.type or ".Building").endswith(".Building"):
        yield "indoor temperature"
    yield from (f"'{key}'" for key in schema.other_keys)
    yield from (f"'{name}'" for name in columns.THERMAL_DEMANDS if building.series[name].any())
    if schema.power_outage.simulate_power_outage:
        yield "power outages"
    for device, kind in ((schema.electrical_storage, "Battery"), (schema.pv, "PV")):
        if device and device.type != f"citylearn.energy_model.{kind}":
            yield f"'{device.type}' as its {kind}"
        if device and device.autosize:
            yield f"automatic sizing of the {kind}"
    battery, panel = battery_attributes(dataset, building), panel_attributes(dataset, building)
    yield from (f"the attribute '{key}'" for key in battery.other_keys + panel.other_keys)
    for curve in (battery.power_efficiency_curve, battery.capacity_power_curve):
        if len(curve or ()) > MAX_KNOTS:
            yield f"battery curves of more than {MAX_KNOTS} points"
