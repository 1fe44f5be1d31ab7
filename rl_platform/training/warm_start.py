"""The weights that a run starts from, if not random ones."""

import numpy as np

from rl_platform.core.errors import UserError
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import NamedWeights, named_weights
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.workers.factory import WorkerFactory


def first_networks(factory: WorkerFactory, source: str | None) -> NamedWeights | None:
    """From `init_from`: its whole policy, and those of its other networks that fit."""
    if source is None:
        return None
    saved = SavedPolicy.load(source)
    theirs, ours = saved.spec, factory.spec
    networks = _with_choices_matched(saved, ours, source)
    fresh = named_weights(factory.algorithm(factory.env_groups[0]).networks)

    def layout(weights: NamedWeights, network: str) -> dict[str, tuple[int, ...]]:
        return {name: a.shape for name, a in weights.items() if name.split(".")[0] == network}

    names = {name.split(".")[0] for name in fresh}
    fitting = {name for name in names if layout(fresh, name) == layout(networks, name)}
    same_kind = (theirs.head, theirs.network.activation) == (ours.head, ours.network.activation)
    if "policy" not in fitting or not same_kind:
        raise UserError(
            f"init_from: the policy in {source} doesn't fit this run's. Use the same algorithm, "
            "'network' settings and env.normalise, and an environment with the same spaces."
        )
    return fresh | {name: a for name, a in networks.items() if name.split(".")[0] in fitting}


def _with_choices_matched(saved: SavedPolicy, ours: PolicySpec, source: str) -> NamedWeights:
    """A scorer's weights for each choice follow its name. A new choice starts from their mean."""
    before, now, network = saved.spec.choice_names, ours.choice_names, saved.spec.network
    if before is None or now is None or before == now:
        return saved.networks
    if network.kind != "scorer" or network.custom:
        raise UserError(
            f"init_from: the policy in {source} has other choices, or has them in another order, "
            "and only network.kind=scorer can match them by name."
        )
    rows = [before.index(name) if name in before else len(before) for name in now]
    return {
        name: np.vstack([array, array.mean(0)])[rows] if name.endswith(".offsets") else array
        for name, array in saved.networks.items()
    }
