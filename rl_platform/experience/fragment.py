"""What a collector hands to the learner."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Episode = dict[str, float]  # `return`, `length` and the task's own figures


def cost_per_step(episodes: list[Episode]) -> float:
    steps = sum(episode["length"] for episode in episodes)
    return sum(episode["constraint_cost"] for episode in episodes) / steps


class Returns(NamedTuple):
    """N-step returns of the steps that lie n slots before a fragment's own."""

    reward: np.ndarray  # [time, env, agent]
    discount: np.ndarray  # [time, env, agent], on the value `span` slots later
    span: np.ndarray  # [time, env]; 0 where there is no step
    error: np.ndarray | None  # [time, env], by the collector's own values, if it has any


@dataclass
class Fragment:
    """Consecutive slots of some environments, as arrays shaped `[time, env, agent, ...]`.

    An episode's last observation has a slot of its own, in which no agent is valid. So a step's
    outcome is always in the next slot, and no step joins two episodes.
    """

    envs: range  # their numbers among all the run's environments
    observation: np.ndarray
    mask: np.ndarray | None
    action: np.ndarray  # as the network proposed it, before any action stage
    reward: np.ndarray
    terminated: np.ndarray
    valid: np.ndarray
    episodes: list[Episode] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # that making it took, by activity
    finished_at: float = 0.0  # by the wall clock
    cost: np.ndarray | None = None  # like the reward, where there is a constraint
    next_observation: np.ndarray | None = None  # on-policy: the slot after the last
    returns: Returns | None = None  # off-policy

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(self.valid.any(axis=2)))
