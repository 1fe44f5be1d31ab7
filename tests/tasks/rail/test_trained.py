"""A trained router on a changed scenario."""

import numpy as np
import pytest
import torch

from rail_env import Railways, load_scenario
from rl_platform.config.learning import NetworkSettings
from rl_platform.core.errors import UserError
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.tasks.rail.envs import rail_spaces
from rl_platform.tasks.rail.routers.trained import moved_to

HARVEST = load_scenario("harvest")


def policy_for(scenario, kind="scorer", named=True):
    """Untrained, but with running statistics, and weights that differ from flow to flow."""
    torch.manual_seed(0)
    spec = PolicySpec(
        spaces=rail_spaces(Railways(scenario, 1)),
        network=NetworkSettings(kind=kind, hidden=[8]),
        head="q",
        normalise=True,
        choice_names=scenario.flow_names if named else None,
    )
    policy = Policy(spec).requires_grad_(False)
    policy.features.normaliser.mean.normal_()
    return policy


def with_flows(rows):
    return HARVEST.model_copy(update={"flows": tuple(HARVEST.flows[row] for row in rows)})


def scores(policy, observation):
    return policy.outputs(policy.features(observation[None, None]))[0, 0].numpy()


def test_reordered_flows_keep_their_scores():
    order = [4, 0, 8, 2, 7, 1, 3, 6, 5]
    policy = policy_for(HARVEST)
    observation = torch.randn(policy.spaces.observation_shape)
    moved = moved_to(with_flows(order), policy)
    np.testing.assert_allclose(
        scores(moved, observation[order]), scores(policy, observation)[order], atol=1e-5
    )


def test_flows_that_remain_keep_their_own_weights():
    policy = policy_for(HARVEST)
    moved = moved_to(with_flows([7, 2]), policy)
    assert moved.spec.choice_names == [HARVEST.flow_names[7], HARVEST.flow_names[2]]
    assert moved.network.encode[1].offsets.equal(policy.network.encode[1].offsets[[7, 2]])


def test_a_flow_that_it_never_saw_gets_the_mean_weights_and_one_note(capsys):
    policy = policy_for(with_flows([0, 1]))
    moved, _ = (moved_to(with_flows([3, 1]), policy) for _ in range(2))
    before = policy.network.encode[1].offsets
    torch.testing.assert_close(
        moved.network.encode[1].offsets, torch.stack([before.mean(0), before[1]])
    )
    assert capsys.readouterr().err.count("not trained on 'Veredas to Barra Grande (soy)'") == 1


def test_standardising_keeps_the_differences_between_flows():
    policy = policy_for(with_flows([0, 1]))
    near_and_far = torch.tensor([[1.0], [3.0]]).expand(4, 1, *policy.spaces.observation_shape)
    policy.features.adapt(near_and_far, torch.ones(4, 1, dtype=torch.bool))
    assert policy.features(near_and_far)[0, 0, :, 0].tolist() == pytest.approx([-1, 1])


@pytest.mark.parametrize(
    ("policy", "rows", "message"),
    [
        (policy_for(HARVEST, kind="mlp"), [1, 0], "network.kind=scorer"),
        (policy_for(HARVEST, named=False), [1, 0], "not a router for 'harvest'"),
    ],
)
def test_what_a_router_cannot_accept_is_named(policy, rows, message):
    with pytest.raises(UserError, match=message):
        moved_to(with_flows(rows), policy)
