"""Settings that say what is simulated."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    FiniteFloat,
    JsonValue,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from rl_platform.config.cooperation import CooperationSettings
from rl_platform.config.section import Section, Share


class Wrapper(Section):
    id: str
    """`module:callable`, called with the environment."""
    args: dict[str, JsonValue] = {}
    """Its keyword arguments."""


class EnvSettings(Section):
    normalise: bool = False
    """Standardise observations by running statistics, which are saved in the policy."""
    baselines: list[str] = []
    """Your own rules, each `module:callable`, to play the same episodes as the policy."""


class UserEnvSettings(EnvSettings):
    name: Literal["user"] = "user"
    id: str
    """A Gymnasium id, or `module:callable` that returns a Gymnasium or PettingZoo environment."""
    args: dict[str, JsonValue] = {}
    """Keyword arguments for the environment."""
    wrappers: list[Wrapper] = []
    """Wrappers, innermost first, each with an `id` (`module:callable`) and optional `args`."""
    evaluation_args: dict[str, JsonValue] = {}
    """Changes to `args` for validation and evaluation."""
    evaluation_wrappers: list[Wrapper] | None = None
    """Wrappers for validation and evaluation, in place of `wrappers`."""
    single_instance: bool = False
    """Never have two instances at once. The run then has one environment and no actors."""
    max_steps: PositiveInt | None = None
    """Truncate episodes here. Replaces a registered limit."""
    native_vector: bool = True
    """Train on the environment's own vector form, if it has one. Wrappers, masks, a cost, global
    random generators and `collect.autoreset=false` rule that out."""
    cost: str | None = None
    """The key under which each step's `info` reports a constraint's cost, to count it in the
    results. With `algorithm.cost_limit` it is `cost` unless given."""

    @model_validator(mode="after")
    def _one_instance_has_one_form(self) -> Self:
        if self.single_instance and (self.evaluation_args or self.evaluation_wrappers is not None):
            raise ValueError(
                "with single_instance, evaluation can't have its own args or wrappers."
            )
        return self


class SimulatorSettings(EnvSettings):
    name: Literal["simulator"] = "simulator"
    simulator: str
    """`module:callable`, your own `simulate(choose, seed)`, which returns the episode's total."""
    args: dict[str, JsonValue] = {}
    """Keyword arguments for the environment."""
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """The keys of the candidates and the context that the policy reads; `null` for all."""


class RailSettings(EnvSettings):
    name: Literal["rail"] = "rail"
    scenario: str = "corridor"
    """A shipped scenario's name, or a file."""
    calm: bool = False
    """Turn disturbances off."""
    shaping: bool = True
    """Reward the change in a forecast of the month's result, not deliveries alone."""
    features: Literal[1, 2] = 1
    """Feature set `2` adds 18 features to set `1`, from a plan of the month."""
    warm_start: Literal["none", "tuned", "general", "best"] = "none"
    """The router that training starts from: `none`, `tuned`, `general`, or the `best` of those two
    in validation."""


class CitySettings(EnvSettings):
    name: Literal["citylearn"] = "citylearn"
    dataset: str = "citylearn_challenge_2022_phase_1"
    """A CityLearn dataset's name, or a folder."""
    district: dict[str, JsonValue] = {}
    """The [district's settings](citylearn.md#settings), such as its tariff and reward."""
    objective: str | dict[str, FiniteFloat] | None = None
    """What to make as low as possible: a metric, a mapping of metrics to weights, or
    `module:callable` of an episode's flows. `null` maximises the district's reward."""
    correction: Share | None = None
    """Learn to correct the controller that `corrects` names, by at most this share of a battery's
    range."""
    dead_zone: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of the network's range, around 0, that makes no correction. Where the rule is
    already exact, any small correction would cost money."""
    corrects: Literal["self-consumption", "mpc", "auto"] = "self-consumption"
    """With `mpc`, buildings also observe its forecast. `auto` is `mpc` if readings are late, and
    otherwise `self-consumption`."""
    paired: bool = False
    """Subtract that controller's reward in the same hours, which removes much noise. It needs the
    fast engine."""
    cooperation: CooperationSettings = CooperationSettings()

    @field_validator("objective", mode="wrap")
    @classmethod
    def _show_the_forms(cls, given: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(given)
        except ValidationError:
            raise ValueError(
                "write a metric's name, weights like {cost_total: 1, ramping_average: 0.2}, or "
                f"module:callable, not {given!r:.60}."
            ) from None

    @model_validator(mode="before")
    @classmethod
    def _resolve_auto(cls, given: Any) -> Any:
        """Resolve `corrects=auto` from `delay`. Without `delay`, it waits for the dataset."""
        if not (isinstance(given, dict) and given.get("corrects") == "auto"):
            return given
        district = given.get("district")
        if not (isinstance(district, dict) and isinstance(district.get("delay"), bool)):
            return given
        return given | {"corrects": "mpc" if district["delay"] else "self-consumption"}
