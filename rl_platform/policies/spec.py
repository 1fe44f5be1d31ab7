"""The plain data from which a policy is built, and which is saved beside its weights."""

from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from rl_platform.config.cooperation import CooperationSettings
from rl_platform.config.learning import NetworkSettings
from rl_platform.config.section import Section
from rl_platform.core.spaces import Spaces

HeadKind = Literal["q", "dueling-q", "categorical", "gaussian", "squashed", "deterministic"]


class FeatureMap(Section):
    """Features that a task derives from a flat observation, in its place."""

    observed: tuple[str, ...] = ()  # the names of the observed values
    linear: list[list[list[float]]]  # [agent, observed value, feature]
    periods: dict[int, float]  # the observed values that become a sine and a cosine


class BaseRule(Section):
    """A rule, linear in the observation, that the network's proposal only corrects."""

    linear: list[list[list[float]]]  # [agent, observed value, action]
    reach: list[float]  # of the correction to each action, as a share of its range


class Batteries(Section):
    """What it takes to foresee each agent's net load. Energy is in kWh a step."""

    action: int  # which of an agent's actions moves its battery
    load: list[float]  # these four are linear in the observation: [observed value]
    charge: list[float]
    price: list[float]
    ratchet: list[float]  # the import per agent that a protocol allows, whatever the limit
    other_draw: list[list[float]]  # [agent, action], at an action of 1
    kwh_per_action: list[float]  # the rest are [agent, ...]
    capacity: list[float]
    lowest_charge: list[float]
    kept: list[float]  # the share of the charge that survives a step
    efficiency: list[float]  # one way, at its worst
    power_curve: list[list[list[float]]]  # points of a charge, and the most that can move at it


class Thermostat(Section):
    too_hot: list[float]  # °C, linear in the observation
    too_cold: list[float]
    degrees: float  # the limit on either
    warms: list[float]  # [action]: 1 if more of it warms the room, -1 if it cools, or 0


class Cooperation(Section):
    """A channel, a protocol and a shield, and what they know of the district."""

    settings: CooperationSettings
    neighbours: list[list[bool]]
    leader: int
    message: list[int]  # the features that an agent sends
    import_kwh: float | None
    reserve: float | None
    batteries: Batteries | None  # None if no stage moves them
    thermostat: Thermostat | None


def _as_spaces(value: Any) -> Spaces:
    return value if isinstance(value, Spaces) else Spaces.from_data(value)


class PolicySpec(Section):
    spaces: Annotated[Spaces, PlainValidator(_as_spaces), PlainSerializer(Spaces.to_data)]
    network: NetworkSettings
    head: HeadKind
    normalise: bool = False
    feature_map: FeatureMap | None = None
    base_rule: BaseRule | None = None
    cooperation: Cooperation | None = None
    choice_names: list[str] | None = None  # by which a task can match them in another scenario

    @property
    def controllers(self) -> int:
        """The size of the agent axis as networks and learners see it."""
        return 1 if self.network.agents == "central" else self.spaces.agents

    @property
    def is_led(self) -> bool:
        return bool(self.cooperation and self.cooperation.settings.protocol == "leader-follower")

    @property
    def agents_per_controller(self) -> int:
        return self.spaces.agents // self.controllers
