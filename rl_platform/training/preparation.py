"""Everything that can be checked, and refused, before a run starts."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from rl_platform.algorithms import ALGORITHMS, algorithm_for
from rl_platform.algorithms.base import Algorithm
from rl_platform.config import Settings
from rl_platform.config.learning import OffPolicySettings
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.user_code import import_callable
from rl_platform.policies.networks import CustomNetwork
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import NamedWeights, named_weights
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.base import Task
from rl_platform.workers.factory import WorkerFactory

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
BOOKKEEPING_BYTES = 48  # of a step in replay: its outcome's row, its age and the sum tree
MOST_WEIGHTS = 500_000_000


def make_factory(settings: Settings, task: Task) -> WorkerFactory:
    spec = PolicySpec(
        spaces=task.spaces,
        network=settings.network,
        head=ALGORITHMS[settings.algorithm.name].head(settings.algorithm, task.spaces),
        normalise=settings.env.normalise,
        feature_map=task.feature_map,
        base_rule=task.base_rule,
        cooperation=task.cooperation,
        choice_names=task.choice_names,
    )
    if settings.cost_limit is not None and not task.reports_cost:
        raise UserError(
            f"algorithm.cost_limit: {task.label} reports no cost to limit. Leave it out, "
            "or for a district set env.district.limits."
        )
    _require_network_to_suit(settings, task.spaces)
    _require_memory(settings, task.spaces)
    factory = WorkerFactory(
        settings,
        spec,
        task.training_envs,
        task.validation_envs,
        custom_network(settings),
        _custom_algorithm(settings),
    )
    if factory.custom_network or factory.custom_algorithm:
        factory.algorithm(factory.env_groups[0])  # so that it fails here, if it will
    return factory


def custom_network(settings: Settings) -> CustomNetwork | None:
    reference = settings.network.custom
    return import_callable(reference, "network.custom") if reference else None


def first_networks(factory: WorkerFactory) -> NamedWeights | None:
    """From `init_from`: its whole policy, and those of its other networks that fit."""
    if (source := factory.settings.init_from) is None:
        return None
    saved = SavedPolicy.load(source)
    fresh = named_weights(factory.algorithm(factory.env_groups[0]).networks)

    def layout(weights: NamedWeights, network: str) -> dict[str, tuple[int, ...]]:
        return {name: a.shape for name, a in weights.items() if name.split(".")[0] == network}

    names = {name.split(".")[0] for name in fresh}
    fitting = {name for name in names if layout(fresh, name) == layout(saved.networks, name)}
    theirs, ours = saved.spec, factory.spec
    same_kind = (theirs.head, theirs.network.activation) == (ours.head, ours.network.activation)
    if "policy" not in fitting or not same_kind:
        raise UserError(
            f"init_from: the policy in {source} doesn't fit this run's. Use the same algorithm, "
            "'network' settings and env.normalise, and an environment with the same spaces."
        )
    return fresh | {name: a for name, a in saved.networks.items() if name.split(".")[0] in fitting}


def _custom_algorithm(settings: Settings) -> type[Algorithm] | None:
    if (reference := getattr(settings.algorithm, "custom", None)) is None:
        return None
    found = import_callable(reference, "algorithm.custom")
    ours = algorithm_for(settings.algorithm)
    if not (isinstance(found, type) and issubclass(found, ours)):
        raise UserError(
            f"algorithm.custom: {reference} must subclass {ours.__module__}.{ours.__name__}."
        )
    return found


def _require_network_to_suit(settings: Settings, spaces: Spaces) -> None:
    network, shape = settings.network, spaces.observation_shape
    if network.agents == "central" and spaces.agents > 1 and settings.algorithm.name == "dqn":
        raise UserError("network.agents: dqn can't choose for several agents at once. Use ppo.")
    if network.custom and network.agents == "tagged":
        raise UserError("network.agents: a custom network can't be tagged. Use shared or separate.")
    a_row_for_each_choice = len(shape) == 2 and spaces.choices == shape[:1]
    if network.kind == "scorer" and not (a_row_for_each_choice and network.agents != "central"):
        raise UserError(
            "network.kind: a scorer needs an observation with a row for each discrete action, "
            f"and this one has shape {shape}. Set network.kind=mlp."
        )
    widths = np.array([np.prod(shape), *network.hidden], float)
    if not network.custom and (weights := widths[:-1] @ widths[1:]) > MOST_WEIGHTS:
        raise UserError(
            f"network.hidden: that makes {weights:,.0f} weights, and the limit is "
            f"{MOST_WEIGHTS:,}. Use fewer or narrower layers."
        )


def _require_memory(settings: Settings, spaces: Spaces) -> None:
    observation = np.prod(spaces.observation_shape) * np.dtype(spaces.observation_dtype).itemsize
    agent_bytes = int(observation) + 8 * spaces.action_size + sum(spaces.choices) + 9
    step_bytes = spaces.agents * agent_bytes + BOOKKEEPING_BYTES
    kept = {"collect.envs or collect.fragment": settings.collect.envs * settings.collect.fragment}
    if isinstance(algorithm := settings.algorithm, OffPolicySettings):
        replays = max(1, settings.actors) if settings.schedule.name == "merge" else 1
        kept["algorithm.replay.capacity"] = algorithm.replay.capacity * replays
    for setting, steps in kept.items():
        # A checkpoint holds a second copy, in the driver, while it is written.
        if (needed := 2 * steps * step_bytes) > (memory := _memory_bytes()):
            raise UserError(
                f"Keeping and saving {steps:,} steps takes {needed / 1e9:,.1f} GB of memory, "
                f"and this machine has {memory / 1e9:,.1f} GB. Lower {setting}: "
                f"{memory // (4 * step_bytes):,} steps would take half of it."
            )


def _memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
