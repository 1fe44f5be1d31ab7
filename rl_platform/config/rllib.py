"""Settings that hand a task to one of RLlib's algorithms."""

from typing import ClassVar, Literal

from pydantic import JsonValue

from rl_platform.config.section import Section


class RLlibSettings(Section):
    kind: ClassVar[str] = "rllib"
    name: Literal["rllib"] = "rllib"
    id: str = "PPO"
    """The algorithm's name in RLlib: PPO, APPO, IMPALA, DQN or SAC."""
    config: dict[str, JsonValue] = {}
    """Attributes of its AlgorithmConfig, such as `lr` or `train_batch_size_per_learner`."""


# Settings of our own schedules and collectors, which RLlib has no use for.
IGNORED_BY_RLLIB = (
    "schedule",
    "collect.fragment",
    "collect.autoreset",
    "collect.processes",
    "resources.learner_cpus",
    "resources.actor_labels",
    "resources.learner_labels",
)
