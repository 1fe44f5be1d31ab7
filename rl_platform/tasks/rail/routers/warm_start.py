"""Initial weights with which a scorer acts as the `tuned` or `general` router."""

import numpy as np

from rail_env import Scenario
from rl_platform.core import seeds
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import NamedWeights, named_weights
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers.general import (
    ScorerWeights,
    general_router,
    general_weights,
)
from rl_platform.tasks.rail.routers.tuned import can_be_tuned, tuned_router, tuned_weights

SETTLED_COUNT = 1e12  # of a normaliser, so that no later samples move it from under the weights
TRIAL_MONTHS = 48
# Choices don't depend on the scale of the scores, but learning does.
TUNED_NORM = 2.5  # which the noise of es then disturbs about as much as it does `general`
VALUE_PER_SCORE = 0.1  # in loads, for a network whose scores are advantages
LOGIT_PER_SCORE = 4.0  # for one that draws from a softmax, so that it mostly follows the rule


def candidates(policy: Policy, wanted: str, scenario: Scenario) -> list[str]:
    """The wanted routers that are available, and that the policy's network can express."""
    network, width = policy.spec.network, policy.spaces.observation_shape[-1]
    is_plain = network.agents == "shared" and network.activation == "relu" and not network.custom
    most_layers = 2 if network.scorer == "pooled" else 1
    if not (network.kind == "scorer" and is_plain and policy.spec.normalise):
        return []
    spare_units = min(network.hidden) - (2 if network.scorer == "pooled" else 0)
    units, features = general_weights().hidden.shape
    needs = {"general": units if width == features else np.inf, "tuned": 0}
    if not can_be_tuned(scenario):
        del needs["tuned"]
    fitting = [name for name in needs if needs[name] <= spare_units and wanted in (name, "best")]
    return fitting if len(network.hidden) <= most_layers else []


def best_of(names: list[str], scenario: Scenario, calm: bool) -> str:
    def value_t(name: str) -> float:
        router = tuned_router(scenario) if name == "tuned" else general_router()
        months = TRIAL_MONTHS, seeds.VALIDATION.start
        return monthly_results(scenario, router, *months, calm)["value_t"].mean()

    return names[0] if len(names) == 1 else max(names, key=value_t)


def weights_like(name: str, scenario: Scenario, policy: Policy) -> NamedWeights:
    """The policy's weights, changed so that it chooses as the named router does."""
    rule = general_weights()
    if name == "tuned":
        rule = _as_scorer(tuned_weights(scenario), rule, policy.spaces.observation_shape[-1])
    return with_scorer(policy, rule)


def with_scorer(policy: Policy, rule: ScorerWeights) -> NamedWeights:
    weights = named_weights(policy)
    normaliser = {"mean": rule.mean, "deviation": rule.deviation, "count": SETTLED_COUNT}
    for key, value in normaliser.items():
        weights[f"features.normaliser.{key}"][...] = value
    network = {key.removeprefix("network."): array for key, array in weights.items()}
    if policy.spec.network.scorer != "pooled":
        _write_skip(network, rule)
    else:
        scale = LOGIT_PER_SCORE if policy.spec.is_stochastic else VALUE_PER_SCORE
        _write_pooled(network, rule, scale)
    return weights


def _as_scorer(linear: np.ndarray, like: ScorerWeights, features: int) -> ScorerWeights:
    mean, deviation = like.mean[:features], like.deviation[:features]
    linear = np.pad(linear, (0, features - len(linear))) * deviation
    linear *= TUNED_NORM / np.linalg.norm(linear)
    no_units = np.zeros((0, features)), np.zeros(0), np.zeros(0)
    return ScorerWeights(mean, deviation, linear, *no_units, like.clip)


def _write_skip(network: NamedWeights, rule: ScorerWeights) -> None:
    units = len(rule.output)
    network["linear.weight"][0] = rule.linear
    network["hidden.0.weight"][:units], network["hidden.0.bias"][:units] = rule.hidden, rule.bias
    network["output.weight"][0] = 0
    network["output.weight"][0, :units] = rule.output


def _write_pooled(network: NamedWeights, rule: ScorerWeights, scale: float) -> None:
    """Two units carry the linear term, one for each sign. The next layer passes all through."""
    hidden = np.vstack([rule.linear, -rule.linear, rule.hidden])
    units, lengths = len(hidden), np.linalg.norm(hidden, axis=1)
    network["encode.0.weight"][:units] = hidden / lengths[:, None]
    network["encode.0.bias"][:units] = np.append([0, 0], rule.bias) / lengths
    network["encode.1.offsets"][:, :units] = 0
    for key in ("own.bias", "context.weight", "context.bias"):
        network[key][:units] = 0
    network["own.weight"][:units] = np.eye(units, network["own.weight"].shape[1])
    network["score.1.weight"][0] = 0
    network["score.1.weight"][0, :units] = scale * lengths * np.append([1, -1], rule.output)
