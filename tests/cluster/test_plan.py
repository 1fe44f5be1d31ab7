"""What a run reserves, and where it fits. No cluster is needed."""

import pytest

from rl_platform.cluster.plan import bundles, first_bundle, fits, plan, requests
from rl_platform.config import presets
from rl_platform.training.hosting import workload


def asks(preset, **changes):
    resources = {key: changes.pop(key) for key in list(changes) if key.endswith("pus")}
    return workload(presets.resolve(preset, {"resources": resources} | changes))


def test_each_merge_worker_reserves_what_its_learner_asks_for():
    merge = asks("merge-cartpole", actors=2, learner_gpus=0.5, learner_cpus=2, actor_gpus=0.25)
    assert requests(plan(merge, cpus=1)) == [{"CPU": 2, "GPU": 0.5}] * 2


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
    assert [each.get("GPU", 0) for each in bundles(trial, plan(trial, cpus=2))] == gpus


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
    nodes = [{"CPU": 1, "GPU": gpus} for gpus in free]
    assert fits([{"CPU": 0, "GPU": share} for share in shares], nodes) is has_room


def test_each_learner_has_a_reservation_and_a_bundle_of_its_own():
    trial = asks("ppo-cartpole", actors=2, learners=2)
    reservations = plan(trial, cpus=2, spare_gpu=True)
    assert requests(reservations) == [{"CPU": 0.5, "GPU": 1}] * 2 + [{"CPU": 0.5, "GPU": 0}] * 2
    assert [first_bundle(reservations, role) for role in ("learner", "collector")] == [0, 2]
