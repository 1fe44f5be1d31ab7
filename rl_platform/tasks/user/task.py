"""A user's own environment as a task."""

import hashlib
import inspect
from collections.abc import Callable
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
from rl_platform.policies.policy import Policy
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.user.assessment import Assessor
from rl_platform.tasks.user.global_random import Isolation
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs, NativeVectorEnvs
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.pettingzoo_envs import PettingZooEnvs
from rl_platform.tasks.user.probe import examine, first_env, require_second_instance

SIDE_BY_SIDE = 20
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
        self.cost_limit = settings.cost_limit
        self.reports_cost = self.cost_key is not None
        if env.single_instance or settings.collect.envs == 1:
            self.sharing = "instance" if env.single_instance else "simulator"
        self._probe(settings.network.has_cnn)
        self.training_envs = self._envs(self.make)
        self.validation_envs = self._envs(self.make_for_evaluation)
        wants_native = env.native_vector and settings.collect.autoreset and not self.cost_key
        # ES and RLlib reset each environment with its own seed, and a vector form has only one.
        wants_native &= settings.algorithm.kind not in ("evolutionary", "rllib")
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
        assessor = Assessor(
            self.label,
            self.validation_envs,
            SIDE_BY_SIDE if self.sharing == "nothing" else 1,
            self.max_steps,
            self.make.max_steps,
            self.cost_limit,
            self.is_as_trained and self.make == self.make_for_evaluation,
            self.solved,
        )
        return assessor.assess(policy, range(seed, seed + episodes))

    def film(self, policy: Policy, seed: int) -> tuple[list[np.ndarray], float]:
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
            return super().film(policy, seed)
        return frames, camera.metadata.get("render_fps", 30)

    def _probe(self, has_images: bool) -> None:
        make, other, isolated = self.make, self.make_for_evaluation, Isolation()
        with ExitStack() as stack:
            stack.callback(make.release, probe := first_env(make))
            self.is_single_agent = isinstance(probe, gymnasium.Env)
            with isolated(0):
                self.spaces = examine(probe, self.label, self.cost_key, has_images)
            self.inputs = _source_hash(getattr(probe, "unwrapped", probe))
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


def _source_hash(env: Any) -> dict[str, str]:
    with suppress(TypeError, OSError):  # a class from a notebook has no file
        source = Path(inspect.getfile(type(env))).read_bytes()
        return {"environment code": hashlib.sha256(source).hexdigest()}
    return {}
