"""Options, limits and the router's fit, on the shuttle, whose trip takes 10 h and brings 100 t."""

import pytest

from rail_env import Railways
from rail_scenarios import flow, shuttle, terminals
from rl_platform.apps.rail.planning.case import open_case
from rl_platform.apps.rail.planning.comparison import differences
from rl_platform.apps.rail.planning.limits import limits_in_words
from rl_platform.apps.rail.planning.options import compare_options, split_overrides
from rl_platform.tasks.rail.routers import registry

NOON = {"start": "2026-03-01", "now": "2026-03-01 12:00"}
NOON |= {"trains": [{"train": 1, "place": "Quay"}], "delivered": [{"flow": 1, "delivered_t": 100}]}
PAIR = [{"capacity_t": 100, "count": 2}]
LINE = {"from": "Pit", "to": "Quay", "loaded_h": 5, "empty_h": 2}


@pytest.fixture
def fits(monkeypatch):
    """The scenarios that `tuned` is fitted on."""
    seen, rule = [], registry.RULES["earliest"]
    monkeypatch.setitem(registry.RULES, "tuned", lambda each: seen.append(each) or rule(each))
    return seen


@pytest.mark.parametrize(("refit", "fleets"), [(False, {1}), (True, {1, 2, 3})])
def test_the_router_is_fitted_again_only_when_asked(fits, refit, fleets):
    case = open_case(shuttle(), "tuned", refit=refit)
    compare_options(case, ["trains=2", "trains=3"], episodes=2, seed=0)
    assert {len(each.trains) for each in fits} == fleets


def test_closures_typed_under_a_state_keep_the_fit_and_past_ones_are_forgotten(fits):
    past, to_come = ({"terminal": "Quay", "start_h": hour, "hours": 3} for hour in (9, 10))
    plain = open_case(shuttle(state=NOON), "tuned")
    closed = open_case(shuttle(state=NOON, maintenance=[past, to_come]), "tuned")
    assert [each.start_h for each in closed.scenario.maintenance] == [10]
    assert closed.router.parking == plain.router.parking
    assert fits[0] == fits[1]


@pytest.mark.parametrize(
    "change", ["links.loaded_h=+1", "links.loops=+1", "trains=+1", "fleet.capacity_t=90"]
)
def test_a_variant_opens_from_the_same_running_start(change):
    def opening(scenario):
        railway = Railways(scenario, 1, calm=True, until_h=0)
        railway.reset([0])
        trains = railway.as_scenario().state.trains[:2]
        return [(each.place, each.section, each.arrival, each.service_end) for each in trains]

    links = [LINE | {"loops": 1}]
    scenario = shuttle(start="2026-03-01", warm_up_days=1.1, links=links, fleet=PAIR)
    variant = open_case(scenario, "earliest", [change])
    assert opening(variant.scenario) == opening(scenario)
    if change != "trains=+1":
        assert opening(variant.written) != opening(scenario)


@pytest.mark.parametrize(
    "overrides",
    [
        ["terminals.Cais 3.slots=2", "trains=+1"],
        ["maintenance.new={terminal: Cais 1, start_h: 1}", "links.Pit to Quay.loops=+1"],
        ["state.now=2026-03-09 06:00", "flows.1.port=St. Anne de la mer", "flows.2=null"],
    ],
)
def test_an_option_is_split_between_its_changes_and_not_at_every_space(overrides):
    assert split_overrides(" ".join(overrides)) == overrides
    assert split_overrides("  ".join(f"'{each}'" for each in overrides)) == overrides


def test_options_come_in_the_order_given_and_are_ranked_with_their_ties():
    options = ["trains=2", "links.loaded_h=15", "trains=3", "flows.1.demand_t=900 trains=+1"]
    table, figures = compare_options(open_case(shuttle(), "earliest"), options, 5, 0)
    found = [(each["gain_t"], each["gain_margin_t"], each["rank"]) for each in figures["options"]]
    assert found == [(200, 0, 2), (-100, 0, 4), (400, 0, 1), (200, 0, 3)]
    assert [row[0] for row in table.rows][::3] == ["1. trains=3", "4. links.loaded_h=15"]
    assert table.notes[:-1] == ["2 can't be told apart from 3."]


def test_a_gain_is_paired_month_by_month():
    scenario = shuttle(flows=[flow(demand_t=150)], disturbances={"demand_spread": 0.3})
    _, figures = compare_options(open_case(scenario, "earliest"), ["links.empty_h=1"], 30, 0)
    assert figures["base"]["margins"]["value_t"] > 5
    assert figures["options"][0]["gain_margin_t"] == 0


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({}, "One more train of 100 t adds 200 t."),
        ({"fleet": [{"capacity_t": 100, "count": 9}]}, "unloading slot at Quay adds 200 t."),
        ({"flows": [flow(demand_t=150, priority=2)]}, "more demand from Pit to Quay adds 30 t."),
        (
            {"terminals": terminals({"stocks": [{"initial_t": 100, "capacity_t": 100}]})},
            "Another 100 t of cargo at Pit adds 100 t.",
        ),
        (
            {"links": [LINE | {"loops": 0}], "fleet": PAIR, "horizon_days": 14 / 24},
            "One more passing loop on Pit to Quay adds 100 t.",
        ),
    ],
)
def test_the_limit_that_binds_is_named_with_what_simulation_gains(changes, sentence):
    case = open_case(shuttle(**changes), "earliest")
    text, figures = limits_in_words(case, episodes=1, seed=0)
    (limit,) = figures["limits"]
    assert sentence in text
    _, tried = compare_options(case, [" ".join(limit["changes"])], 1, 0)
    assert tried["options"][0]["gain_t"] == limit["gain_t"]


def test_a_train_is_valued_where_the_bound_has_no_use_for_one():
    # One train could carry both loads on a calm day, but is often late with the second.
    scenario = shuttle(
        horizon_days=20 / 24, flows=[flow(demand_t=200)], disturbances={"transit_spread": 0.2}
    )
    _, figures = limits_in_words(open_case(scenario, "earliest"), episodes=200, seed=0)
    assert "train" not in [each["kind"] for each in figures["bound_limits"]]
    assert figures["limits"][0]["kind"] == "train"
    assert figures["limits"][0]["gain_t"] == pytest.approx(50, abs=10)


def test_two_railways_differ_by_cell_or_by_row():
    window = {"terminal": "Quay", "start_h": 1, "hours": 2}
    other = shuttle(terminals=terminals(port={"slots": 2}), maintenance=[window])
    assert differences(shuttle(), other) == [
        "terminals, row 2 (Quay, port), slots: 1 to 2",
        "maintenance, added: Quay, 1, 2",
    ]
