"""A scorer's masked rows have no effect on what it learns or chooses."""

import numpy as np
import pytest
import torch

from rl_platform import UserError, load_policy
from rl_platform.policies.policy import Policy
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import make_factory
from tiny_runs import Loop, factory_for, tiny, train

SCORER = {"env.id": "padded_envs:Offers", "env.normalise": True, "network.kind": "scorer"}
EAGER = {"network.compiled": False}
MASK = torch.tensor([[[True, True, False, False, False]]])


def offers(algorithm, changes=None, padding=0.0):
    return tiny("Offers", algorithm, SCORER | (changes or {}), padding=padding)


@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [
        ("dqn", {}),
        ("dqn", EAGER),
        ("dqn", {"network.scorer": "skip"}),
        ("ppo", {}),
        ("ppo", EAGER),
        ("ppo", {"algorithm.central_critic": True}),
    ],
)
def test_training_gives_the_same_weights_whatever_the_padding(algorithm, changes):
    first, second = (Loop(offers(algorithm, changes, pad)).run(150) for pad in (0.0, 1000.0))
    assert first.algorithm.updates > 10
    assert np.array_equal(first.learner.weights(), second.learner.weights())
    assert first.policy.features.normaliser.mean.tolist() == pytest.approx([0.5, 0.5], abs=0.06)


def test_so_do_evolution_strategies(tmp_path):
    def weights(padding):
        changes = offers("ppo", padding=padding) | {"algorithm": {"name": "es", "pairs": 4}}
        run = train(changes, tmp_path / str(padding), steps=100)
        return load_policy(run.path / "latest.safetensors").state_dict()

    torch.testing.assert_close(weights(0.0), weights(1000.0), rtol=0, atol=0)


def test_the_mean_is_of_the_allowed_rows_alone():
    policy, x = factory_for(offers("dqn")).policy(), torch.randn(1, 1, 5, 2)
    before = policy.outputs(x, MASK)
    policy.network.encode[1].offsets.data[2:] += 5
    assert torch.equal(policy.outputs(x.masked_fill(~MASK[..., None], torch.nan), MASK), before)


def test_a_policy_that_was_saved_counting_masked_rows_still_does_when_loaded_or_resumed():
    factory = factory_for(offers("dqn"))
    stored = factory.spec.model_dump(exclude={"ignores_masked_rows"})
    policy, x = Policy(type(factory.spec).model_validate(stored)), torch.randn(1, 1, 5, 2)
    assert torch.equal(policy.outputs(x, MASK), policy.head(policy.network(x), MASK))
    resumed = make_factory(factory.settings, open_task(factory.settings), policy.spec)
    assert not resumed.spec.ignores_masked_rows


def test_a_railways_masked_rows_are_real_flows_and_still_count():
    assert not factory_for({"env.scenario": "five-lines"}, "ppo-rail").spec.ignores_masked_rows


def test_a_scorer_that_is_called_without_its_mask_says_so():
    with pytest.raises(UserError, match="needs the action mask"):
        factory_for(offers("dqn")).policy().network(torch.zeros(1, 1, 5, 2))
