"""Loops and possessions, on lines small enough to work out by hand."""

import numpy as np
import pytest

from rail_env import Railways, Scenario
from rail_env.sensitivity import upper_bound_t
from rail_env.track import quickest_path
from rail_scenarios import shuttle, single_line
from rail_trips import play_out, play_trips

BOTH_ENDS = [{"capacity_t": 100, "start": "Quay"}, {"capacity_t": 100, "start": "Pit"}]


def line(loops, **changes):
    return Scenario.model_validate(single_line(loops, **changes))


def saturated(loops, **changes):
    return line(loops, fleet=[{"capacity_t": 100, "count": 40}], **{"horizon_days": 40} | changes)


def first_trips(scenario):
    trips = play_trips(Railways(scenario, 1))
    return [next(each for each in trips if each.train == n) for n in range(len(scenario.trains))]


@pytest.mark.parametrize(("loops", "headway_h"), [(0, 22), (3, 5.5), (7, 2.75)])
def test_a_saturated_link_passes_one_train_each_way_in_the_time_of_a_section(loops, headway_h):
    trips = play_trips(Railways(saturated(loops, horizon_days=8 * headway_h), 1))
    for step in ("at_mine_h", "at_port_h"):
        times_h = np.sort([getattr(trip, step) for trip in trips])
        times_h = times_h[np.isfinite(times_h)][-81:]
        assert (times_h[-1] - times_h[0]) / 80 == pytest.approx(headway_h, rel=0.01)


def test_the_bound_has_the_hours_of_the_link():
    scenario = saturated(3)
    assert upper_bound_t(scenario) == pytest.approx(100 * 960 / 5.5)
    assert upper_bound_t(saturated(7)) == pytest.approx(100 * 960 / 2.75)
    possession = [{"link": "Pit to Quay", "start_h": 100, "hours": 58}]
    assert upper_bound_t(saturated(3, maintenance=possession)) == pytest.approx(100 * 905 / 5.5)


def test_trains_meet_in_a_loop():
    # The empty train is at the loop at hour 5, and the loaded one at hour 6.
    empty, loaded = first_trips(line(1, fleet=BOTH_ENDS))
    assert (empty.at_mine_h, loaded.at_port_h) == pytest.approx((6 + 5, 12))


def test_without_a_loop_one_train_waits_for_the_whole_link_and_its_clearance():
    data = single_line(0, fleet=BOTH_ENDS)
    data["links"][0]["clearance_h"] = 0.5
    empty, loaded = first_trips(Scenario.model_validate(data))
    assert (empty.at_mine_h, loaded.at_port_h) == pytest.approx((10, 10.5 + 12))


def test_a_lone_train_is_not_slowed_by_loops():
    spread = {"disturbances": {"transit_spread": 0.3}}
    free, single = (play_trips(Railways(line(loops, **spread), 1)) for loops in (None, 3))
    np.testing.assert_allclose(*([each.free_h for each in trips] for trips in (free, single)))


@pytest.mark.parametrize(
    ("loops", "start_h", "at_mine_h"),
    [(None, 0, 20 + 10), (None, 1, 10), (3, 0, 20 + 10), (3, 1, 21 + 7.5), (3, 7.6, 10)],
)
def test_a_possession_stops_trains_at_the_next_entrance_as_forecast(loops, start_h, at_mine_h):
    scenario = line(loops, maintenance=[{"link": "Quay to Pit", "start_h": start_h, "hours": 20}])
    assert first_trips(scenario)[0].at_mine_h == pytest.approx(at_mine_h)
    railway = Railways(scenario, 1)
    railway.reset([0])
    assert 10 + railway.feature("mine_wait").item() == pytest.approx(at_mine_h, abs=2)


def test_a_window_repeats():
    nights = [{"terminal": "Pit", "start_h": 1, "hours": 3, "every_h": 12}]
    trips = play_trips(Railways(shuttle(maintenance=nights, horizon_days=2), 1))
    assert [trip.load_start_h for trip in trips[:3]] == [4, 16, 28]


def test_the_forecast_expects_the_delay_on_a_busy_line():
    railway = Railways(line(3, fleet=[{"capacity_t": 100, "count": 8}], horizon_days=30), 1)
    forecast_h = []

    def choose(railway):
        forecast_h.append(railway.feature("trip").item())
        return 0

    trips = play_trips(railway, choose)
    actual_h = np.array([trip.unload_end_h - trip.decided_h for trip in trips])
    assert np.nanmean(actual_h) == pytest.approx(8 * 5.5, rel=0.02)  # twice the run times
    assert np.mean(forecast_h) == pytest.approx(np.nanmean(actual_h), rel=0.2)


def test_the_trace_shows_each_section_and_the_wait_for_a_meet():
    railway = play_out(Railways(line(1, fleet=BOTH_ENDS), 1, until_h=10, trace=True))
    expected = {
        "train": [0, 1, 0, 1],
        "flow": [0, 0, 0, 0],
        "loaded": [False, True, False, True],
        "link": [0, 0, 0, 0],
        "section": [1, 0, 0, 1],
        "sections": [2, 2, 2, 2],
        "forward": [False, True, False, True],
        "ready_h": [0, 0, 5, 6],
        "enter_h": [0, 0, 6, 6],
        "leave_h": [5, 6, np.nan, np.nan],
    }
    passages = railway.passages()
    assert passages.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(passages[name], values, atol=1e-6, err_msg=name)


def test_empty_and_loaded_trains_each_take_their_quickest_path():
    links = [
        {"from": "Pit", "to": "Quay", "loaded_h": 9, "empty_h": 2, "loops": 0},
        {"from": "Pit", "to": "Yard", "loaded_h": 3, "empty_h": 3},
        {"from": "Quay", "to": "Yard", "loaded_h": 3, "empty_h": 3},
    ]
    scenario = shuttle(links=links, junctions=[{"name": "Yard"}])
    assert quickest_path(scenario, "Pit", "Quay", loaded=True) == [(1, True), (2, False)]
    assert list(play_out(Railways(scenario, 1, trace=True)).passages()["link"][:3]) == [0, 1, 2]
