import copy

import pytest
import torch
from torch import nn

from rl_platform import UserError
from rl_platform.algorithms.optimiser import Adam, FusedAdam
from rl_platform.policies.normaliser import Normaliser


@pytest.mark.parametrize("kind", [Adam, FusedAdam])
def test_adam_takes_the_steps_of_torchs_own(kind):
    torch.manual_seed(0)
    ours, x = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1)), torch.randn(8, 3)
    theirs = copy.deepcopy(ours)
    adam, reference = kind(ours.parameters(), 0.5), torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(30):
        adam.minimise((ours(x) - 1).square().mean(), 0.01)
        reference.zero_grad()
        (theirs(x) - 1).square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    assert torch.allclose(ours(x), theirs(x), atol=1e-5)


def test_a_diverged_gradient_is_refused_before_it_touches_the_weights():
    layer = nn.Linear(1, 1)
    with pytest.raises(UserError, match="diverged"):
        Adam(layer.parameters()).minimise(layer(torch.tensor([torch.inf])).sum(), 0.1)
    assert layer.weight.isfinite().all()


def test_the_normaliser_pools_batches_as_if_they_were_one():
    samples = 1000 + torch.randn(500, 2, generator=torch.Generator().manual_seed(0))
    normaliser = Normaliser((2,))
    for batch in samples.split([1, 0, 99, 400]):
        normaliser.update(batch)
    assert torch.allclose(normaliser.mean, samples.mean(0))
    assert torch.allclose(normaliser.deviation, samples.std(0, correction=0), atol=1e-3)


def test_a_feature_that_never_varied_is_not_blown_up_when_it_does():
    normaliser = Normaliser((2,))
    normaliser.update(torch.tensor([[2023.3, 0], [2023.3, 4e-6]] * 50))
    assert normaliser(torch.tensor([2024.3, 4e-6])).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("kind", [Adam, FusedAdam])
def test_two_optimisers_over_the_same_weights_both_move_them(kind):
    layer = nn.Linear(1, 1, bias=False)
    first, second = kind(layer.parameters()), kind(layer.parameters())
    for optimiser in (first, second, first):
        before = layer.weight.item()
        optimiser.minimise(layer.weight.sum(), 0.1)
        assert layer.weight.item() == pytest.approx(before - 0.1)
