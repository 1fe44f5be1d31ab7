"""Makes a user's environment and takes one step, to learn its spaces and catch mistakes early."""

import inspect
import traceback
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import FrameStackObservation, TimeLimit

from rl_platform.core import seeds
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.conformance import checker
from rl_platform.core.spaces.images import FrameStack
from rl_platform.core.spaces.masks import find_mask
from rl_platform.experience.episodes import random_actions
from rl_platform.tasks.user.gymnasium_envs import mask_of
from rl_platform.tasks.user.maker import TURN_BASED, Maker

SINGLE_AGENT = None  # the name of a Gymnasium environment's one agent


def first_env(make: Maker) -> Any:
    name = make.label
    try:
        env = make()
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        needs_box2d = "box2d" in str(error).lower()
        remedy = "Run: pip install 'rl-platform[box2d]'" if needs_box2d else error
        raise UserError(f"env.id: {name} needs a package that is missing. {remedy}") from error
    except Exception as error:
        if not (make.args or make.wrappers or "argument" in str(error)):
            raise
        reason = str(error).partition(" was raised from the environment creator")[0]
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"env.args or env.wrappers: making {name} raised {type(error).__name__}: {reason} "
            f"({place.filename}, line {place.lineno})."
        ) from error
    if not isinstance(env, gymnasium.Env):
        from pettingzoo import AECEnv, ParallelEnv

        if isinstance(env, AECEnv):
            has_other_form = getattr(env, "metadata", {}).get("is_parallelizable")
            remedy = " This one has such a form: name its parallel_env." if has_other_form else ""
            raise UserError(f"env.id: {name} is played in turns, and {TURN_BASED}{remedy}")
        if not isinstance(env, ParallelEnv):
            raise UserError(
                f"env.id: {name} returned a {type(env).__name__}. It must return one "
                "gymnasium.Env, or a PettingZoo ParallelEnv."
            )
    return env


def require_second_instance(make: Maker, first: Any) -> None:
    remedy = "If only one can exist at a time, set env.single_instance=true."
    try:
        second = make()
    except Exception as error:
        raise UserError(
            f"env.id: making a second {make.label} raised {type(error).__name__}: "
            f"{str(error).rstrip('.')}. {remedy}"
        ) from error
    if getattr(second, "unwrapped", second) is getattr(first, "unwrapped", first):
        raise UserError(
            f"env.id: it returns the same object each time. Make a new one in each call. {remedy}"
        )
    make.release(second)


def examine(env: Any, label: str, cost_key: str | None, has_images: bool) -> Spaces:
    _require_no_running_statistics(env)
    observations, infos = _reset(env, label)
    masks = {name: _mask(env, seen, infos.get(name, {})) for name, seen in observations.items()}
    spaces = _spaces(env, any(mask is not None for mask in masks.values()), has_images)
    numbers = {name: agent for agent, name in enumerate(spaces.names or [SINGLE_AGENT])}
    later, rewards, _, _, infos = _step(env, _allowed_actions(spaces, numbers, masks))
    for step, shown in enumerate((observations, later)):
        for name in numbers.keys() & shown.keys():
            if fault := checker(spaces.observations[numbers[name]])(shown[name]):
                raise UserError(
                    f"env: an observation doesn't fit its observation_space. {label} gave {fault} "
                    f"at step {step} of an episode. Correct one of them."
                )
    # A mask may come only with steps, or only for an agent that joins later.
    later_masks = [find_mask(seen, infos.get(name, {})) for name, seen in later.items()]
    later_masks += [
        each.get("action_mask") for each in spaces.observations if isinstance(each, Dict)
    ]
    if any(mask is not None for mask in later_masks):
        spaces = replace(spaces, has_masks=True)
    if not all(map(_is_number, rewards.values())):
        raise UserError("env: a reward must be one number. Sum its parts, or weigh them.")
    costs = [info[cost_key] for info in infos.values() if cost_key in info]
    if cost_key and not (costs and all(map(_is_number, costs))):
        raise UserError(
            f"env.cost: a step gives no number as info['{cost_key}']. Report one in every "
            "step, or set env.cost to the key that holds it."
        )
    return spaces


def _require_no_running_statistics(env: Any) -> None:
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.NormalizeObservation):
            raise UserError(
                "env: NormalizeObservation's statistics can't be saved with a policy. "
                "Remove it, and set env.normalise=true."
            )
        env = env.env


