"""The plain data from which a policy is built, and which is saved beside its weights."""

from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from rl_platform.config.learning import NetworkSettings
from rl_platform.config.section import Section
from rl_platform.core.spaces import Spaces
from rl_platform.policies.district.spec import Cooperation

HeadKind = Literal[
    "q", "dueling-q", "categorical", "gaussian", "mixed", "squashed", "deterministic"
]


class FeatureMap(Section):
    """Features that a task derives from a flat observation, in its place."""

    observed: tuple[str, ...] = ()  # the names of the observed values
    linear: list[list[list[float]]]  # [agent, observed value, feature]
    periods: dict[int, float]  # the observed values that become a sine and a cosine


class BaseRule(Section):
    """A rule, linear in the observation, that the network's proposal only corrects."""

    linear: list[list[list[float]]]  # [agent, observed value, action]
    reach: list[float]  # of the correction to each action, as a share of its range
    dead_zone: float = 0.0  # a proposal nearer than this to 0 leaves the rule alone
    scale: list[list[float]] | None = None  # [agent, action], in place of half the action's range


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
    candidate_features: list[str] | None = None  # the keys that `choose` reads, in order
    ignores_masked_rows: bool = False  # a scorer's; those saved in format 1 count them
    sampled: bool = False  # whether it draws its actions, or takes the most likely

    @property
    def is_stochastic(self) -> bool:
        return self.head in ("categorical", "gaussian", "mixed", "squashed")

    @property
    def controllers(self) -> int:
        """The size of the agent axis as networks and learners see it."""
        return 1 if self.network.agents == "central" else self.spaces.agents

    @property
    def has_memory(self) -> bool:
        return self.network.memory != "none"

    @property
    def is_led(self) -> bool:
        return bool(self.cooperation and self.cooperation.settings.protocol == "leader-follower")

    @property
    def agents_per_controller(self) -> int:
        return self.spaces.agents // self.controllers
