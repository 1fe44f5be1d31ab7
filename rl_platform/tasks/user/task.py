"""A user's own environment as a task."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rl_platform.config import Settings
from rl_platform.config.env import UserEnvSettings
from rl_platform.errors import UserError
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import Act, play, random_actions
from rl_platform.experience.fragment import cost_per_step
from rl_platform.intervals import estimate
from rl_platform.models.policy import Policy
from rl_platform.tables import Table
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.user.costs import require_cost
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs, NativeVectorEnvs, gymnasium_spaces
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.pettingzoo_envs import PettingZooEnvs, pettingzoo_spaces

SIDE_BY_SIDE = 20
RANDOM_EPISODES = 20
MOST_FRAMES = 1000


class UserTask(Task):
    def __init__(self, env: UserEnvSettings, settings: Settings) -> None:
        self.label, self.max_steps = env.id, settings.evaluation_steps
        self.make = Maker.from_settings(env)
        self.cost_key = env.cost or (None if settings.cost_limit is None else "cost")
        self.reports_cost = self.cost_key is not None
        probe = _first_env(self.make, env.id)
        with closing(probe):
            self.alone = isinstance(probe, gymnasium.Env)
            self.spaces = gymnasium_spaces(probe) if self.alone else pettingzoo_spaces(probe)
            if self.cost_key:
                require_cost(probe, self.cost_key, env.id)
        self.solved = getattr(getattr(probe, "spec", None), "reward_threshold", None)
        self.inputs = _source_hash(getattr(probe, "unwrapped", probe))
        self.training_envs = self.validation_envs = self._envs(self.make)
        wants_native = env.native_vector and settings.collect.autoreset and not self.cost_key
        if wants_native and NativeVectorEnvs.suits(self.make, self.spaces):
            self.training_envs = partial(NativeVectorEnvs, self.make, self.spaces)

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        costs: list[float] = []

        def played(act: Act, count: int) -> tuple[np.ndarray, np.ndarray]:
            records = play(envs, act, range(seed, seed + count), self.max_steps)
            if self.reports_cost:
                costs.append(cost_per_step(records))
            return np.array([(each["return"], each["length"]) for each in records]).T  # type: ignore[return-value]

        with closing(self.validation_envs(min(episodes, SIDE_BY_SIDE))) as envs:
            returns, lengths = played(policy.joint_action, episodes)
            by_chance = played(random_actions(self.spaces, seed), min(episodes, RANDOM_EPISODES))
        table = Table(
            f"{self.label}: unseen episodes from seed {seed}, with 95% intervals",
            ["policy", "episodes", "return" if self.alone else "return per agent", "length"],
            [_row("learned", returns, lengths), _row("random", *by_chance)],
            [] if self.solved is None else [f"It counts as solved at {self.solved:g}."],
        )
        if costs:
            table.columns.append("cost per step")
            for row, cost in zip(table.rows, costs, strict=True):
                row.append(f"{cost:.4g}")
        score = estimate(returns)
        return Assessment(
            table,
            {
                "return_mean": score.mean,
                "return_margin": score.margin,
                "return_min": returns.min(),
                "return_max": returns.max(),
                "length_mean": lengths.mean(),
                "random_return_mean": by_chance[0].mean(),
                **({"cost_per_step": costs[0]} if costs else {}),
                "episodes": episodes,
                "seed": seed,
            },
        )

    def film(self, policy: Policy, seed: int) -> tuple[list[np.ndarray], float]:
        frames: list[np.ndarray] = []
        try:
            envs: Any = self._envs(partial(self.make, render_mode="rgb_array"))(1)
            with closing(envs):
                camera, steps = envs.members[0], min(self.max_steps, MOST_FRAMES)
                play(
                    envs, policy.joint_action, [seed], steps, lambda: frames.append(camera.render())
                )
        except (TypeError, NotImplementedError, gymnasium.error.Error) as error:
            raise UserError(f"--gif: {self.label} can't draw an 'rgb_array' ({error}).") from error
        if not all(isinstance(frame, np.ndarray) for frame in frames):
            return super().film(policy, seed)
        return frames, camera.metadata.get("render_fps", 30)

    def _envs(self, make: Callable[[], Any]) -> Callable[[int], Envs]:
        if self.alone:
            return partial(GymnasiumEnvs, make, self.spaces, cost_key=self.cost_key)
        return partial(
            PettingZooEnvs, make, self.spaces, self.make.max_steps, cost_key=self.cost_key
        )


def _first_env(make: Maker, name: str) -> Any:
    try:
        env = make()
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        needs_box2d = "box2d" in str(error).lower()
        remedy = "Run: pip install 'rl-platform[box2d]'" if needs_box2d else error
        raise UserError(f"env.id: {name} needs a package that is missing. {remedy}") from error
    except TypeError as error:
        if "argument" not in str(error):
            raise
        reason = str(error).partition(" was raised from the environment creator")[0]
        raise UserError(f"env.args or env.wrappers: {reason}.") from error
    if not isinstance(env, gymnasium.Env):
        from pettingzoo import ParallelEnv

        if not isinstance(env, ParallelEnv):
            raise UserError(
                f"env.id: {name} returned a {type(env).__name__}. It must return one "
                "gymnasium.Env, or a PettingZoo ParallelEnv."
            )
    return env


def _source_hash(env: Any) -> dict[str, str]:
    with suppress(TypeError, OSError):  # a class from a notebook has no file
        source = Path(inspect.getfile(type(env))).read_bytes()
        return {"environment code": hashlib.sha256(source).hexdigest()}
    return {}


def _row(name: str, returns: np.ndarray, lengths: np.ndarray) -> list[str]:
    return [name, f"{len(returns):,}", f"{estimate(returns):,.2f}", f"{lengths.mean():,.1f}"]
