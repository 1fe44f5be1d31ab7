"""Builds the environment that a user's settings name."""

import copy
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, parse_env_id
from gymnasium.vector import VectorEnv

from rl_platform.config.env import UserEnvSettings
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import import_callable, search_working_directory


@dataclass(frozen=True)
class Maker:
    """Holds what the names stand for, so that workers need no registry."""

    source: EnvSpec | Callable[..., Any]
    args: dict[str, Any]
    wrappers: list[Callable[[Any], Any]]
    max_steps: int | None

    @classmethod
    def from_settings(cls, settings: UserEnvSettings) -> "Maker":
        wrappers: list[Callable[[Any], Any]] = [
            partial(import_callable(wrapper.id, "env.wrappers"), **wrapper.args)
            for wrapper in settings.wrappers
        ]
        return cls(_find(settings.id), settings.args, wrappers, settings.max_steps)

    def __call__(self, **extra_args: Any) -> Any:
        args = copy.deepcopy(self.args) | extra_args
        if isinstance(self.source, EnvSpec):
            unlimited = {"max_episode_steps": -1} if self.max_steps else {}
            env = gymnasium.make(self.source, disable_env_checker=True, **args | unlimited)
        else:
            env = self.source(**args)
        for wrap in self.wrappers:
            env = wrap(env)
        if self.max_steps and isinstance(env, gymnasium.Env):
            return gymnasium.wrappers.TimeLimit(env, self.max_steps)
        return env

    @property
    def has_vector_form(self) -> bool:
        return bool(getattr(self.source, "vector_entry_point", None)) and not self.wrappers

    def vector(self, count: int) -> VectorEnv:
        assert isinstance(self.source, EnvSpec)
        limit: dict[str, Any] = {"max_episode_steps": self.max_steps} if self.max_steps else {}
        return gymnasium.make_vec(self.source, count, "vector_entry_point", **self.args | limit)


def several(make: Callable[[], Any], count: int) -> list[Any]:
    envs = [make() for _ in range(count)]
    if len({id(getattr(env, "unwrapped", env)) for env in envs}) < count:
        raise UserError(
            "env.id: it returns the same object each time. Make a new one in each call."
        )
    return envs


def _find(reference: str) -> EnvSpec | Callable[..., Any]:
    """A callable, or an id, which may come after the module that registers it."""
    module, _, name = reference.rpartition(":")
    if module:
        search_working_directory()
        try:
            found = hasattr(importlib.import_module(module), name.partition(".")[0])
        except (ImportError, ValueError, TypeError):
            found = True  # import_callable says what is wrong
        if found or not any(name in (s.name, s.id) for s in gymnasium.registry.values()):
            return import_callable(reference, "env.id")
    try:
        namespace, stem, version = parse_env_id(name)
        if version is None and (latest := find_highest_version(namespace, stem)) is not None:
            name = f"{name}-v{latest}"
        return gymnasium.spec(name)
    except gymnasium.error.Error as error:
        raise UserError(
            f"env.id: {error} For an environment of your own, write module:callable."
        ) from error