def _reset(env: Any, label: str) -> tuple[Mapping[Any, Any], Mapping[Any, Any]]:
    """The first observations and infos, by agent."""
    try:
        inspect.signature(getattr(env, "unwrapped", env).reset).bind(seed=0)
    except TypeError as error:
        raise UserError("env: define reset(self, *, seed=None, options=None).") from error
    _reset_with_seed(env, seeds.TRAINING[-1], label)
    first = _reset_with_seed(env, 0, label)
    if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
        raise UserError("env: reset must return (observation, info).")
    if isinstance(env, gymnasium.Env):
        return {SINGLE_AGENT: first[0]}, {SINGLE_AGENT: first[1]}
    return {name: first[0].get(name) for name in env.agents}, first[1]


def _reset_with_seed(env: Any, seed: int, label: str) -> Any:
    try:
        return env.reset(seed=seed)
    except Exception as error:
        if not any(_can_reset(env, other) for other in (None, 0, 1) if other != seed):
            raise
        raise UserError(
            f"env: {label}'s reset(seed={seed}) raised {type(error).__name__}: "
            f"{str(error).rstrip('.')}. It must take any seed from 0 to {seeds.TRAINING[-1]:,}: "
            f"evaluation passes seeds from 0, validation from {seeds.VALIDATION.start:,} and "
            f"training from {seeds.TRAINING.start:,}. To pick one of n scenarios, use "
            "self.np_random.integers(n) after super().reset(seed=seed)."
        ) from error


def _can_reset(env: Any, seed: int | None) -> bool:
    try:
        env.reset(seed=seed)
    except Exception:
        return False
    return True


def _step(env: Any, actions: dict[Any, Any]) -> list[Mapping[Any, Any]]:
    is_single_agent = isinstance(env, gymnasium.Env)
    outcome = env.step(actions[SINGLE_AGENT] if is_single_agent else actions)
    if not (isinstance(outcome, tuple) and len(outcome) == 5 and isinstance(outcome[4], dict)):
        raise UserError("env: step must return (observation, reward, terminated, truncated, info).")
    return [{SINGLE_AGENT: part} if is_single_agent else part for part in outcome]


def _mask(env: Any, observation: Any, info: dict[str, Any]) -> Any:
    is_single_agent = isinstance(env, gymnasium.Env)
    return mask_of(env, observation, info) if is_single_agent else find_mask(observation, info)


def _spaces(env: Any, has_masks: bool, has_images: bool) -> Spaces:
    if isinstance(env, gymnasium.Env):
        if not (hasattr(env, "observation_space") and hasattr(env, "action_space")):
            raise UserError("env: give it an observation_space and an action_space.")
        return Spaces(
            (env.observation_space,),
            (env.action_space,),
            has_masks,
            None,
            has_images,
            _frame_stack(env),
        )
    names = tuple(getattr(env, "possible_agents", ()))
    if not (set(env.agents) <= set(names) and all(isinstance(name, str | int) for name in names)):
        raise UserError("env: list every agent in possible_agents, each by a text or a number.")
    observations, actions = (
        tuple(map(f, names)) for f in (env.observation_space, env.action_space)
    )
    return Spaces(observations, actions, has_masks, names, has_images)


def _frame_stack(env: Any) -> FrameStack | None:
    """The frame stacking, if no outer wrapper can change or skip an observation."""
    while type(env) is TimeLimit or isinstance(
        env, gymnasium.RewardWrapper | gymnasium.ActionWrapper
    ):
        env = env.env
    if type(env) is not FrameStackObservation or not isinstance(env.observation_space, Box):
        return None
    if env.padding_type not in ("reset", "zero") or env.stack_size == 1:
        return None
    is_exact = env.padding_type == "reset" or not np.any(env.padding_value)
    return FrameStack(env.stack_size, env.padding_type == "zero") if is_exact else None


def _allowed_actions(spaces: Spaces, numbers: dict[Any, int], masks: dict[Any, Any]) -> dict:
    allowed = None
    if spaces.full_mask is not None:
        allowed = spaces.full_mask[None].copy()
        for name, mask in masks.items():
            spaces.encode_mask(numbers[name], mask, allowed[0, numbers[name]])
    (action,), _ = random_actions(spaces, 0)(np.empty((1, spaces.agents)), allowed, None)
    return {name: spaces.decode_action(numbers[name], action[numbers[name]]) for name in masks}


def _is_number(value: Any) -> bool:
    return np.size(value) == 1 and np.asarray(value).dtype.kind in "biuf"
