"""The `/schedule` route of a served district run."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from citylearn_env import Dataset, DistrictSettings
from citylearn_env.data import columns
from citylearn_env.engines.choice import beyond_fast_engine
from citylearn_env.mpc.outlook import Readings, steps_ahead
from rl_platform.apps.city.schedule import make_schedule
from rl_platform.apps.city.trained import settings_of_run
from rl_platform.config.env import CitySettings
from rl_platform.config.section import Section, Share
from rl_platform.core.errors import UserError
from rl_platform.policies.policy import Policy
from rl_platform.tasks.city.controller import controller
from rl_platform.tasks.city.datasets import open_dataset

log = logging.getLogger(__name__)

MOST_STEPS, MOST_KW = 10_000, 1e6
Power = Annotated[float, Field(ge=0, le=MOST_KW, strict=True)]
NetPower = Annotated[float, Field(ge=-MOST_KW, le=MOST_KW, strict=True)]
Prices = Annotated[
    list[Annotated[float, Field(ge=-1e6, le=1e6, strict=True)]], Field(max_length=96)
]


class Meter(Section):
    load_kw: list[Power] | None = Field(default=None, min_length=1, max_length=MOST_STEPS)
    """The mean in each of the dataset's steps up to now, oldest first."""
    solar_kw: list[Power] | None = Field(default=None, max_length=MOST_STEPS)
    """Likewise, if it has PV."""
    net_load_kw: list[NetPower] | None = Field(default=None, min_length=1, max_length=MOST_STEPS)
    """Import less export, without the battery, in place of the other two."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if bool(self.load_kw) == bool(self.net_load_kw) or (self.net_load_kw and self.solar_kw):
            raise ValueError("give load_kw, with solar_kw if there is PV, or net_load_kw alone.")
        return self

    def series(self) -> tuple[np.ndarray, np.ndarray]:
        """Load and PV. As in an imported dataset, a net load is split into import and export."""
        if self.net_load_kw:
            net = np.array(self.net_load_kw)
            return net.clip(0), (-net).clip(0)
        load = np.array(self.load_kw)
        return load, 0 * load if self.solar_kw is None else np.array(self.solar_kw)


class ScheduleRequest(Section):
    state_of_charge: Share | dict[str, Share]
    """Of all the batteries, or of each by its building."""
    readings: dict[str, Meter] | None = Field(default=None, min_length=1)
    """By building. Without them, now is the end of the run's dataset."""
    now: datetime | None = Field(default=None, gt=datetime(1900, 1, 1), lt=datetime(2200, 1, 1))
    """When the readings end, by the buildings' clock."""
    timezone: str | None = None
    """The buildings' zone, such as Europe/Berlin. By default, the dataset's."""
    prices: Prices | None = None
    """Per kWh, for each step of the coming day. They replace the tariff's."""
    export_prices: Prices | None = None
    """Likewise."""
    month_peak_kw: Power | dict[str, Power] = 0.0
    """The highest import so far this month, under a demand charge."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if bool(self.readings) != bool(self.now) or (
            not self.readings and (self.prices or self.export_prices)
        ):
            raise ValueError("readings and now go together, and prices need both.")
        meters = (self.readings or {}).values()
        if len({len(each) for meter in meters for each in meter.series()}) > 1:
            raise ValueError("readings: every list must have the same length.")
        if self.timezone and self.timezone not in available_timezones():
            raise ValueError("timezone: it is not known. Write it like Europe/Berlin.")
        return self


def district_to_schedule(env: CitySettings) -> tuple[Dataset, DistrictSettings] | None:
    """The run's dataset and settings. None if it is missing, or has more than batteries."""
    try:
        dataset = open_dataset(env.dataset)
    except UserError as error:
        log.warning("There is no /schedule without the run's dataset. %s", error)
        return None
    if any(beyond_fast_engine(dataset)):
        return None
    return dataset, DistrictSettings.model_validate(settings_of_run(env, on_its_dataset=False))


class Scheduler:
    """The next set points and the expected day, as `rlp city schedule --json` gives them."""

    request = ScheduleRequest

    def __init__(self, dataset: Dataset, settings: DistrictSettings, policy: Policy) -> None:
        self.dataset, self.settings, self.policy = dataset, settings, policy

    def warm_up(self) -> None:
        with suppress(UserError):  # a run with no prices needs a request that brings them
            self(ScheduleRequest(state_of_charge=0.5))

    def __call__(self, request: ScheduleRequest) -> dict[str, Any]:
        now = request.state_of_charge, self._readings(request), request.month_peak_kw
        return make_schedule(self.dataset, controller(self.policy), self.settings, *now)

    def _readings(self, request: ScheduleRequest) -> Readings | None:
        if not request.readings:
            return None
        meters, day = request.readings.items(), self.dataset.steps_in(24)
        load = pd.DataFrame({name: meter.series()[0] for name, meter in meters})
        solar = pd.DataFrame({name: meter.series()[1] for name, meter in meters})
        now = self._local_now(request)
        steps = np.arange(-len(load), steps_ahead(self.dataset))
        times = (now + pd.to_timedelta(steps * self.dataset.step_hours, "h")).tz_localize(None)
        given = {columns.PRICE: request.prices, columns.EXPORT_PRICE: request.export_prices}
        prices = {column: np.array(each) for column, each in given.items() if each is not None}
        if any(len(each) != day for each in prices.values()):
            raise UserError(f"prices: give one for each of the day's {day} steps.")
        net_only = tuple(name for name, meter in meters if meter.net_load_kw)
        return Readings(load, solar, times, prices, net_only)

    def _local_now(self, request: ScheduleRequest) -> pd.Timestamp:
        now, metering = pd.Timestamp(request.now), self.dataset.schema.metering
        zone = request.timezone or metering.timezone
        if not zone:
            if now.utcoffset() == timedelta(0) and metering.has_local_clock:
                raise UserError("now: it is in UTC. Give the timezone, such as Europe/Berlin.")
            return now
        if not now.tz and (now := now.tz_localize(zone, "NaT", "NaT")) is pd.NaT:
            raise UserError("now: the clocks change then. Add its UTC offset.")
        return now.tz_convert(zone)
