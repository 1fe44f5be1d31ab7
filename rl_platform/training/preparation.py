"""Checks a run's settings against its task, and builds the factory of its workers."""

from rl_platform.algorithms import algorithm_for
from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.subclasses import checked_subclass
from rl_platform.config import Settings
from rl_platform.config.learning import NetworkSettings
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import import_callable
from rl_platform.policies.networks import CustomNetwork
from rl_platform.policies.spec import PolicySpec
from rl_platform.tasks.base import Task
from rl_platform.training.limits import require_memory
from rl_platform.workers.factory import WorkerFactory


def make_factory(
    settings: Settings, task: Task, resumed: PolicySpec | None = None
) -> WorkerFactory:
    """`resumed` is the spec of the policy that a resumed run has saved."""
    ours = algorithm_for(settings.algorithm, settings.network.memory != "none")
    custom = _custom_algorithm(settings, ours)
    ignores_masked_rows = (
        resumed.ignores_masked_rows if resumed else _ignores_masked_rows(settings, task)
    )
    spec = PolicySpec(
        spaces=task.spaces,
        network=settings.network,
        head=(custom or ours).head(settings.algorithm, task.spaces),
        normalise=settings.env.normalise,
        feature_map=task.feature_map,
        base_rule=task.base_rule,
        cooperation=task.cooperation,
        choice_names=task.choice_names,
        candidate_features=task.candidate_features,
        ignores_masked_rows=ignores_masked_rows,
    )
    if settings.cost_limit is not None and not task.reports_cost:
        raise UserError(
            f"algorithm.cost_limit: {task.label} reports no cost to limit. Leave it out, "
            "or for a district set env.district.limits."
        )
    _require_network_to_suit_spaces(spec)
    if spec.has_memory:
        _require_memory_to_be_supported(spec, custom or ours, task)
    require_memory(settings, spec)
    _require_a_gpu_for_each_learner(settings)
    envs = task.training_envs, task.validation_envs
    network, side_by_side = custom_network(settings.network), task.sharing == "nothing"
    factory = WorkerFactory(settings, spec, *envs, network, custom, side_by_side)
    if factory.custom_network or custom:
        factory.algorithm(factory.env_groups[0])  # so that its errors show before the run starts
    return factory


def custom_network(network: NetworkSettings) -> CustomNetwork | None:
    return import_callable(network.custom, "network.custom") if network.custom else None


def _ignores_masked_rows(settings: Settings, task: Task) -> bool:
    """Whether a scorer treats masked rows as padding. Named rows, such as rail flows, are not."""
    if settings.network.kind != "scorer":
        return False
    if settings.network.scorer == "context":  # it learns badly from their outlying values
        return True
    return task.spaces.has_masks and not task.choice_names


def _custom_algorithm(settings: Settings, ours: type[Algorithm]) -> type[Algorithm] | None:
    if (reference := getattr(settings.algorithm, "custom", None)) is None:
        return None
    found = import_callable(reference, "algorithm.custom")
    return checked_subclass(found, reference, ours, settings.network)


def _require_network_to_suit_spaces(spec: PolicySpec) -> None:
    network, spaces, shape = spec.network, spec.spaces, spec.spaces.observation_shape
    if spec.agents_per_controller > 1 and spec.head in ("q", "dueling-q"):
        raise UserError("network.agents: dqn can't choose for several agents at once. Use ppo.")
    if spec.agents_per_controller > 1 and (spec.head == "mixed" or network.kind == "cnn"):
        raise UserError(
            "network.agents: a central controller takes neither images nor actions that mix "
            "Discrete and Box. Use shared."
        )
    if network.custom and network.agents == "tagged":
        raise UserError("network.agents: a custom network can't be tagged. Use shared or separate.")
    if network.kind == "scorer" and not (spaces.has_rows and network.agents != "central"):
        raise UserError(
            "network.kind: a scorer needs an observation with a row for each discrete action, "
            f"and this one has shape {shape}. Set network.kind=mlp."
        )
    if network.has_cnn and not (spaces.image_layout and spaces.image_layout.images):
        raise UserError(
            "network.kind: a cnn needs an image, which is a Box with two to four axes and sides "
            f"of at least 3, and this observation is {spaces.observations[0]}. "
            "Set network.kind=mlp."
        )


def _require_memory_to_be_supported(
    spec: PolicySpec, algorithm: type[Algorithm], task: Task
) -> None:
    if not algorithm.supports_memory:
        raise UserError("network.memory: this algorithm has none. Use ppo or dqn.")
    if spec.network.kind == "scorer" or not task.supports_memory:
        raise UserError(
            "network.memory: neither a scorer nor a rail router has any. Set it to none."
        )
    if spec.is_led or (spec.cooperation and spec.cooperation.settings.channel != "none"):
        raise UserError(
            "network.memory: it doesn't work with a channel or a leader. Set it to none."
        )


def _require_a_gpu_for_each_learner(settings: Settings) -> None:
    share = settings.resources.learner_gpus or 0
    if settings.learners > 1 and 0 < share <= 0.5:
        raise UserError(
            f"resources.learner_gpus: with {share:g} each, two of the {settings.learners} learners "
            "could share a GPU, which NCCL doesn't allow. Set it to 1, or set learners=1."
        )
