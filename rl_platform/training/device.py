"""Whether a run learns on a GPU.

By default it does only if its network is large, a GPU is free, and a trial update succeeds there.
Ray's count of GPUs proves nothing: it includes Apple silicon, and cards that torch can't use.
"""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from rl_platform.config import Settings, presets
from rl_platform.config.learning import AlgorithmSettings
from rl_platform.core.errors import UserError, WorkerFault
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.training.limits import count_critic_weights
from rl_platform.training.preparation import custom_network
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.gpu_trial import GPUTrial
from rl_platform.workers.host import Host, Role

# Multiply-adds in a batch's forward pass. That is some 2 ms of a compiled update on one core, which
# a GPU should clearly beat.
LEAST_WORK_FOR_A_GPU = 16_000_000
TRIAL_LIMIT_S = 180


def with_device_chosen(settings: Settings, spec: PolicySpec) -> Settings:
    """The settings to reserve by. A small network leaves a free GPU alone, unless they ask."""
    if settings.resources.learner_gpus is not None or _is_large(settings, spec):
        return settings
    return presets.changed(settings, {"resources.learner_gpus": 0})


def settle_device(host: Host, factory: WorkerFactory) -> str:
    """Choose CPU or GPU, and describe the choice. A default GPU is released if it fails a test."""
    settings, resources = factory.settings, factory.settings.resources
    role: Role = "merge_worker" if settings.schedule.name == "merge" else "learner"
    is_asked = resources.learner_gpus is not None
    if not host.has_gpu(role):
        if is_asked:
            return "Learning on the CPU, as the settings ask."
        if settings.algorithm.name == "rllib":
            return "Learning on the CPU: RLlib takes a GPU only if resources.learner_gpus asks."
        if _is_large(settings, factory.spec):
            return "Learning on the CPU: no CUDA GPU is free."
        return "Learning on the CPU: a GPU would be slower at this size."
    is_asked |= role == "merge_worker" and resources.actor_gpus > 0
    if not is_asked and (problem := _trial_problem(host, role, factory)):
        host.release_gpu(role)
        return f"Learning on the CPU: {problem}"
    return "Learning on a GPU."


def work_of_a_step(spec: PolicySpec) -> int:
    """Multiply-adds in the policy's forward pass for one step of all agents, counted by running it.

    A layer that is neither linear nor a convolution counts each of its weights once.
    """
    counts = []

    def count(layer: nn.Module, inputs: object, output: Tensor) -> None:
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d):
            counts.append(output.numel() * layer.weight[0].numel())
        else:
            counts.extend(weight.numel() for weight in layer.parameters(recurse=False))

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        policy = Policy(spec, custom_network(spec.network)).eval()
        for layer in policy.network.modules():
            layer.register_forward_hook(count)
        features = torch.zeros(1, spec.controllers, *policy.features.shape)
        policy.outputs_and_state(features, None, *policy.tensors(policy.initial_state()))
    return sum(counts)


def _is_large(settings: Settings, spec: PolicySpec) -> bool:
    if not isinstance(algorithm := settings.algorithm, AlgorithmSettings):  # it has no gradients
        return False
    if getattr(algorithm, "anchor", None) and spec.network.scorer == "context":
        return False  # it rates only a few rows of each step, and its optimiser runs on the host
    # CrossQ's critics take each step and its next one together.
    work = max(work_of_a_step(spec), 2 * count_critic_weights(settings, spec))
    return work * algorithm.batch >= LEAST_WORK_FOR_A_GPU


def _trial_problem(host: Host, role: Role, factory: WorkerFactory) -> str | None:
    """Run a trial in the place of each process that will learn, which may be on another node."""
    settings = factory.settings
    count = max(1, settings.actors) if role == "merge_worker" else settings.learners
    with ExitStack() as stack:
        calls = []
        for index in range(count):
            worker = host.start(role, f"gpu-trial-{index}", partial(GPUTrial, factory))
            stack.callback(worker.stop)
            calls.append(worker.call("problem"))
        for call in calls:
            if not host.wait([call], TRIAL_LIMIT_S):
                return f"a trial update on the GPU did not end within {TRIAL_LIMIT_S} s."
            try:
                if problem := call.result():
                    return problem
            except (WorkerFault, UserError) as error:
                return f"the process of a trial update on the GPU failed: {error}"
    return None
