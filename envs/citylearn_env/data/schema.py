"""Read a dataset's `schema.json`, and refuse one that could run code."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NaiveDatetime, ValidationError

from citylearn_env.data.columns import respell
from citylearn_env.errors import DatasetError
from rlp_common.text import decode

MAX_MEGABYTES = 10

# citylearn imports and calls whatever a schema names, so a prefix would not be enough.
_CLASSES_BY_MODULE = {
    "building": ("Building", "LSTMDynamicsBuilding"),
    "citylearn": ("Building",),
    "dynamics": ("LSTMDynamics",),
    "electric_vehicle": ("ElectricVehicle",),
    "electric_vehicle_charger": ("Charger",),
    "energy_model": (
        *("Battery", "DeferrableAppliance", "ElectricHeater", "Escalator"),
        *("HeatPump", "PV", "StorageTank", "WashingMachine"),
    ),
    "power_outage": ("PowerOutage", "ReliabilityMetricsPowerOutage"),
}
ALLOWED_CLASSES = {
    f"citylearn.{module}.{name}" for module, names in _CLASSES_BY_MODULE.items() for name in names
}
# Controllers and rewards come from the settings, so these two sections never reach citylearn.
UNUSED_SECTIONS = {"agent": "citylearn.agents.", "reward_function": "citylearn.reward_function."}

Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    """Keeps the keys that it doesn't know, for the citylearn engine."""

    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False)

    @property
    def other_keys(self) -> list[str]:
        """The unknown keys that are set to something."""
        return [key for key, value in (self.model_extra or {}).items() if value]


class Switch(Section):
    active: bool = False


class Device(Section):
    type: str
    autosize: bool = False
    attributes: dict[str, Any] | None = None


class Outages(Section):
    simulate_power_outage: bool | None = None


class BuildingSchema(Section):
    type: str | None = None
    include: bool = True
    energy_simulation: str
    weather: str
    pricing: str | None = None
    export_pricing: str | None = None
    carbon_intensity: str | None = None
    inactive_observations: list[str] | None = None
    inactive_actions: list[str] | None = None
    electrical_storage: Device | None = None
    pv: Device | None = None
    dynamics: Device | None = None
    power_outage: Outages = Outages()


class Metering(Section):
    """How a dataset's meter files were read. Formats before 3 did not record it."""

    timezone: str | None = None
    stamped_at_end: bool = False
    columns: tuple[str, ...] = ()
    cumulative: bool = False
    fill_gaps: float = 0.0
    where: tuple[str, ...] = ()
    files_stamped_at_end: tuple[str, ...] = ()  # by building, whether given or seen in the file
    has_local_clock: bool = True  # false if the files kept UTC or a market's time, and no zone
    # Buildings metered only at the grid. Their "load" is the import, and their "PV" the export.
    net_load_only: tuple[str, ...] = ()
    has_real_time_prices: bool = False  # set as each step comes, and not published a day ahead


class Schema(Section):
    import_format: Literal[1, 2, 3] | None = None  # the importer writes this and the next two
    first_hour: NaiveDatetime | None = None  # in local standard time
    metering: Metering = Metering()
    root_directory: str | None = None
    random_seed: int | None = Field(None, ge=0)
    simulation_start_time_step: int = Field(ge=0)
    simulation_end_time_step: int = Field(ge=1)
    seconds_per_time_step: float = Field(3600, ge=1, le=3600)
    topology_mode: Literal["static"] | None = None
    observations: dict[str, Switch]
    actions: dict[str, Switch]
    buildings: dict[str, BuildingSchema]

    @property
    def is_imported(self) -> bool:
        """Whether the dataset was made from a user's meter files."""
        return self.import_format is not None


def active(switches: dict[str, Switch]) -> list[str]:
    return [name for name, switch in switches.items() if switch.active]


def read_schema(path: Path) -> tuple[Schema, tuple[str, ...]]:
    """The schema, and notes on what was left out of it."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise DatasetError(f"{path}: is larger than {MAX_MEGABYTES} MB, too much for a schema.")
        content = json.loads(respell(decode(path.read_bytes())))
        _refuse_code(content, path)
    except OSError as error:
        raise DatasetError(f"{path}: can't be read ({error.strerror}).") from error
    except (json.JSONDecodeError, RecursionError) as error:
        raise DatasetError(f"{path}: is not JSON ({error}).") from error
    return _without_washing_machines(checked(Schema, content, str(path)))


def _without_washing_machines(schema: Schema) -> tuple[Schema, tuple[str, ...]]:
    """Drop washing machines, which citylearn 3 lacks. They are not part of the fixed load."""
    buildings = [each.model_extra or {} for each in schema.buildings.values()]
    found = [
        section.pop(key)
        for section in (schema.observations, schema.actions, *buildings)
        for key in [key for key in section if key.startswith("washing_machine")]
    ]
    return schema, ("Washing machines are left out: citylearn 3 has none.",) if found else ()


def checked(model: type[Model], content: Any, source: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise DatasetError(f"{source}: {place}: {problem['msg']}.") from error


def texts(content: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every string in nested JSON, with the keys that lead to it."""
    if isinstance(content, str):
        yield keys, content
    elif isinstance(content, dict | list):
        for key, value in content.items() if isinstance(content, dict) else enumerate(content):
            yield from texts(value, (*keys, str(key)))


def _refuse_code(content: Any, path: Path) -> None:
    for keys, text in texts(content):
        place = f"{path}: {'.'.join(keys)}"
        own_keys = keys[2:] if keys[:1] == ("buildings",) else keys  # a building may have any name
        if "occupant" in own_keys:
            raise DatasetError(
                f"{place}: occupant models are pickles, which can run code. Remove the occupant."
            )
        if "type" not in own_keys or "." not in text:
            continue
        prefix = UNUSED_SECTIONS.get(keys[0])
        if not (text.startswith(prefix) if prefix else text in ALLOWED_CLASSES):
            raise DatasetError(
                f"{place}: '{text}' is not one of the citylearn classes that a schema may name. "
                "A dataset never runs code; give a reward of your own as reward.function."
            )
