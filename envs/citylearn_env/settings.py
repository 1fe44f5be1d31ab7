"""What a user chooses about a district, beside its dataset."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from citylearn_env.data.schema import Schema
from citylearn_env.tariffs.tariff import Strict, Tariff

WEEK_HOURS = 168

Split = Literal["train", "test", "all"]
RewardType = Literal["local", "global", "cooperative"]
Inverter = Literal["fixed-power", "grid-following"]
Extra = Literal["last_action", "district_peak", "district_plan", "forecast"]


class RewardSettings(Strict):
    """The kind of reward, and the weight of each term. `rewards.py` has the formulas."""

    type: RewardType = "cooperative"
    function: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = None  # replaces the rest
    relative: bool = False  # subtract what the same hour would have earned with no battery

    comfort: NonNegativeFloat = 1.0
    cost: NonNegativeFloat = 1.0

    total_cost: NonNegativeFloat = 1.0
    peak: NonNegativeFloat = 0.05
    daily_peak: NonNegativeFloat = 0.0
    carbon: NonNegativeFloat = 0.1

    local_share: NonNegativeFloat = 0.5
    global_share: NonNegativeFloat = 0.5
    cooperation: NonNegativeFloat = 0.02

    own_generation: NonNegativeFloat = 0.0
    unmet_charge: NonNegativeFloat = 0.0


class Limits(Strict):
    """Steps that break these are counted. The simulator doesn't enforce them."""

    import_kw: NonNegativeFloat | None = None  # of all the dataset's buildings together
    reserve: Annotated[float, Field(gt=0, lt=1)] | None = None  # each battery's least charge
    comfort: PositiveFloat | None = None  # °C outside the set points, while occupied

    @property
    def any(self) -> bool:
        return self != Limits()


class DistrictSettings(Strict):
    engine: Literal["auto", "fast", "citylearn"] = "auto"
    reward: RewardSettings = RewardSettings()
    tariff: Tariff = Tariff()
    limits: Limits = Limits()
    also_observe: tuple[Extra, ...] = ()  # these follow the dataset's own observations
    window_hours: PositiveInt | None = 168  # of a training episode; None: whole periods
    score_hours: PositiveInt | None = None  # cuts whole periods off after so many hours in all
    held_out_weeks: tuple[PositiveInt, ...] = ()  # week 1 is the dataset's first 168 hours
    held_out_buildings: tuple[str, ...] = ()
    delay: bool | None = None  # show the previous step's readings; None: on imported datasets
    inverter: Inverter = "fixed-power"  # what it holds over a step: the battery's kW, or the grid's
    guard_peaks: bool = True  # under a demand charge, mpc allows for errors in its forecast
    control_hvac: bool = True  # False: heating and cooling meet the dataset's ideal demand
    control_cars: bool = False  # False: electric vehicles charge as soon as they are plugged in

    @model_validator(mode="after")
    def _count_what_cars_lack(self) -> Self:
        if self.control_cars and not (self.reward.unmet_charge or self.reward.function):
            raise ValueError(
                "control_cars needs a reward that counts the cars' departures, or draining them "
                "would look like a saving. Set reward.unmet_charge above the price of a kWh."
            )
        return self

    def is_late(self, schema: Schema) -> bool:
        """Real meters report a step after it ends. CityLearn's datasets keep citylearn's timing."""
        return schema.is_imported if self.delay is None else self.delay

    @property
    def follows_grid(self) -> bool:
        return self.inverter == "grid-following"

    @property
    def observes_forecast(self) -> bool:
        return "forecast" in self.also_observe or "district_plan" in self.also_observe

    @property
    def holds_out(self) -> bool:
        return bool(self.held_out_weeks or self.held_out_buildings)
