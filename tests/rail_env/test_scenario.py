"""A wrong scenario gets a message that names the place and the cause."""

import json

import pytest

from rail_env import ScenarioError, load_scenario
from rail_scenarios import flow, shuttle_data, terminals

LINK = shuttle_data()["links"][0]
STOCK = {"initial_t": 0, "capacity_t": 500}

MISTAKES = [
    ({"flows": [flow(), flow(mine="Pitt")]}, "flows, row 2, mine: unknown terminal 'Pitt'. Did"),
    ({"flows": [flow(mine="Quay")]}, "flows, row 1, mine: 'Quay' is a port"),
    ({"flows": [flow(demand_t=0)]}, "flows: no flow has any demand"),
    ({"flows": [flow(demand_t="1,5")]}, "flows, row 1, demand_t: should be a plain number"),
    ({"flows": [flow(demand_t=True)]}, "flows, row 1, demand_t: should be a number, not true"),
    ({"flows": [flow(demand_t="nan")]}, "flows, row 1, demand_t: should be a finite number"),
    ({"flows": [flow(demand_t=None)]}, "flows, row 1, demand_t: is missing or blank"),
    ({"flows": [flow(priorty=2)]}, "flows, row 1: unknown key 'priorty'. Did you mean 'priority'"),
    ({"flows": []}, "flows: is empty"),
    ({"flows": [flow()] * 1001}, "flows: has too many rows. The limit is 1,000"),
    ({"links": [LINK | {"to": "Key"}]}, "links, row 1, to: unknown terminal or junction 'Key'"),
    ({"links": [LINK | {"to": "Pit"}]}, "flows, row 1: unreachable"),
    ({"terminals": terminals({"rate_t_per_h": -5})}, "row 1, rate_t_per_h: should be more than 0"),
    ({"terminals": terminals({"slots": 1.5})}, "terminals, row 1, slots: should be a valid int"),
    ({"terminals": terminals({"kind": "pit"})}, "row 1, kind: should be 'mine' or 'port'"),
    ({"terminals": terminals({"name": "Quay"})}, "terminals, row 2, name: 'Quay' is used twice"),
    ({"terminals": terminals({"name": "\x1b[31m"})}, "holds a control character"),
    ({"terminals": terminals({"stocks": [STOCK] * 2})}, "row 1: two stocks hold the same product"),
    ({"terminals": terminals({"stocks": [STOCK | {"initial_t": 501}]})}, "stocks, row 1: initial"),
    ({"terminals": terminals({"stocks": [STOCK | {"drain_t_per_h": 1}]})}, "Use refill_t_per_h"),
    ({"terminals": terminals({"stocks": [STOCK | {"product": "ore"}]})}, "flows, row 1, product"),
    ({"terminals": terminals({"stocks": [STOCK | {"capacity_t": 50}]})}, "no train can serve"),
    ({"fleet": [{"capacity_t": 100, "start": "Moon"}]}, "fleet, row 1, start: unknown terminal"),
    ({"fleet": [{"capacity_t": 100, "count": 10**12}]}, "Use 1 to 2,000"),
    ({"fleet": [{"capacity_t": 100, "available_h": 24}]}, "no train is available"),
    ({"fleet": [{"capacity_t": 1, "count": 2000}], "horizon_days": 1000}, "over 1,000,000"),
    ({"maintenance": [{"terminal": "x", "start_h": 0, "hours": 1}]}, "maintenance, row 1, term"),
    ({"disturbances": {"transit_spread": 15}}, "transit_spread: should be less than 1"),
    ({"disturbances": {"outage_h": 5}}, "disturbances: outage_every_h and outage_h go together"),
    ({"format_version": 3, "signals": []}, "this file is in format 3"),
    ({"name": " "}, "name: is blank"),
]


@pytest.mark.parametrize(("changes", "message"), MISTAKES, ids=[text for _, text in MISTAKES])
def test_a_mistake_is_named(changes, message, tmp_path):
    path = tmp_path / "wrong.json"
    path.write_text(json.dumps(shuttle_data(**changes)))
    with pytest.raises(ScenarioError) as refusal:
        load_scenario(path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert message in str(refusal.value)
