"""A user's simulator as a task."""

import math
import sys
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from rl_platform.config import Settings
from rl_platform.config.env import SimulatorSettings, UserEnvSettings
from rl_platform.core import seeds
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import import_callable
from rl_platform.experience.episodes import State, play
from rl_platform.policies.candidates import candidate_rows, candidate_spaces, features_of
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.tasks.simulator.env import CandidateRule, SimulatorEnv
from rl_platform.tasks.simulator.episode import Episode, Simulator
from rl_platform.tasks.user.global_random import Isolation
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.task import UserTask, source_hash

PROBE_SEEDS = (0, seeds.TRAINING[-1])
ROWS_MULTIPLE, MOST_ROWS = 8, 256


class SimulatorTask(UserTask):
    rule_class = CandidateRule
    reduction_reason = "two calls of this simulator don't repeat their results side by side"

    def __init__(self, env: SimulatorSettings, settings: Settings) -> None:
        simulate = import_callable(env.simulator, "env.simulator")
        # Half the timeout, so that a hang is named here before its actor is replaced for it.
        timeout_s = settings.faults.timeout_s / 2
        simulator = Simulator(env.simulator, partial(simulate, **env.args), timeout_s)
        features, rows = _survey(simulator, env.features)
        make = partial(SimulatorEnv, simulator, features, rows)
        maker = Maker(env.simulator, make, {}, [], None)
        as_environment = UserEnvSettings(
            id=env.simulator,
            baselines=env.baselines,
            single_instance=not _can_interleave(maker, features, rows),
        )
        super().__init__(as_environment, settings, make)
        self.candidate_features, self.inputs = features, source_hash(simulate)

    def obstacle_to_copying(self, any_size: bool) -> str:
        return "the simulator owns its loop"

    def reduced_settings(self, settings: Settings) -> dict[str, int]:
        """Use one environment for each actor, if episodes can't share a process."""
        one_each = {"collect.envs": max(1, settings.actors), "collect.processes": 0}
        is_reduced = (settings.collect.envs, settings.collect.processes) == tuple(one_each.values())
        return {} if self.sharing != "instance" or is_reduced else one_each

    def settings_for(self, spec: PolicySpec) -> dict[str, Any]:
        features = spec.candidate_features
        return {} if features in (None, self.candidate_features) else {"env.features": features}

    def adopt(self, policy: Policy) -> Policy:
        """Resize a saved policy to this task's rows. Its weights suit any number of candidates."""
        if policy.spec.candidate_features != self.candidate_features:
            raise UserError(
                f"The policy reads {policy.spec.candidate_features}, and {self.label} gives "
                f"{self.candidate_features}. Set env.features to the policy's."
            )
        resized = Policy(policy.spec.model_copy(update={"spaces": self.spaces}))
        resized.load_state_dict(policy.state_dict())
        return resized.eval().requires_grad_(False)


def _survey(simulator: Simulator, features: list[str] | None) -> tuple[list[str], int]:
    """Play the candidates in turn, to learn their features and how many rows they need."""
    most = 0
    for seed in PROBE_SEEDS:
        with Isolation()(seed), closing(Episode(simulator, seed)) as episode:
            while decision := episode.decision:
                try:
                    features = features or features_of(decision.candidates, decision.context)
                    count = len(candidate_rows(features, decision.candidates, decision.context))
                except UserError as error:
                    raise episode.fault(error) from None
                most = max(most, count)
                episode.answer(episode.decisions % count)
    if not (features and most):
        raise UserError(f"env.simulator: {simulator.name} never calls choose. Call it to decide.")
    return features, min(ROWS_MULTIPLE * math.ceil(most / ROWS_MULTIPLE), MOST_ROWS)


def _can_interleave(make: Maker, features: list[str], rows: int) -> bool:
    """Whether episodes keep their totals when they take turns. Shared state prevents that."""

    def totals(count: int) -> list[Any]:
        with closing(GymnasiumEnvs(make, candidate_spaces(features, rows), count, None)) as envs:

            def in_turn(observation: np.ndarray, mask: Any, state: State) -> tuple[Any, State]:
                choices = [each.episode.decisions % len(each.offered) for each in envs.members]
                return np.reshape(choices, (count, 1, 1)), None

            return play(envs, in_turn, PROBE_SEEDS, sys.maxsize)

    alone = totals(1)
    with suppress(UserError):
        return totals(len(PROBE_SEEDS)) == alone
    return False
