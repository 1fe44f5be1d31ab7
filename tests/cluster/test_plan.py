"""What a run reserves, and where it fits. No cluster is needed."""

import pytest

from rl_platform import UserError
from rl_platform.cluster.plan import (
    NODE_ID,
    Demand,
    NodeState,
    bundles,
    first_bundle,
    fits,
    label_selector,
    plan,
    requests,
)
from rl_platform.config import presets
from rl_platform.config.labels import matches
from rl_platform.config.overrides import parse_overrides
from rl_platform.training.hosting import workload


def asks(preset, **changes):
    resources = {key: changes.pop(key) for key in list(changes) if key.endswith("pus")}
    return workload(presets.resolve(preset, {"resources": resources} | changes))


def test_each_merge_worker_reserves_what_its_learner_asks_for():
    merge = asks("merge-cartpole", actors=2, learner_gpus=0.5, learner_cpus=2, actor_gpus=0.25)
    assert requests(plan(merge, cpus=1)) == [Demand(2, 0.5)] * 2


@pytest.mark.parametrize(
    ("changes", "gpus"),
    [
        ({"actors": 0}, [0]),
        ({"actors": 0, "actor_gpus": 0.25}, [0.25]),
        ({"actors": 1, "learner_gpus": 0.5}, [0, 0.5, 0]),
        ({"actors": 1, "learner_gpus": 0.5, "algorithm": {"name": "rllib"}}, [0.5, 0]),
    ],
)
def test_a_trials_gpus_are_in_the_bundles_of_the_processes_that_use_them(changes, gpus):
    trial = asks("ppo-cartpole", **changes)
    assert [each.gpus for each in bundles(trial, plan(trial, cpus=2))] == gpus


@pytest.mark.parametrize(
    ("shares", "free", "has_room"),
    [
        ([0.6, 0.6, 0.6], [2], False),
        ([0.6, 0.6, 0.4, 0.4], [2], True),
        ([0.6, 0.6, 0.6], [2, 1], True),
        ([0.1] * 10, [1], True),
        ([1, 0.6], [1.5], False),
        ([1, 0.5], [1.5], True),
        ([0, 0], [0], True),
    ],
)
def test_a_share_of_a_gpu_must_lie_on_one_device(shares, free, has_room):
    nodes = [NodeState({"CPU": 1, "GPU": gpus}) for gpus in free]
    assert fits([Demand(gpus=share) for share in shares], nodes) is has_room


def test_each_learner_has_a_reservation_and_a_bundle_of_its_own():
    trial = asks("ppo-cartpole", actors=2, learners=2)
    reservations = plan(trial, cpus=2, spare_gpu=True)
    assert requests(reservations) == [Demand(0.5, 1)] * 2 + [Demand(0.5, 0)] * 2
    assert [first_bundle(reservations, role) for role in ("learner", "collector")] == [0, 2]


@pytest.mark.parametrize(
    "override",
    ["actor_labels={ray.io/market-type: spot}", "actor_labels.ray.io/market-type=spot"],
)
def test_labels_keep_their_dots_and_reach_the_bundles(override):
    changes = parse_overrides([f"resources.{override}", "resources.learner_labels.safe=true"])
    trial = workload(presets.changed(presets.resolve("ppo-cartpole", changes), {"actors": 1}))
    safe, spot = {"safe": "true"}, {"ray.io/market-type": "spot"}
    assert [each.labels for each in bundles(trial, plan(trial, cpus=2))] == [safe, safe, spot]


@pytest.mark.parametrize("labels", ["spot", {"zone": "in()"}, {"a b": "c"}, {"zone": ["a"]}])
def test_a_selector_that_ray_would_refuse_is_refused_first(labels):
    with pytest.raises(UserError, match=r"resources\.actor_labels: "):
        presets.resolve("ppo-cartpole", {"resources.actor_labels": labels})


@pytest.mark.parametrize(
    ("condition", "zones"),
    [("a", ["a"]), ("!a", ["b", None]), ("in(a, b)", ["a", "b"]), ("!in(a,b)", [None])],
)
def test_a_selector_means_what_it_does_to_ray(condition, zones):
    nodes = {"a": {"zone": "a"}, "b": {"zone": "b"}, None: {}}
    assert [zone for zone in nodes if matches({"zone": condition}, nodes[zone])] == zones


def test_work_fits_only_on_nodes_that_have_cpus_and_its_labels():
    head = NodeState({}, {NODE_ID: "head"}, has_cpus=False)
    spot, steady = NodeState({"CPU": 1}, {"market": "spot"}), NodeState({"CPU": 1})
    anywhere, on_spot = Demand(1), Demand(1, labels={"market": "spot"})
    assert not fits([Demand()], [head])
    assert fits([anywhere, on_spot], [head, spot, steady])
    assert not fits([on_spot, on_spot], [head, spot, steady])
    assert label_selector(on_spot, [head, spot]) == {NODE_ID: "!in(head)", "market": "spot"}
