"""Rollout fragments, which collectors send to the learner."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

Episode = dict[str, float]  # `return`, `length` and the task's own figures
Extras = dict[str, np.ndarray]
INFO = "info/"  # begins the name of an extra that came from the environments


def cost_per_step(episodes: list[Episode]) -> float:
    steps = sum(episode["length"] for episode in episodes)
    return sum(episode["constraint_cost"] for episode in episodes) / steps


class Returns(NamedTuple):
    """N-step returns. They lag their fragment by n slots, since they need the later rewards."""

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
    position: int  # of its first slot in its collector's stream, which shows if one was lost
    observation: np.ndarray  # of stacked frames, only the newest
    action: np.ndarray  # as the network proposed it, before any action stage
    reward: np.ndarray
    terminated: np.ndarray
    valid: np.ndarray
    mask: np.ndarray | None = None
    cost: np.ndarray | None = None  # like the reward, where there is a constraint
    age: np.ndarray | None = None  # of stacked frames: [time, env], the episode's steps so far
    extras: Extras = field(default_factory=dict)  # from the behaviour, and from `info`
    episodes: list[Episode] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # that making it took, by activity
    finished_at: float = 0.0  # by the wall clock
    earlier_frames: np.ndarray | None = None  # on-policy: the rest of the first slot's stack
    next_observation: np.ndarray | None = None  # on-policy: the slot after the last, as `[1, ...]`
    next_mask: np.ndarray | None = None  # on-policy: that slot's mask
    returns: Returns | None = None  # off-policy

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(self.valid.any(axis=2)))

    def shard(self, rank: int, size: int) -> "Fragment":
        """The part of the fragment for the environments whose number % size is `rank`."""
        if size == 1:
            return self
        ours = slice((rank - self.envs.start) % size, None, size)

        def cut(value: Any) -> Any:
            if isinstance(value, Returns):
                return Returns(*map(cut, value))
            return value[:, ours] if isinstance(value, np.ndarray) else value

        parts: dict[str, Any] = {each.name: cut(getattr(self, each.name)) for each in fields(self)}
        parts["extras"] = {name: cut(array) for name, array in self.extras.items()}
        return replace(Fragment(**parts), envs=self.envs[ours])
