"""Trains that a `state` puts on a link of three loops: sections take 3 h loaded and 2.5 empty."""

import copy
import pickle

import numpy as np
import pytest

from rail_env import Railways, ScenarioError, load_scenario
from rail_env.validation import validate_scenario
from rail_scenarios import single_line

LOADED, EMPTY = {"flow": 1, "load_t": 100}, {"flow": 1}
DOWN, UP = {"link": "Pit to Quay"}, {"link": "Quay to Pit"}


def at(hour):
    return {"arrival": f"2026-03-01 {hour:02}:00"}


def on_line(*trains, loops=3):
    """It is hour 6."""
    rows = [{"train": number} | train for number, train in enumerate(trains, 1)]
    fleet = [{"capacity_t": 100, "count": len(trains)}]
    state = {"now": "2026-03-01 06:00", "trains": rows}
    return validate_scenario(single_line(loops, fleet=fleet, state=state))


def arrivals_h(*trains, loops=3):
    railway = Railways(on_line(*trains, loops=loops), 1)
    railway.reset([0])
    while not railway.done[0]:
        railway.park()
    trips, loaded = railway.latest_trips(0), ["load_t" in train for train in trains]
    return pytest.approx(np.where(loaded, trips["at_port_h"], trips["at_mine_h"]).tolist())


@pytest.mark.parametrize(
    ("train", "arrival_h"),
    [
        (LOADED | DOWN | {"section": 2} | at(7), 7 + 6),
        (LOADED | UP | {"section": 2} | at(7), 7 + 3),
        (EMPTY | DOWN | {"section": 2}, 6 + 1.25 + 2.5),
        (LOADED | DOWN | {"loop": 1}, 6 + 9),
        (EMPTY | DOWN | {"loop": 1} | at(2), 6 + 2.5),
        (EMPTY | UP | {"loop": 1} | at(9), 9 + 7.5),
        (LOADED | DOWN | {"place": "Pit"} | at(8), 8 + 12),
        (LOADED | DOWN, 6 + 6),
        (LOADED | DOWN | at(10), 10),
        (LOADED | at(10), 10),
        (LOADED | at(23), 23),
        (EMPTY | {"place": "Quay"}, 6 + 10),
        (EMPTY | {"place": "Quay"} | at(20), 20),
        (EMPTY | {"place": "Pit"} | at(7), 7),
    ],
)
def test_a_train_goes_on_from_its_place_on_the_line(train, arrival_h):
    assert arrivals_h(train) == [arrival_h]


def test_a_link_without_loops_holds_any_number():
    assert arrivals_h(LOADED | DOWN | at(9), EMPTY | DOWN | at(8), loops=None) == [9, 8]


def test_the_train_that_has_waited_longest_goes_first():
    loaded, empty = LOADED | DOWN | {"loop": 1}, EMPTY | DOWN | {"loop": 2}
    assert arrivals_h(loaded | at(4), empty | at(5)) == [15, 14]
    assert arrivals_h(loaded | at(5), empty | at(4)) == [17.5, 11]


def test_trains_known_only_by_their_arrival_are_kept_apart():
    assert arrivals_h(LOADED | at(7), LOADED | at(8), LOADED | at(8)) == [7, 10, 13]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (EMPTY | UP | {"section": 3}, "row 2, section: train 1 is in the same section"),
        (LOADED | DOWN | at(13), "row 2, section: train 1 is in the same section"),
        (LOADED | DOWN | {"loop": 2}, "row 2, loop: train 1 stands in, or is running to, the same"),
        (LOADED | DOWN | {"section": 5}, "section: 'Pit to Quay' has no section 5. Use 1 to 4"),
        (LOADED | DOWN | {"loop": 4}, "has no loop 4. Use 1 to 3"),
        (LOADED | DOWN | {"loop": 1, "section": 1}, "one of place, section and loop"),
        (LOADED | DOWN | {"place": "Quay"}, "link: doesn't lead from 'Quay' towards 'Quay'"),
        (LOADED | DOWN | {"section": 4} | at(5), "arrival: is in the past"),
        (LOADED | {"link": "Pit to Key"}, "Did you mean 'Pit to Quay'"),
        (LOADED | {"place": "Pit to Quay"}, "A link goes under 'link'"),
        (LOADED | {"section": 1}, "link: is blank"),
        (DOWN, "flow: is blank"),
        (EMPTY | {"place": "Quay"} | at(9), "arrival at 'Pit', which is 10 h from 'Quay'"),
    ],
)
def test_an_impossible_place_is_refused(second, message):
    with pytest.raises(ScenarioError, match=message):
        on_line(LOADED | DOWN | {"section": 2}, second)


def test_a_copy_of_a_railway_on_single_track_goes_on_alike():
    def finish(railways):
        while not railways.done.all():
            railways.step(railways.feature("gain").argmax(axis=1))
        return railways.results()["value_t"]

    scenario = load_scenario("single-track")
    original, restored = Railways(scenario, 2), Railways(scenario, 2)
    original.reset([7, 8])
    for _ in range(50):
        original.step([0, 0])
    restored.load_state_dict(original.state_dict())
    copies = restored, copy.deepcopy(original), pickle.loads(pickle.dumps(original))
    expected_t = finish(original)
    for each in copies:
        np.testing.assert_equal(finish(each), expected_t)


def test_a_branch_knows_nothing_of_the_real_future():
    scenario = load_scenario("single-track")
    real, futures = Railways(scenario, 1), []
    real.reset([3])
    for _ in range(40):
        real.step([0])
    for distortion in (1.0, 1.01):
        state = real.state_dict()
        state["runs.pace"] *= distortion
        real.load_state_dict(state)
        (branch := Railways(scenario, 1)).branch(real, 0, [5])
        for _ in range(40):
            branch.step([0])
        futures.append(branch.latest_trips())
    np.testing.assert_equal(*futures)
