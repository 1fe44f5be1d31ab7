"""A user's own environment as a task."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rl_platform.config import Settings
from rl_platform.config.env import UserEnvSettings
from rl_platform.core.errors import UserError
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker, play
from rl_platform.experience.fragment import Episode
from rl_platform.experience.rules import Rule
from rl_platform.policies.policy import Policy
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.user.assessment import Assessor
from rl_platform.tasks.user.baselines import validation_baselines
from rl_platform.tasks.user.copies import CopyableEnvs, obstacle_to_copying
from rl_platform.tasks.user.global_random import Isolation
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs, NativeVectorEnvs
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.pettingzoo_envs import PettingZooEnvs
from rl_platform.tasks.user.probe import examine, first_env, require_second_instance
from rl_platform.workers.baselines import Baseline

SIDE_BY_SIDE = 20
MOST_FRAMES = 1000
LONGEST_FRAGMENT = 4096


class UserTask(Task):
    supports_memory = True
    rule_class = Rule
    reduction_reason = "this environment allows one instance"

    def __init__(
        self, env: UserEnvSettings, settings: Settings, given: Callable[..., Any] | None = None
    ) -> None:
        self.label, self.max_steps = env.id, settings.evaluation_steps
        self.make = Maker.from_settings(env, given)
        self.make_for_evaluation = self.make.changed(env.evaluation_args, env.evaluation_wrappers)
        self.cost_key = env.cost or (None if settings.cost_limit is None else "cost")
        self.cost_limit = settings.cost_limit
        self.reports_cost = self.cost_key is not None
        if env.single_instance or settings.collect.envs == 1:
            self.sharing = "instance" if env.single_instance else "simulator"
        self._probe(settings.network.has_cnn)
        self.training_envs = self._envs(self.make)
        self.validation_envs = self._envs(self.make_for_evaluation)
        self.rules = {name: self.rule_class(name, self.spaces) for name in env.baselines}
        self._played: dict[tuple[Policy | str, range], list[Episode]] = {}
        for rule in self.rules.values():
            rule.try_out(self.validation_envs)
        wants_native = env.native_vector and settings.collect.autoreset and not self.cost_key
        # ES and RLlib reset each environment with its own seed, and a vector form has only one.
        wants_native &= settings.algorithm.kind not in ("evolutionary", "rllib")
        if wants_native and NativeVectorEnvs.suits(self.make, self.spaces):
            self.training_envs = partial(NativeVectorEnvs, self.make, self.spaces)
        if settings.schedule.name == "rollouts":
            self.training_envs = partial(CopyableEnvs, self.make, self.spaces)

    @property
    def side_by_side(self) -> int:
        return SIDE_BY_SIDE if self.sharing == "nothing" else 1

    def obstacle_to_copying(self, any_size: bool) -> str | None:
        if not self.is_single_agent:
            return "it has several agents"
        if self.sharing != "nothing":
            return "the settings allow one environment"
        return obstacle_to_copying(self.make, self.spaces, any_size)

    def reduced_settings(self, settings: Settings) -> dict[str, int]:
        collect = settings.collect
        is_alone = (settings.actors, collect.envs, collect.processes) == (0, 1, 0)
        if self.sharing != "instance" or is_alone:
            return {}
        steps = min(collect.envs * collect.fragment, LONGEST_FRAGMENT)
        return {"actors": 0, "collect.envs": 1, "collect.fragment": steps, "collect.processes": 0}

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        assessor = Assessor(
            self.label,
            self.validation_envs,
            self.side_by_side,
            self.max_steps,
            self.make.max_steps,
            self.cost_limit,
            self.is_as_trained and self.make == self.make_for_evaluation,
            self.solved,
            self.rules,
            self._played,
        )
        return assessor.assess(policy, range(seed, seed + episodes))

    def validation_baselines(self) -> dict[str, Baseline]:
        return validation_baselines(self.rules)

    def best_rule(self, figures: Mapping[str, Any]) -> str | None:
        rules = figures.get("baselines", {})
        return max(rules, key=lambda name: rules[name]["return_mean"], default=None)

    def returns_of(self, player: Policy | str, episodes: int, seed: int) -> np.ndarray:
        seeds = range(seed, seed + episodes)
        played = self._played.get((player, seeds)) or self._play(player, seeds)
        return np.array([episode["return"] for episode in played])

    def _play(self, player: Policy | str, seeds: range) -> list[Episode]:
        with closing(self.validation_envs(min(len(seeds), self.side_by_side))) as envs:
            if isinstance(player, str):
                act = self.rules[player].acting_in(envs)
            else:
                player.seed(seeds.start)
                act = player.joint_step
            return play(envs, act, seeds, self.max_steps)

    def render_episode(self, policy: Policy, seed: int) -> tuple[list[np.ndarray], float]:
        frames: list[np.ndarray] = []
        steps = min(self.max_steps or MOST_FRAMES, MOST_FRAMES)
        make_envs = self._envs(self.make_for_evaluation.changed({"render_mode": "rgb_array"}))

        def draw(tracker: EpisodeTracker) -> None:
            frames[tracker.lengths[0] :] = [camera.render()]

        policy.seed(seed)
        try:
            envs: Any = make_envs(1)
            with closing(envs):
                camera = envs.members[0]
                play(envs, policy.joint_step, [seed], steps, draw)
        except (TypeError, NotImplementedError, gymnasium.error.Error) as error:
            raise UserError(f"--gif: {self.label} can't draw an 'rgb_array' ({error}).") from error
        if not all(isinstance(frame, np.ndarray) for frame in frames):
            return super().render_episode(policy, seed)
        return frames, camera.metadata.get("render_fps", 30)

    def _probe(self, has_images: bool) -> None:
        make, other, isolated = self.make, self.make_for_evaluation, Isolation()
        with ExitStack() as stack:
            stack.callback(make.release, probe := first_env(make))
            self.is_single_agent = isinstance(probe, gymnasium.Env)
            with isolated(0):
                self.spaces = examine(probe, self.label, self.cost_key, has_images)
            self.given_names = getattr(getattr(probe, "unwrapped", probe), "feature_names", ())
            self.inputs = source_hash(type(getattr(probe, "unwrapped", probe)))
            if self.sharing != "instance":
                require_second_instance(make, probe)
            if other != make:
                stack.callback(other.release, probe := first_env(other))
                with isolated(0):
                    theirs = examine(probe, self.label, self.cost_key, has_images)
                # Held-out data may well have another range than the training data.
                if difference := self.spaces.difference(theirs, observation_bounds=False):
                    raise UserError(
                        "env.evaluation_args or env.evaluation_wrappers: they must keep the spaces "
                        f"of training, but {difference}."
                    )
        self.solved = getattr(getattr(probe, "spec", None), "reward_threshold", None)
        self.make, self.make_for_evaluation = (
            replace(each, global_generators=frozenset(isolated.used)) for each in (make, other)
        )

    def _envs(self, make: Maker) -> Callable[[int], Envs]:
        kind = GymnasiumEnvs if self.is_single_agent else PettingZooEnvs
        return partial(kind, make, self.spaces, cost_key=self.cost_key)


def source_hash(code: Any) -> dict[str, str]:
    with suppress(TypeError, OSError):  # a class from a notebook has no file
        source = Path(inspect.getfile(code)).read_bytes()
        return {"environment code": hashlib.sha256(source).hexdigest()}
    return {}
