"""What `improve` decides before it trains: its method, its network and its first weights."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from rl_platform.algorithms.es import noise_scales
from rl_platform.algorithms.imitation import Decisions, agreement, imitate
from rl_platform.algorithms.paired_rollouts import deviation_of
from rl_platform.config import Settings, presets
from rl_platform.config.learning import ESSettings, ImproveSettings, NetworkSettings
from rl_platform.core import seeds
from rl_platform.core.errors import UserError
from rl_platform.experience.episodes import State, play, random_actions
from rl_platform.experience.rules import Rule
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import NamedWeights, load_weights, named_weights
from rl_platform.tasks.base import Task
from rl_platform.workers.factory import WorkerFactory

LEARNING_RATES = {"rollouts": 0.003, "evolution": 0.2}
SCORER_RATE = 0.03  # for rollouts; a small scorer's few weights each have further to move
FEWEST_PAIRS, PAIRS_AN_ACTOR = 16, 4
RANKING_EPISODES = 20  # by which the best of several rules is chosen
# The rule's demonstrations:
DECISIONS, FEWEST_DECISIONS, BUDGET_SHARE = 20_000, 1000, 0.1
SIDE_BY_SIDE, LONGEST_EPISODE, RANDOM_SHARE = 8, 2500, 0.05
# The noise of evolution strategies is the largest of these that changes so many decisions.
NOISES, CHANGED_SHARE, NOISE_DRAWS = 0.01 * 1.4 ** np.arange(16), 0.15, 8


def settings_for(settings: Settings, task: Task) -> tuple[dict[str, Any], str]:
    """Choose the settings that were left open, except the noise. Returns them, and a note."""
    own = settings.algorithm
    assert isinstance(own, ImproveSettings)
    if settings.env.name == "citylearn":
        raise UserError(
            "algorithm.name: improve doesn't take districts. Use a citylearn preset, whose "
            "env.correction improves on a controller."
        )
    obstacle: str | None = "the settings ask for it"
    if own.method != "evolution":
        obstacle = task.obstacle_to_copying(any_size=own.method == "rollouts")
    if not obstacle and settings.collect.processes:
        obstacle = "collect.processes keeps it in other processes"
    if obstacle and own.method == "rollouts":
        raise UserError(
            f"algorithm.method: rollouts need copies of {task.label}, but {obstacle}. "
            "Set it to evolution."
        )
    method = "evolution" if obstacle else "rollouts"
    rate = SCORER_RATE if task.spaces.has_rows and not obstacle else LEARNING_RATES[method]
    changes = {
        "algorithm.method": method,
        "algorithm.learning_rate": own.learning_rate or rate,
        "algorithm.pairs": own.pairs or max(FEWEST_PAIRS, PAIRS_AN_ACTOR * settings.actors),
        "algorithm.noise_unit": own.noise_unit or ESSettings().noise,
    }
    if own.chooses_network and not settings.network.custom:
        usual = NetworkSettings()
        for key, value in _network(task, method).items():
            if getattr(settings.network, key) == getattr(usual, key):
                changes[f"network.{key}"] = value
    how = f"evolution strategies, as {obstacle}" if obstacle else "paired rollouts"
    return changes, f"Improving by {how}."


def _network(task: Task, method: str) -> dict[str, Any]:
    """The network's settings for this method. Evolution strategies do better with few weights."""
    if task.spaces.has_rows:
        return {"kind": "scorer", "scorer": "skip", "hidden": [16]}
    return {} if method == "rollouts" else {"hidden": [32]}


