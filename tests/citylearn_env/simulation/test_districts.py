import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from city_data import BATTERY, LOSSLESS, at_random, district, seen
from citylearn_env import DatasetError, Districts, DistrictSettings, play
from citylearn_env.data import columns

SMALL = district()
WEEKS = district(hours=4 * 168, batteries=(BATTERY,) * 3)
LEAKY = district(
    hours=24, batteries=(BATTERY | {"depth_of_discharge": 0.8, "loss_coefficient": 0.01}, None)
)


def started(dataset=SMALL, count=1, split="train", **options):
    districts = Districts(dataset, count, DistrictSettings(**options), split)
    districts.reset(np.arange(count))
    return districts


def test_an_action_is_a_share_of_capacity_up_to_the_battery_power():
    districts = started(district(batteries=(LOSSLESS,), load=np.ones_like))
    for action, moved, soc in [(0.2, 2, 0.2), (0.9, 5, 0.7), (0.5, 3, 1), (-np.inf, -5, 0.5)]:
        districts.step([[[action]]])
        assert districts.flows["net"].item() == pytest.approx(1 + moved)
        assert seen(districts, columns.SOC).item() == pytest.approx(soc)


@settings(max_examples=50)
@given(arrays(float, (25, 2, 1), elements=st.floats(-2, 2)))
def test_a_battery_keeps_within_its_limits_and_makes_no_energy(actions):
    flows = play(LEAKY, DistrictSettings(), lambda each: lambda _: actions[each.rows]).flows
    moved, soc = flows["battery"][:, 0], flows["soc"][:, 0]
    assert np.all((soc > 0.2 - 1e-6) & (soc <= 1))
    assert np.all(np.abs(moved) <= 5 + 1e-6)
    assert np.all(moved * actions[:24, 0, 0] >= -1e-6)
    assert np.all((soc - 0.2) * 6.4 <= moved.cumsum() + 1e-5)
    assert not flows["battery"][:, 1].any()
    np.testing.assert_allclose(flows["net"], flows["idle_net"] + flows["battery"])


def test_a_copy_depends_on_its_seed_and_actions_alone():
    batch, alone = started(WEEKS, 4, window_hours=24), started(WEEKS, window_hours=24)
    alone.reset([2])
    act = at_random(batch)
    while not batch.done.any():
        actions = act(batch.observation)
        batch.step(actions)
        alone.step(actions[2:3])
        np.testing.assert_array_equal(batch.observation[2:3], alone.observation)
        np.testing.assert_array_equal(batch.reward[2:3], alone.reward)


def test_where_leaves_the_other_copies_alone():
    districts = started(count=2)
    districts.step(np.full((2, 2, 1), 0.3))
    before = districts.state_dict()
    districts.step(np.full((2, 2, 1), 0.3), [True, False])
    districts.reset([5, 5], [True, False])
    for name, array in districts.state_dict().items():
        np.testing.assert_array_equal(array[1], before[name][1], name)
    assert not seen(districts, columns.SOC)[0].any()


def test_a_saved_state_continues_exactly():
    options = {"window_hours": 30, "tariff": {"demand_charge": 3}}
    first, second = started(count=3, **options), Districts(SMALL, 3, DistrictSettings(**options))
    act = at_random(first)
    for _ in range(9):
        first.step(act(None))
    second.load_state_dict(first.state_dict())
    while not first.done.any():
        first.step(actions := act(None))
        second.step(actions)
        np.testing.assert_array_equal(first.reward, second.reward)
    np.testing.assert_equal(first.results(), second.results())
    with pytest.raises(ValueError, match="other districts"):
        started(count=2).load_state_dict(first.state_dict())


def test_bad_steps_are_refused():
    districts = started(window_hours=1)
    with pytest.raises(ValueError, match="NaN"):
        districts.step(np.full((1, 2, 1), np.nan))
    with pytest.raises(ValueError, match="shaped"):
        districts.step(np.zeros((1, 2)))
    districts.step(np.zeros((1, 2, 1)))
    with pytest.raises(RuntimeError, match="Reset"):
        districts.step(np.zeros((1, 2, 1)))


def test_a_delay_shows_the_previous_load_and_pv():
    prompt, late = started(), started(delay=True)
    for _ in range(24):
        before = {name: seen(prompt, name) for name in (columns.LOAD, columns.SOLAR)}
        for districts in (prompt, late):
            districts.step(np.zeros((1, 2, 1)))
        np.testing.assert_equal({name: seen(late, name) for name in before}, before)
        np.testing.assert_array_equal(late.flows, prompt.flows)


def test_training_windows_never_touch_a_held_out_week():
    districts = started(WEEKS, 500, window_hours=48, held_out_weeks=[2])
    assert len(set(districts.rows)) > 200
    while not districts.done.any():
        assert not (districts.rows // 168 == 1).any()
        districts.step(np.zeros((500, 3, 1)))
    assert districts.done.all()


@pytest.mark.parametrize(
    ("options", "split", "rows", "buildings"),
    [
        ({"held_out_weeks": [1, 3]}, "test", np.r_[:168, 336:504], ["B1", "B2", "B3"]),
        (
            {"held_out_weeks": [2], "score_hours": 200},
            "train",
            np.r_[:168, 336:368],
            ["B1", "B2", "B3"],
        ),
        ({"held_out_buildings": ["B2"]}, "train", np.r_[:672], ["B1", "B3"]),
        ({"held_out_buildings": ["B2"], "held_out_weeks": [4]}, "test", np.r_[504:672], ["B2"]),
        (
            {"held_out_buildings": ["B2"], "held_out_weeks": [4]},
            "all",
            np.r_[:672],
            ["B1", "B2", "B3"],
        ),
    ],
)
def test_a_score_covers_its_split_once(options, split, rows, buildings):
    rollout = play(WEEKS, DistrictSettings(**options), at_random, split)
    np.testing.assert_array_equal(rollout.rows, rows)
    assert rollout.districts.building_names == buildings


@pytest.mark.parametrize(
    ("options", "split", "message"),
    [
        ({}, "test", "Nothing is held out"),
        ({"held_out_weeks": [5]}, "train", "weeks 1 to 4"),
        ({"held_out_weeks": [1, 2, 3, 4]}, "train", "at least one week"),
        ({"held_out_buildings": ["B22"]}, "train", "Did you mean 'B2'"),
        ({"held_out_buildings": ["B1", "B2", "B3"]}, "train", "at least one building"),
    ],
)
def test_an_impossible_split_is_explained(options, split, message):
    with pytest.raises(DatasetError, match=message):
        started(WEEKS, split=split, **options)
