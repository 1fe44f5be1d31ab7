"""Quotas and ships. The shuttle delivers 100 t at hours 10 and 20."""

import numpy as np
import pytest

from rail_env import Railways, Scenario, load_scenario
from rail_scenarios import flow, shuttle
from rail_trips import play_out, play_trips


def row(due_h, tonnes=100, **changes):
    return {"flow": 1, "tonnes": tonnes, "due_h": due_h} | changes


def dated(*rows, **changes):
    return shuttle(demand=rows, flows=[flow(demand_t=None, priority=2)], **changes)


@pytest.mark.parametrize(
    ("rows", "on_time_t", "late_t", "value_t"),
    [
        ([row(10)], [100], [0], 200),
        ([row(9)], [0], [100], 0),
        ([row(15, 200, late_share=0.25)], [100], [100], 250),
        ([row(24), row(12)], [100, 100], [0, 0], 400),
        ([row(5, 200, late_share=0.5), row(15)], [0, 100], [100, 0], 300),
        ([row(24, 150), row(30, 150)], [150, 50], [0, 0], 400),
        ([row(23, 200, from_h=22)], [200], [0], 400),
        ([row(13, from_h=12), row(24)], [0, 100], [100, 0], 200),
    ],
    ids=["due", "late", "part", "by due", "on time first", "split", "waits", "not yet open"],
)
def test_deliveries_fill_rows(rows, on_time_t, late_t, value_t):
    railway = play_out(Railways(dated(*rows), 1))
    results = railway.demand_results()
    assert (list(results["on_time_t"][0]), list(results["late_t"][0])) == (on_time_t, late_t)
    assert railway.results()["value_t"] == value_t <= railway.bound_t + 1e-6


def test_results_give_each_rows_shortfall_and_lateness():
    railway = play_out(Railways(dated(row(7, 250), row(99, from_h=25)), 1))
    assert {name: list(values[0]) for name, values in railway.demand_results().items()} == {
        "demand_t": [250, 100],
        "on_time_t": [0, 0],
        "late_t": [200, 0],
        "late_h": [13, 0],
        "shortfall_t": [50, 100],
    }
    assert railway.results()["demand_met"] == 200 / 250


def test_next_months_rows_keep_the_trains_running():
    assert len(play_trips(Railways(dated(row(24)), 1))) == 1
    assert len(play_trips(Railways(dated(row(24), row(48, 500, from_h=24)), 1))) == 3


def test_dates_are_hours_from_the_start():
    in_hours = dated(row(15, 200, from_h=6))
    in_dates = dated(
        row("2 Mar 2026 03:00", 200, from_h="2026/3/1 18:00"), start="2026-03-01 12:00"
    )
    np.testing.assert_equal(
        *(play_out(Railways(s, 1)).demand_results() for s in (in_hours, in_dates))
    )


def test_the_bound_counts_only_what_can_come_by_the_due_time():
    assert Railways(dated(row(9, 1000, late_share=0.5)), 1).bound_t == pytest.approx(240)
    assert Railways(dated(row(15, 1000)), 1).bound_t == pytest.approx(2 * 150)


def test_features_know_the_due_time():
    for due_h, gain_t in (20, 200), (10, 150), (5, 100):
        railway = Railways(dated(row(due_h, late_share=0.5)), 1)
        railway.reset([0])
        assert railway.feature("slack").item() == pytest.approx(due_h - 10)
        assert railway.feature("gain").item() == pytest.approx(gain_t)


def test_one_row_due_at_the_horizon_is_the_flows_demand():
    plain = load_scenario("harvest")
    rows = [row(720, each.demand_t, flow=number) for number, each in enumerate(plain.flows, 1)]
    in_rows = Scenario.model_validate(plain.as_data() | {"demand": rows})
    values_t = []
    for scenario in (plain, in_rows):
        railways = Railways(scenario, 3, shaping=False)
        railways.reset([0, 1, 2])
        rewards = 0
        while not railways.done.all():
            railways.step(np.where(railways.mask, railways.feature("gain"), -1).argmax(axis=1))
            rewards += railways.reward * railways.reward_unit_t
        values_t.append([*railways.results()["value_t"], railways.bound_t])
        assert rewards == pytest.approx(values_t[-1][:3], rel=1e-5)
    np.testing.assert_allclose(*values_t)


def test_rows_that_share_a_name_are_told_apart_in_a_saved_moment():
    scenario = dated(row(12, name="quota"), row(24, name="quota"), start="2026-03-01")
    saved = play_out(Railways(scenario, 1, until_h=21)).as_scenario()
    assert [(each.demand, each.delivered_t) for each in saved.state.delivered] == [
        ("1", 100),
        ("2", 100),
    ]


def test_a_state_says_what_has_been_filled():
    rows = row(4, late_share=0.5, name="Egret"), row(5, 80), row(24, 500)
    late = {"flow": 1, "delivered_t": 60, "demand": "Egret", "late_t": 20, "late_h": 1.5}
    state = {"now": "2026-03-01 23:00", "delivered": [late, {"flow": 1, "delivered_t": 70}]}
    railway = play_out(Railways(dated(*rows, start="2026-03-01", state=state), 1))
    assert list(railway.demand_results()["on_time_t"][0]) == [80, 30, 0]
    assert railway.results()["value_t"] == 2 * (110 + 20 / 2)
