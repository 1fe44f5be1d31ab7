"""Builds the environment that a user's settings name."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, parse_env_id
from gymnasium.vector import VectorEnv

from rl_platform.config.env import UserEnvSettings, Wrapper
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import NEEDS_THE_CODE, import_callable, import_module, is_nameless
from rl_platform.tasks.user.global_random import Isolation

CONSTRUCTION_SEED = 2**32 - 1  # no episode has it
TURN_BASED = "turn-based games are not supported, only those in which all agents act at once."


@dataclass
class SingleInstance:
    """The only instance of an environment that allows no second, with a count of its users."""

    env: Any = None
    users: int = 0


@dataclass(frozen=True)
class Maker:
    """Makes environments. It holds the imported objects, so workers need no registry."""

    label: str
    source: EnvSpec | Callable[..., Any]
    args: dict[str, Any]
    wrappers: list[Callable[[Any], Any]]
    max_steps: int | None
    single_instance: SingleInstance | None = None
    global_generators: frozenset[str] = frozenset()  # those that its episodes are known to use

    @classmethod
    def from_settings(cls, settings: UserEnvSettings, given: Callable[..., Any] | None) -> "Maker":
        source, wrappers = given or _find(settings.id), _imported(settings.wrappers)
        single_instance = SingleInstance() if settings.single_instance else None
        return cls(
            settings.id, source, settings.args, wrappers, settings.max_steps, single_instance
        )

    def changed(self, args: Mapping[str, Any], wrappers: list[Wrapper] | None = None) -> "Maker":
        layers = self.wrappers if wrappers is None else _imported(wrappers)
        return replace(self, args={**self.args, **args}, wrappers=layers)

    def __call__(self) -> Any:
        if self.single_instance is None:
            return self._make()
        if not self.single_instance.users:
            self.single_instance.env = self._make()
        self.single_instance.users += 1
        return self.single_instance.env

    def release(self, env: Any) -> None:
        if self.single_instance:
            self.single_instance.users -= 1
            if self.single_instance.users:
                return
            self.single_instance.env = None
        env.close()

    @property
    def has_vector_form(self) -> bool:
        is_plain = not (self.wrappers or self.single_instance or self.global_generators)
        return is_plain and bool(getattr(self.source, "vector_entry_point", None))

    def vector(self, count: int) -> VectorEnv:
        assert isinstance(self.source, EnvSpec)
        limit: dict[str, Any] = {"max_episode_steps": self.max_steps} if self.max_steps else {}
        with Isolation()(CONSTRUCTION_SEED):
            return gymnasium.make_vec(self.source, count, "vector_entry_point", **self.args | limit)

    def _make(self) -> Any:
        """Make an instance under a fixed seed, so that a random constructor gives all the same."""
        with Isolation()(CONSTRUCTION_SEED):
            return self._construct()

    def _construct(self) -> Any:
        args = copy.deepcopy(self.args)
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


def _imported(wrappers: list[Wrapper]) -> list[Callable[[Any], Any]]:
    return [partial(import_callable(each.id, "env.wrappers"), **each.args) for each in wrappers]


def _find(reference: str) -> EnvSpec | Callable[..., Any]:
    """Resolve `module:callable`, a Gymnasium id, or `module:id` where the module registers it."""
    if is_nameless(reference):
        raise UserError(f"env.id: this run's environment was given as code. {NEEDS_THE_CODE}")
    module_name, _, name = reference.rpartition(":")
    if module_name:
        module = import_module(module_name, "env.id")
        if name == "parallel_env" and hasattr(module, "raw_env") and not hasattr(module, name):
            raise UserError(f"env.id: {module_name} has no parallel_env, and {TURN_BASED}")
        is_registered = any(name in (s.name, s.id) for s in gymnasium.registry.values())
        could_be_code = all(part.isidentifier() for part in name.split("."))
        if hasattr(module, name.partition(".")[0]) or (could_be_code and not is_registered):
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
