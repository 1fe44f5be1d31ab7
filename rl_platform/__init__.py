"""Reinforcement learning on Ray for operations problems.

Importing this is quick: each function loads what it needs when it is called.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rl_platform.core.callbacks import Callback, CallbackList, MetricsFunction
from rl_platform.core.errors import RunError, UserError
from rl_platform.core.user_code import reference_to

if TYPE_CHECKING:
    from rail_env import Scenario
    from rl_platform.cluster.tune.trainable import Trainable
    from rl_platform.config import Settings
    from rl_platform.policies.networks import CustomNetwork
    from rl_platform.policies.policy import Policy
    from rl_platform.reports.results import Results
    from rl_platform.training.launch import Result

__all__ = [
    "Callback",
    "RunError",
    "UserError",
    "dispatch",
    "evaluate",
    "load_policy",
    "load_results",
    "register_rllib_envs",
    "resume",
    "train",
    "trainable",
]


def train(
    preset: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    actors: int | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    env: Callable[..., Any] | None = None,
    callbacks: Sequence[Callback | MetricsFunction] = (),
) -> "Result":
    """Train as `rlp train` does, from a preset's name or a YAML file.

    `overrides` holds settings by dotted key, such as `{"env.id": "Acrobot-v1"}`. `env` makes an
    environment, in place of `env.id`. The result has the run's `path` and its final `evaluation`.
    With `resume`, a run that the same call began in `out` is continued, or returned if finished.
    """
    from rl_platform.config import Settings, presets
    from rl_platform.config.overrides import validated

    if resume and not out:
        raise UserError("--resume: add --out, to name the folder that each attempt should use.")
    options = {"actors": actors, "seed": seed}
    changes = {**(overrides or {}), **{k: v for k, v in options.items() if v is not None}}
    changes |= _naming(env)
    source, place = os.fspath(preset), os.fspath(out) if out else None
    data = presets.combined(presets.read(source), changes, minutes, steps)
    given, listeners = presets.as_given(data, source), _listeners(callbacks)

    from rl_platform.runs.directory import RunDirectory
    from rl_platform.training import display, startup

    with display.console_display() as console:
        console.say(startup.first_line(validated(Settings, data, source), place))
        if resume and place and RunDirectory.find(place):
            from rl_platform.training import retry

            return retry.retry(place, given, console, env, listeners)
        settings = presets.sized_for_cluster(data, source, _cluster_cores)
        with startup.workers_preloading(settings):
            from rl_platform.training import launch

            return launch.start(settings, Path(preset).stem, place, console, env, listeners, given)


def trainable(
    preset: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    env: Callable[..., Any] | None = None,
) -> "type[Trainable]":
    """A class for your own `ray.tune.Tuner`, whose config holds more settings by dotted key.

    A trial reports after each twentieth of its budget, and reserves its own actors and learner.
    `load_policy` takes the folder of any of its checkpoints.
    """
    from rl_platform.sweeps.trainable import trainable_for

    changes = {**(overrides or {}), **_naming(env)}
    return trainable_for(os.fspath(preset), changes, minutes, steps, env)


def resume(
    run: str | os.PathLike[str],
    *,
    actors: int | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    env: Callable[..., Any] | None = None,
    callbacks: Sequence[Callback | MetricsFunction] = (),
    trust: bool = False,
) -> "Result":
    """Continue a run as `rlp resume` does, with the code that `train` was given.

    `trust` allows the code that somebody else's run names.
    """
    from rl_platform.training import display, launch

    changes = {**_naming(env), **({} if actors is None else {"actors": actors})}
    listeners = _listeners(callbacks)
    with display.console_display() as console:
        place = os.fspath(run)
        return launch.resume(place, minutes, steps, console, changes, env, listeners, trust)


def evaluate(
    run: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    env: Callable[..., Any] | None = None,
    trust: bool = False,
) -> dict[str, Any]:
    """What `rlp evaluate --json` prints. `trust` allows the code that somebody else's run names."""
    from rl_platform.training import evaluation

    changes = {**(overrides or {}), **_naming(env)}
    return evaluation.evaluate(os.fspath(run), episodes, seed, changes, None, env, trust).figures


def load_policy(
    run: str | os.PathLike[str], network: "CustomNetwork | None" = None, *, trust: bool = False
) -> "Policy":
    """A run's best policy, or the one in a policy file. Needs neither Ray nor the environment.

    If the run set `network.custom`, pass that callable as `network`, or `trust` to import it.
    """
    from rl_platform.runs.policy_file import SavedPolicy
    from rl_platform.runs.trust import trusted_network

    if trust and not network:
        network = trusted_network(os.fspath(run), is_given=True)
    return SavedPolicy.load(os.fspath(run)).build(network)


def load_results(*runs: str | os.PathLike[str]) -> "Results":
    """Runs and sweeps as three pandas frames: `runs`, `curves` and `summary`."""
    from rl_platform.reports.results import Study

    return Study.read([os.fspath(run) for run in runs]).results()


def dispatch(
    scenario: "str | os.PathLike[str] | Scenario",
    router: str | os.PathLike[str] = "tuned",
    *,
    changes: Sequence[str] = (),
    previous: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    threshold_t: float | None = None,
    episodes: int = 100,
    seed: int = 0,
) -> dict[str, Any]:
    """Each train's next order: what `rlp rail dispatch --json` prints.

    `previous` is an earlier plan's file, or an earlier result of this function.
    """
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.dispatch import make_dispatch
    from rl_platform.apps.rail.planning.orders import dispatch_data

    changes = [changes] if isinstance(changes, str) else changes
    case = open_case(scenario, os.fspath(router), changes, gives_orders=True)
    return dispatch_data(make_dispatch(case, episodes, seed, previous, threshold_t))


def register_rllib_envs() -> None:
    """Name two environments to RLlib: "rail", and "citylearn", which has an agent per building.

    Their `env_config` takes the settings under `env`, such as `{"scenario": "harvest"}`.
    """
    from rl_platform.training.rllib import register_envs

    register_envs()


def _cluster_cores(settings: "Settings") -> int | None:
    from rl_platform.cluster.connection import cluster_cores

    return cluster_cores(settings.resources.actor_labels)


def _naming(env: Callable[..., Any] | None) -> dict[str, str]:
    if env is not None and not callable(env):
        raise UserError(
            "env: pass a class or a function that makes an environment, such as "
            "lambda: gymnasium.make('CartPole-v1'), since a run needs several."
        )
    return {} if env is None else {"env.id": reference_to(env)}


def _listeners(callbacks: Sequence[Callback | MetricsFunction]) -> CallbackList:
    listeners = CallbackList(callbacks if isinstance(callbacks, Sequence) else [callbacks])
    if "ray.tune" in sys.modules:
        from rl_platform.cluster.tune import session

        if session.is_in_a_trial():
            listeners.callbacks.append(session.TuneReporter())
    return listeners
