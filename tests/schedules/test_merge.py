import numpy as np
import pytest

from rl_platform import load_policy
from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules.base import Context
from rl_platform.schedules.merge import Merge, merge_arrival, weighted_average
from rl_platform.workers import merge_worker
from rl_platform.workers.host import LocalHost
from rl_platform.workers.merge_worker import MergeResult
from tiny_runs import factory_for, tiny, train


class LostCall:
    def result(self):
        raise WorkerFault("it was lost.", lost=True)


def model(value):
    return {"weight": np.full(2, value, np.float32)}


def merging(env="Strict", **terms):
    changes = {"schedule": {"name": "merge", "games": 20, **terms}, "actors": 2}
    factory = factory_for(tiny(env, "dqn", changes))
    context = Context(LocalHost(), factory, factory.settings.faults, 1, 0, print)
    schedule = Merge(factory.settings.schedule, context)
    return schedule, [worker.inner for worker in schedule.pool.workers]


def test_the_average_is_weighted_by_experience():
    assert weighted_average([model(0), model(4)], [300, 100])["weight"].tolist() == [1, 1]


@pytest.mark.parametrize(("staleness", "expected"), [(0, 3), (1, 2), (2, 1.2)])
def test_a_stale_arrival_counts_for_less(staleness, expected):
    merged = merge_arrival(model(0), MergeResult(model(6), 100), staleness, 0.5, others_steps=100)
    assert merged["weight"] == pytest.approx(expected)


def test_a_round_averages_workers_that_began_alike_and_keep_their_replay():
    schedule, workers = merging(order_s=600)  # however long compiling takes
    assert (workers[0].learner.weights() == workers[1].learner.weights()).all()
    while not schedule.merges:
        schedule.advance(Progress())
    expected = weighted_average([w.learner.networks() for w in workers], [w.steps for w in workers])
    assert all((schedule.model[name] == expected[name]).all() for name in expected)

    learner = workers[0].learner
    before = learner.replay.size, learner.algorithm.optimiser.steps
    schedule.advance(Progress())
    assert learner.replay.size > before[0] > 0
    assert learner.algorithm.optimiser.steps > before[1] > 0


@pytest.mark.parametrize("mode", ["rounds", "arrival"])
def test_workers_lost_as_a_checkpoint_begins_are_replaced_by_ones_with_the_merged_model(
    mode, monkeypatch
):
    monkeypatch.setattr(merge_worker, "REPORT_EVERY_S", 0.01)
    schedule, _ = merging("Constant", mode=mode, order_s=600)
    merged = {name: np.full_like(weights, 5) for name, weights in schedule.model.items()}
    schedule.load_networks(merged)
    schedule.advance(Progress())
    for worker in schedule.pool.workers:
        worker.call = lambda *_: LostCall()
    schedule.state_dict()
    schedule.advance(Progress())
    schedule.final_flush()
    assert schedule.pool.restarts == 2
    assert schedule.merges
    for name, weights in schedule.model.items():
        assert weights == pytest.approx(merged[name], abs=1), name


def test_an_order_that_times_out_delivers_what_it_has():
    schedule, workers = merging("Constant", order_s=1e-6)  # its games never end
    schedule.advance(Progress())
    assert (schedule.merges, workers[0].episodes, workers[0].steps) == (1, 0, 32)


@pytest.mark.parametrize(("mode", "merges"), [("rounds", 3), ("arrival", 5)])
def test_no_more_than_the_maximum_of_orders_is_given(mode, merges):
    schedule, _ = merging(mode=mode, orders=5)
    while not schedule.finished:
        schedule.advance(Progress())
    assert (schedule.requests_merged, schedule.merges) == (5, merges)


def test_merging_can_start_from_a_base_model_and_saves_the_merged_one(tmp_path):
    base = train(tiny("Strict", "dqn"), tmp_path / "base", steps=2000)
    terms = {"schedule": {"name": "merge", "games": 1, "orders": 1}, "init_from": str(base.path)}
    run = train(tiny("Strict", "dqn", terms), tmp_path / "merged", steps=10**6, seed=1)
    latest = run.path / "latest.safetensors"
    assert 0 < SavedPolicy.load(latest).steps < 100
    assert load_policy(latest).act([1, 0, 1, 0], [1, 0, 1, 0]) == 2


def test_an_order_in_hand_is_merged_when_the_budget_ends(tmp_path):
    changes = {"schedule.name": "merge", "env.normalise": True, "evaluation.max_steps": 5}
    run = train(tiny("Constant", "dqn", changes), tmp_path, steps=200)  # its games never end
    saved = SavedPolicy.load(run.path)
    assert saved.networks["policy.features.normaliser.count"] == saved.steps == 256
