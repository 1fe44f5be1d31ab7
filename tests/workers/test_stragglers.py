"""A silent actor holds up no schedule, and changes no run that is repeatable."""

import copy
import time
from dataclasses import dataclass, field

import numpy as np
import pytest

from rl_platform.config import presets
from rl_platform.core.progress import Progress
from rl_platform.schedules.base import Context
from rl_platform.training.resolution import prepare
from rl_platform.workers import merge_worker, stragglers
from rl_platform.workers.host import FinishedCall, LocalHost

SMALL = {"actors": 3, "network.hidden": [8], "collect": {"envs": 6, "fragment": 16}}
ES = "ppo-cartpole", {"algorithm": {"name": "es", "pairs": 6}, "env.max_steps": 20}
RAIL = "ppo-rail", {"env.warm_start": "none", "algorithm.batch": 48}
CARTPOLE = "ppo-cartpole", {"algorithm.batch": 48}
IMPROVE = "improve", {"env.id": "CartPole-v1", "algorithm.method": "rollouts"}
MERGE = "merge-cartpole", {"schedule": {"games": 1, "order_s": 0.01}}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(stragglers, "LEAST_PATIENCE_S", 0.01)
    monkeypatch.setattr(merge_worker, "REPORT_EVERY_S", 0.01)


@dataclass
class Network(LocalHost):
    """Copies what is sent, and holds back the answers of the actors that are `silent`."""

    silent: set = field(default_factory=set)
    senders: dict = field(default_factory=dict)
    polls: int = 0
    heals_after: float = 2000  # polls, so that a test can't hang

    def start(self, role, name, make):
        worker = super().start(role, name, make)
        local_call = worker.call

        def call(method, *args):
            answer = FinishedCall(copy.deepcopy(local_call(method, *copy.deepcopy(args)).value))
            self.senders[answer] = name.rpartition("-")[2]
            return answer

        worker.call = call
        return worker

    def wait(self, calls, timeout, fetch=False):
        if self.polls >= self.heals_after:
            self.silent = set()
        if not (arrived := [call for call in calls if self.senders[call] not in self.silent]):
            self.polls += 1
            time.sleep(0.005)
        return arrived


def start(case, host, **budget):
    prepared = prepare(presets.resolve(case[0], SMALL | case[1], **budget))
    settings, lines = prepared.settings, []
    context = Context(host, prepared.factory, settings.faults, 1, 0, lines.append)
    return prepared.schedule_class(settings.schedule, context), lines


def advance(schedule, rounds):
    results = [each for _ in range(rounds) for each in schedule.advance(Progress(1, 0, 0))]
    return [(each.steps, each.episodes) for each in results]


@pytest.mark.parametrize("case", [ES, RAIL], ids=["es", "sync"])
def test_others_play_the_shares_of_silent_actors_with_the_same_result(case):
    calm, _ = start(case, Network(), steps=10**6)
    troubled, lines = start(case, network := Network(), steps=10**6)
    for silent in (set(), {"1"}, {"0", "1"}, {"2"}, set()):
        network.silent = silent
        assert advance(troubled, 3) == advance(calm, 3)
        np.testing.assert_equal(troubled.state_dict(), calm.state_dict())
        assert network.silent == silent
    assert "environments-1 is late, so another actor plays its share." in lines
    assert not troubled.pool.restarts


@pytest.mark.parametrize("case", [CARTPOLE, IMPROVE, MERGE], ids=["sync", "rollouts", "merge"])
def test_a_run_by_the_clock_goes_on_without_a_silent_actor_and_takes_it_back(case):
    schedule, lines = start(case, network := Network(), minutes=1)
    advance(schedule, 3)
    network.silent, merges = {"1"}, schedule.merges
    while len(advance(schedule, 1)) == 0 or schedule.merges == merges > 0:
        pass
    schedule.flush()
    schedule.load_state_dict(schedule.state_dict())
    assert network.silent
    assert any("-1 is late" in line for line in lines)
    network.silent = set()
    advance(schedule, 2)
    assert not schedule.pool.pending


@pytest.mark.parametrize("case", [CARTPOLE, IMPROVE], ids=["sync", "rollouts"])
def test_a_repeatable_run_waits_for_environments_that_cannot_be_moved(case):
    calm, _ = start(case, Network(), steps=10**6)
    troubled, lines = start(case, network := Network(heals_after=60), steps=10**6)
    assert advance(troubled, 3) == advance(calm, 3)
    network.silent = {"1"}
    assert advance(troubled, 2) == advance(calm, 2)
    assert (network.silent, lines) == (set(), [])
