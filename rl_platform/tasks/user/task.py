"""A user's own environment as a task."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

from rl_platform.config import Settings
from rl_platform.config.env import UserEnvSettings
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import estimate
from rl_platform.core.tables import Table
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import play, random_actions
from rl_platform.experience.fragment import Episode, cost_per_step
from rl_platform.policies.policy import Policy
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs, NativeVectorEnvs
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.pettingzoo_envs import PettingZooEnvs
from rl_platform.tasks.user.probe import examine, first_env

SIDE_BY_SIDE = 20
RANDOM_EPISODES = 20
MOST_FRAMES = 1000


class UserTask(Task):
    supports_memory = True

    def __init__(self, env: UserEnvSettings, settings: Settings) -> None:
        self.label, self.max_steps = env.id, settings.evaluation_steps
        self.make = Maker.from_settings(env)
        self.cost_key = env.cost or (None if settings.cost_limit is None else "cost")
        self.reports_cost = self.cost_key is not None
        probe = first_env(self.make, env.id)
        with closing(probe):
            self.alone = isinstance(probe, gymnasium.Env)
            self.spaces = examine(probe, self.cost_key, settings.network.has_cnn)
        self.solved = getattr(getattr(probe, "spec", None), "reward_threshold", None)
        self.inputs = _source_hash(getattr(probe, "unwrapped", probe))
        self.training_envs = self.validation_envs = self._envs(self.make)
        wants_native = env.native_vector and settings.collect.autoreset and not self.cost_key
        # Both of a pair in es need the same episode, and a vector form has one seed for all.
        wants_native &= settings.algorithm.kind != "evolutionary"
        if wants_native and NativeVectorEnvs.suits(self.make, self.spaces):
            self.training_envs = partial(NativeVectorEnvs, self.make, self.spaces)

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        with closing(self.validation_envs(min(episodes, SIDE_BY_SIDE))) as envs:
            seeds, by_chance = range(seed, seed + episodes), random_actions(self.spaces, seed)
            learned = play(envs, policy.joint_step, seeds, self.max_steps)
            random = play(envs, by_chance, seeds[:RANDOM_EPISODES], self.max_steps)
        returns, lengths = _column(learned, "return"), _column(learned, "length")
        notes = [] if self.solved is None else [f"It counts as solved at {self.solved:g}."]
        if max(lengths) == self.max_steps != self.make.max_steps:
            notes.append(f"Episodes were cut off at {self.max_steps:,} steps. Set env.max_steps.")
        columns = ["policy", "episodes", "return" if self.alone else "return per agent", "length"]
        table = Table(
            f"{self.label}: unseen episodes from seed {seed}, with 95% intervals",
            columns + ["cost per step"] * self.reports_cost,
            [self._row("learned", learned), self._row("random", random)],
            notes,
        )
        score = estimate(returns)
        figures = {
            "return_mean": score.mean,
            "return_margin": score.margin,
            "return_min": min(returns),
            "return_max": max(returns),
            "length_mean": fmean(lengths),
            "random_return_mean": fmean(_column(random, "return")),
            **({"cost_per_step": cost_per_step(learned)} if self.reports_cost else {}),
        }
        return Assessment(table, figures | {"episodes": episodes, "seed": seed})

    def film(self, policy: Policy, seed: int) -> tuple[list[np.ndarray], float]:
        frames: list[np.ndarray] = []
        try:
            envs: Any = self._envs(partial(self.make, render_mode="rgb_array"))(1)
            with closing(envs):
                camera, steps = envs.members[0], min(self.max_steps, MOST_FRAMES)
                play(envs, policy.joint_step, [seed], steps, lambda: frames.append(camera.render()))
        except (TypeError, NotImplementedError, gymnasium.error.Error) as error:
            raise UserError(f"--gif: {self.label} can't draw an 'rgb_array' ({error}).") from error
        if not all(isinstance(frame, np.ndarray) for frame in frames):
            return super().film(policy, seed)
        return frames, camera.metadata.get("render_fps", 30)

    def _row(self, name: str, episodes: list[Episode]) -> list[str]:
        score, length = estimate(_column(episodes, "return")), fmean(_column(episodes, "length"))
        cost = [f"{cost_per_step(episodes):.4g}"] if self.reports_cost else []
        return [name, f"{len(episodes):,}", f"{score:,.2f}", f"{length:,.1f}", *cost]

    def _envs(self, make: Callable[[], Any]) -> Callable[[int], Envs]:
        if self.alone:
            return partial(GymnasiumEnvs, make, self.spaces, cost_key=self.cost_key)
        return partial(
            PettingZooEnvs, make, self.spaces, self.make.max_steps, cost_key=self.cost_key
        )


def _source_hash(env: Any) -> dict[str, str]:
    with suppress(TypeError, OSError):  # a class from a notebook has no file
        source = Path(inspect.getfile(type(env))).read_bytes()
        return {"environment code": hashlib.sha256(source).hexdigest()}
    return {}


def _column(episodes: list[Episode], key: str) -> list[float]:
    return [episode[key] for episode in episodes]
