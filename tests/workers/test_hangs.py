"""No wait on a worker lasts for ever, and a slow worker is not taken for one that has hung."""

import itertools
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from rl_platform.core.errors import RunError
from rl_platform.core.progress import Progress
from rl_platform.schedules import SCHEDULES
from rl_platform.schedules.base import Context
from rl_platform.workers import pool, watchdog
from rl_platform.workers.host import FinishedCall, LocalHost, LocalWorker
from rl_platform.workers.learner_pool import LearnerPool
from tiny_runs import factory_for, tiny

NEVER = FinishedCall(None)


@pytest.fixture(autouse=True)
def _check_at_every_poll(monkeypatch):
    monkeypatch.setattr(watchdog, "CHECK_EVERY_S", 0)


@dataclass
class StickingHost(LocalHost):
    """Calls of one method never finish, in learners or else in the other workers."""

    method: str = ""
    in_learner: bool = False

    def start(self, role, name, make):
        worker = super().start(role, name, make)
        call, stuck = worker.call, self.method if (role == "learner") == self.in_learner else None
        worker.call = lambda method, *args: NEVER if method == stuck else call(method, *args)
        return worker

    def wait(self, calls, timeout, fetch=False):
        return [call for call in calls if call is not NEVER]


def use_every_call(name, host):
    changes = {"schedule.name": name, "faults": {"timeout_s": 0.01, "tolerated": 0}}
    factory = factory_for(tiny("Constant", "dqn", changes))
    context = Context(host, factory, factory.settings.faults, 1, 0, print)
    schedule = SCHEDULES[name](factory.settings.schedule, context)
    schedule.load_networks(schedule.networks())
    schedule.load_state_dict(schedule.state_dict())
    while not schedule.advance(Progress()):
        pass


@pytest.mark.parametrize("name", ["sync", "apex"])
@pytest.mark.parametrize(
    "method", ["learn", "weights", "networks", "load_networks", "state_dict", "load_state_dict"]
)
def test_any_call_to_a_learner_may_hang(name, method):
    with pytest.raises(watchdog.Hang):
        use_every_call(name, StickingHost(method=method, in_learner=True))


@pytest.mark.parametrize(
    ("name", "method"),
    [("sync", "collect"), ("apex", "collect"), ("merge", "work"), ("merge", "state_dict")],
)
def test_an_actor_that_hangs_too_often_ends_the_run(name, method):
    with pytest.raises(RunError, match="it hung"):
        use_every_call(name, StickingHost(method=method))


def test_a_group_has_hung_only_when_none_of_its_workers_makes_progress():
    waiting, busy = LocalWorker(None), LocalWorker(None)
    busy.heartbeat = itertools.count().__next__
    dog = watchdog.Watchdog([waiting, busy], timeout_s=0.001)

    def verdicts():
        return [time.sleep(0.002) or dog.has_hung() for _ in range(3)]

    assert verdicts() == [False, False, False]
    busy.heartbeat = lambda: "stopped"
    assert verdicts() == [False, True, True]


def test_hangs_add_up_even_if_each_takes_longer_than_errors_are_remembered(monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(step=1210).__next__)
    monkeypatch.setattr(pool, "time", clock)
    record = pool.FaultRecord("validator", tolerated=2)
    for _ in range(2):
        record.add(watchdog.Hang(1200))
    with pytest.raises(RunError, match="validator keeps failing"):
        record.add(watchdog.Hang(1200))


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (["192.0.2.1", "192.0.2.1"], [("127.0.0.1", ("127.0.0.1", 7))] * 2),
        (["192.0.2.1", "192.0.2.2"], [("192.0.2.1", {}), ("192.0.2.2", {})]),
    ],
)
def test_learners_meet_on_loopback_or_else_through_their_host(nodes, expected):
    met = []
    learner = SimpleNamespace(
        listen={"127.0.0.1": 7}.__getitem__,
        connect=lambda own, meeting, _: met.append((own, meeting)),
        weights=list,
    )
    learners = LearnerPool(LocalHost(), lambda rank: learner, count=2, timeout_s=1)
    for worker, node in zip(learners.workers, nodes, strict=True):
        worker.address = lambda node=node: FinishedCall(node)
    learners.call("weights")
    assert met == expected
