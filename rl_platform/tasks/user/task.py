"""A user's own environment as a task."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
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
from rl_platform.tasks.baselines import Comparison
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs, NativeVectorEnvs
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.pettingzoo_envs import PettingZooEnvs
from rl_platform.tasks.user.probe import examine, first_env, require_room_for_another

SIDE_BY_SIDE = 20
RANDOM_EPISODES = 20
MOST_FRAMES = 1000
LONGEST_FRAGMENT = 4096


class UserTask(Task):
    supports_memory = True
    cut_reason = "this environment allows one instance"

    def __init__(
        self, env: UserEnvSettings, settings: Settings, given: Callable[..., Any] | None = None
    ) -> None:
        self.label, self.max_steps = env.id, settings.evaluation_steps
        self.make = Maker.from_settings(env, given)
        self.make_for_evaluation = self.make.changed(env.evaluation_args, env.evaluation_wrappers)
        self.cost_key = env.cost or (None if settings.cost_limit is None else "cost")
        self.reports_cost = self.cost_key is not None
        if env.single_instance or settings.collect.envs == 1:
            self.sharing = "instance" if env.single_instance else "simulator"
        self._probe(settings.network.has_cnn)
        self.training_envs = self._envs(self.make)
        self.validation_envs = self._envs(self.make_for_evaluation)
        wants_native = env.native_vector and settings.collect.autoreset and not self.cost_key
        # Both of a pair in es need the same episode, and a vector form has one seed for all.
        wants_native &= settings.algorithm.kind != "evolutionary"
        if wants_native and NativeVectorEnvs.suits(self.make, self.spaces):
            self.training_envs = partial(NativeVectorEnvs, self.make, self.spaces)

    def cuts(self, settings: Settings) -> dict[str, int]:
        collect = settings.collect
        is_alone = (settings.actors, collect.envs, collect.processes) == (0, 1, 0)
        if self.sharing != "instance" or is_alone:
            return {}
        steps = min(collect.envs * collect.fragment, LONGEST_FRAGMENT)
        return {"actors": 0, "collect.envs": 1, "collect.fragment": steps, "collect.processes": 0}

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        count = min(episodes, SIDE_BY_SIDE) if self.sharing == "nothing" else 1
        with closing(self.validation_envs(count)) as envs:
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
        against_random = Comparison.paired(returns[: len(random)], _column(random, "return"))
        figures |= {"episodes": episodes, "seed": seed}
        return Assessment(table, figures).with_verdict(against_random)

    def film(self, policy: Policy, seed: int) -> tuple[list[np.ndarray], float]:
        frames: list[np.ndarray] = []
        try:
            envs: Any = self._envs(self.make_for_evaluation.changed({"render_mode": "rgb_array"}))(
                1
            )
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

    def _probe(self, has_images: bool) -> None:
        make, other = self.make, self.make_for_evaluation
        with ExitStack() as stack:
            stack.callback(make.release, probe := first_env(make))
            self.alone = isinstance(probe, gymnasium.Env)
            self.spaces = examine(probe, self.label, self.cost_key, has_images)
            self.inputs = _source_hash(getattr(probe, "unwrapped", probe))
            if self.sharing != "instance":
                require_room_for_another(make, probe)
            if other != make:
                stack.callback(other.release, probe := first_env(other))
                theirs = examine(probe, self.label, self.cost_key, has_images)
                if theirs.outline() != self.spaces.outline():
                    raise UserError(
                        f"env.evaluation_args or env.evaluation_wrappers: they give "
                        f"{theirs.outline()}, but training has {self.spaces.outline()}."
                    )
        self.solved = getattr(getattr(probe, "spec", None), "reward_threshold", None)

    def _envs(self, make: Maker) -> Callable[[int], Envs]:
        kind = GymnasiumEnvs if self.alone else PettingZooEnvs
        return partial(kind, make, self.spaces, cost_key=self.cost_key)


def _source_hash(env: Any) -> dict[str, str]:
    with suppress(TypeError, OSError):  # a class from a notebook has no file
        source = Path(inspect.getfile(type(env))).read_bytes()
        return {"environment code": hashlib.sha256(source).hexdigest()}
    return {}


def _column(episodes: list[Episode], key: str) -> list[float]:
    return [episode[key] for episode in episodes]
