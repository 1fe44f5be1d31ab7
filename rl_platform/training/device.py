"""Whether a learner gains from a GPU."""

from rl_platform.config import Settings, presets
from rl_platform.config.learning import AlgorithmSettings
from rl_platform.policies.spec import PolicySpec
from rl_platform.training.limits import count_weights

# Weights times batch: some 2 ms of a compiled update on one core, which a GPU should clearly beat.
LEAST_WORK_FOR_A_GPU = 16_000_000


def with_device_chosen(settings: Settings, spec: PolicySpec) -> Settings:
    """A small network leaves a free GPU alone, unless the settings ask for one."""
    if settings.resources.learner_gpus is not None or _is_large(settings, spec):
        return settings
    return presets.changed(settings, {"resources.learner_gpus": 0})


def choice_in_words(settings: Settings, spec: PolicySpec, has_gpu: bool) -> str:
    if has_gpu:
        return "Learning on a GPU."
    if settings.resources.learner_gpus is not None:
        return "Learning on the CPU, as the settings ask."
    reason = "no GPU is free" if _is_large(settings, spec) else "a GPU would be slower at this size"
    return f"Learning on the CPU: {reason}."


def _is_large(settings: Settings, spec: PolicySpec) -> bool:
    network = spec.network
    if not isinstance(algorithm := settings.algorithm, AlgorithmSettings):  # it has no gradients
        return False
    if network.has_cnn or network.custom:
        return True
    rows = spec.spaces.observation_shape[0] if network.kind == "scorer" else spec.controllers
    return count_weights(spec) * rows * algorithm.batch >= LEAST_WORK_FOR_A_GPU
