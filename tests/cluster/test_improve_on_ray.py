"""Copies of environments, and a simulator's greenlets, work in Ray actors too."""

import json

import pytest

from cluster_fixtures import cluster  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("source", "rule", "method"),
    [
        ("env.id=ruled_envs:Guess", "ruled_envs:timid", "paired rollouts"),
        ("env.simulator=simulators:market", "simulators:cheapest", "evolution strategies"),
    ],
)
def test_two_actors_improve_on_a_rule(source, rule, method, cluster, tmp_path):  # noqa: F811
    small = "collect.envs=16", "collect.fragment=8", "algorithm.batch=32", "network.hidden=[16]"
    small += "evaluation.episodes=30", "evaluation.validation_episodes=30"
    rate = f"algorithm.learning_rate={0.02 if 'rollouts' in method else 1}"
    words = "train", "improve", source, f"env.baselines=[{rule}]", *small, rate, "--actors", 2
    with cluster.run("rlp", *words, "--steps", 6000, "--out", "run", folder=tmp_path) as training:
        assert f"Improving by {method}" in training.finish()
    assert json.loads((tmp_path / "run/evaluation.json").read_text())["winner"] == "learned"
