"""Whether a run fits in memory, checked before it starts."""

import math
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import torch

from rl_platform.config import Settings
from rl_platform.config.learning import CrossQSettings, OffPolicySettings
from rl_platform.core.errors import UserError
from rl_platform.experience.device_replay import bytes_of_a_step
from rl_platform.policies.cnn import ImageEncoder
from rl_platform.policies.spec import PolicySpec

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
COPIES_OF_STEPS = 3  # the learner's, a checkpoint's on its way to the driver, and the file's
MOST_WEIGHTS = 500_000_000
# Of each weight: up to five networks, Adam's three buffers, and the copies sent and saved.
BYTES_PER_WEIGHT = 4 * (5 + 3 * 3) * COPIES_OF_STEPS
BYTES_PER_MEMBER = 4 * 3  # of each weight, in a population


def count_weights(spec: PolicySpec) -> int:
    """Roughly the weights of the policy's dense layers, which may be too large to build."""
    network, shape = spec.network, spec.spaces.observation_shape
    widths = [math.prod(shape), *network.hidden]
    if layout := spec.spaces.image_layout:
        widths[0] = ImageEncoder(layout.images)(torch.zeros(1, layout.size)).shape[1]
    count = 6 * widths[-1] ** 2 * spec.has_memory
    if network.kind == "scorer":  # all rows share its weights
        widths[0] = shape[-1]
        if network.scorer == "pooled":  # its second layer takes a row and the mean of all rows
            widths += network.hidden if len(network.hidden) == 1 else []
            count += widths[1] * widths[2]
    count += sum(inputs * outputs for inputs, outputs in pairwise(widths))
    return count * (spec.controllers if network.agents == "separate" else 1)


def count_critic_weights(settings: Settings, spec: PolicySpec) -> int:
    """Roughly the weights of a critic that has widths of its own, or else 0."""
    if not isinstance(settings.algorithm, CrossQSettings):
        return 0
    network = spec.network.model_copy(update={"hidden": settings.algorithm.critic_hidden})
    return count_weights(spec.model_copy(update={"network": network}))


def require_memory(settings: Settings, spec: PolicySpec) -> None:
    memory, spaces = _memory_bytes(), spec.spaces
    weights, most = count_weights(spec), min(MOST_WEIGHTS, memory // BYTES_PER_WEIGHT)
    for setting, count in (
        ("network.hidden", 0 if spec.network.custom else weights),
        ("algorithm.critic_hidden", count_critic_weights(settings, spec)),
    ):
        if count > most:
            raise UserError(
                f"{setting}: that makes {count:,} weights, and with {memory / 1e9:,.1f} GB of "
                f"memory the limit is {most:,}. Use fewer or narrower layers."
            )
    members = settings.collect.envs * (settings.algorithm.kind == "evolutionary")
    if (needed := members * weights * BYTES_PER_MEMBER) > memory:
        raise UserError(
            f"collect.envs: es gives each of {members:,} environments its own {weights:,} weights, "
            f"which takes {needed / 1e9:,.1f} GB of this machine's {memory / 1e9:,.1f}. Use fewer."
        )
    state = 4 * spec.network.hidden[-1] * spec.has_memory * spaces.agents
    step_bytes = COPIES_OF_STEPS * (bytes_of_a_step(spaces) + state)
    kept = {"collect.envs or collect.fragment": settings.collect.envs * settings.collect.fragment}
    if getattr(settings.algorithm, "anchor", None):  # each actor keeps its own steps
        rows = spaces.observation_shape[0] if spec.network.scorer == "context" else 1
        step_bytes //= max(1, rows // 4)  # of a context scorer, only a few rows are kept
        kept = {name: steps // max(1, settings.actors) for name, steps in kept.items()}
    if isinstance(algorithm := settings.algorithm, OffPolicySettings):
        replays = max(1, settings.actors) if settings.schedule.name == "merge" else 1
        kept["algorithm.replay.capacity"] = algorithm.replay.capacity * replays
    for setting, steps in kept.items():
        if (needed := steps * step_bytes) > memory:
            raise UserError(
                f"Keeping and saving {steps:,} steps takes {needed / 1e9:,.1f} GB of memory, "
                f"and this machine has {memory / 1e9:,.1f} GB. Lower {setting}: "
                f"{memory // (2 * step_bytes):,} steps would take half of it."
            )


def _memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
