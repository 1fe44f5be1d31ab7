"""Information travels only where the channel allows."""

import numpy as np
import pytest

from city_data import BATTERY, write_district
from city_policies import situations, task_and_policy
from citylearn_env.data import columns

MESSAGE = (columns.LOAD, columns.SOC, columns.last_action(columns.BATTERY))
PRIVATE = columns.NET  # the last hour's meter reading is in no message
EVERYONE = {1, 2, 3, 4}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_district(tmp_path_factory.mktemp("town"), batteries=(BATTERY,) * 5)


def nudged(task, observations, name, by):
    changed = observations.copy()
    changed[..., task.districts.observation_names.index(name)] += by
    return changed


def reached_by(task, policy, name, speaker=0):
    """The other buildings whose actions depend on this observation of the speaker's."""
    seen = situations(task)
    changed = nudged(task, seen, name, 0.3 * (np.arange(5) == speaker))
    moved = (policy.joint_action(changed) != policy.joint_action(seen)).any(axis=(0, 2))
    assert moved[speaker]
    return set(np.flatnonzero(moved)) - {speaker}


@pytest.mark.parametrize("preset", ["mappo-citylearn", "maddpg-citylearn"])
@pytest.mark.parametrize(
    ("channel", "get_the_message", "see_the_rest"),
    [
        ("full", EVERYONE, EVERYONE),
        ("broadcast", EVERYONE, set()),
        ("centralized", EVERYONE, set()),
        ("neighborhood", {1, 4}, set()),
    ],
)
def test_who_hears_what(town, preset, channel, get_the_message, see_the_rest):
    task, policy = task_and_policy(town, preset=preset, channel=channel)
    for name in MESSAGE:
        assert reached_by(task, policy, name) == get_the_message
    assert reached_by(task, policy, PRIVATE) == see_the_rest


def test_without_a_channel_nobody_hears_anything(town):
    task, policy = task_and_policy(town)
    for name in (columns.LOAD, columns.SOC, PRIVATE):
        assert reached_by(task, policy, name) == set()


def test_a_given_graph_links_both_ways_and_no_further(town):
    graph = {"B1": ["B3"], "B3": ["B4"]}
    task, policy = task_and_policy(town, channel="neighborhood", neighbours=graph)
    heard = [reached_by(task, policy, columns.SOC, speaker) for speaker in range(5)]
    assert heard == [{2}, set(), {0, 3}, {2}, set()]


@pytest.mark.parametrize(("channel", "can_tell"), [("centralized", False), ("broadcast", True)])
def test_a_hub_hides_whatever_leaves_the_mean_as_it_is(town, channel, can_tell):
    task, policy = task_and_policy(town, channel=channel)
    seen = situations(task)
    shifted = nudged(task, seen, columns.SOC, np.array([0, 0.5, -0.5, 0, 0]))
    change = abs(policy.joint_action(shifted) - policy.joint_action(seen))[:, 0].max()
    assert (change > 1e-4) == can_tell


@pytest.mark.parametrize("agents", ["shared", "separate"])
def test_followers_hear_the_leader_and_nobody_hears_a_follower(town, agents):
    changes = {"network.agents": agents}
    task, policy = task_and_policy(town, changes, protocol="leader-follower", leader="B3")
    assert reached_by(task, policy, columns.SOC, speaker=2) == {0, 1, 3, 4}
    assert reached_by(task, policy, columns.SOC, speaker=0) == set()


@pytest.mark.parametrize("preset", ["mappo-citylearn", "maddpg-citylearn"])
def test_followers_are_told_the_very_action_that_the_leader_takes(town, preset):
    task, policy = task_and_policy(town, preset=preset, protocol="leader-follower", leader="B3")
    inputs = []
    policy.network.network.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    action = policy.joint_action(situations(task))
    for follower in (0, 1, 3, 4):
        assert inputs[-1][:, follower, -2].numpy() == pytest.approx(action[:, 2, 0], abs=1e-5)