def imitate_best_rule(factory: WorkerFactory, task: Task) -> tuple[NamedWeights, str]:
    """Imitate the user's best rule. Returns the weights, and a note of how well they fit."""
    settings, rule = factory.settings, best_rule(task)
    if settings.network.agents == "central":
        raise UserError("network.agents: a rule decides for one agent at a time. Use shared.")
    algorithm = factory.algorithm(factory.env_groups[0])
    rng, wanted = np.random.default_rng(settings.seed), DECISIONS
    if steps := settings.stop.steps:
        wanted = min(wanted, max(FEWEST_DECISIONS, int(BUDGET_SHARE * steps)))
    decisions = _record(factory, rule, wanted, rng)
    held_out, rest = np.split(rng.permutation(len(decisions.active)), [len(decisions.active) // 10])
    imitate(algorithm.policy, decisions.take(rest[:DECISIONS]), rng)
    share = agreement(algorithm.policy, decisions.take(held_out if len(held_out) else rest))
    return (
        named_weights(algorithm.networks),
        f"Starting from an imitation of the rule '{rule.name}', which makes {share:.1%} of its "
        "decisions.",
    )


def with_noise_calibrated(factory: WorkerFactory, start: NamedWeights) -> WorkerFactory:
    """Choose the parameter noise by its effect on the actions (Plappert et al., 2018)."""
    policy, rng = factory.policy().eval(), np.random.default_rng(factory.settings.seed)
    load_weights(policy, start, prefix="policy.")
    seen = _record(factory, policy, FEWEST_DECISIONS, rng)
    seen = seen.take(rng.permutation(len(seen.active))[:FEWEST_DECISIONS])
    parameters, scales = list(policy.network.parameters()), noise_scales(policy.network)
    centre = nn.utils.parameters_to_vector(parameters).detach()
    draws = torch.from_numpy(scales * rng.standard_normal((NOISE_DRAWS, len(scales)), np.float32))

    def change(perturbation: torch.Tensor) -> float:
        nn.utils.vector_to_parameters(centre + perturbation, parameters)
        gaps = np.abs(policy.joint_action(seen.observation, seen.mask) - seen.action)
        choices, values = np.split(gaps, [len(policy.spaces.choices)], axis=-1)
        if values.size:  # a step of one exploration deviation counts as the wanted change
            unit = policy.stages.scale.numpy() * deviation_of(policy)  # type: ignore[union-attr, operator]
            values = CHANGED_SHARE * values / np.where(unit > 0, unit, 1)
        return np.concatenate([choices > 0, values], axis=-1)[seen.active].mean()

    gentle = [x for x in NOISES if np.mean([change(x * draw) for draw in draws]) <= CHANGED_SHARE]
    noise = round(float(max(gentle, default=NOISES[0])), 3)
    return replace(
        factory, settings=presets.changed(factory.settings, {"algorithm.noise_unit": noise})
    )


def best_rule(task: Task) -> Rule:
    def score(name: str) -> float:
        return task.returns_of(name, RANKING_EPISODES, seeds.VALIDATION.start).mean()

    return task.rules[max(task.rules, key=score) if len(task.rules) > 1 else next(iter(task.rules))]


def _record(
    factory: WorkerFactory, teacher: Rule | Policy, wanted: int, rng: np.random.Generator
) -> Decisions:
    """The teacher's decisions, with a few random actions between them to widen the states seen."""
    settings, parts = factory.settings, []
    deadline = time.monotonic() + BUDGET_SHARE * 60 * (settings.stop.minutes or np.inf)
    with closing(factory.validation_envs(SIDE_BY_SIDE if factory.side_by_side else 1)) as envs:
        teach = teacher.acting_in(envs) if isinstance(teacher, Rule) else teacher.joint_step
        wander = random_actions(envs.spaces, settings.seed)

        def act(observation: np.ndarray, mask: Any, state: State) -> tuple[np.ndarray, State]:
            action = teach(observation, mask, None)[0]
            playing = np.flatnonzero(envs.active.any(axis=1))
            parts.append(Decisions(observation, action, envs.active, mask).take(playing))
            is_random = rng.random((*envs.active.shape, 1)) < RANDOM_SHARE
            return np.where(is_random, wander(observation, mask, None)[0], action), None

        longest = min(settings.evaluation_steps or LONGEST_EPISODE, LONGEST_EPISODE)
        while wanted > 0 and not (parts and time.monotonic() > deadline):
            batch = rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop, envs.count).tolist()
            wanted -= int(sum(episode["length"] for episode in play(envs, act, batch, longest)))
    return Decisions.joined(parts)
