import pytest

from rail_env import Railways, load_scenario
from rail_scenarios import flow, shuttle, terminals

CROWD = [{"capacity_t": 100, "count": 50}]
PLENTY = [flow(demand_t=100_000)]


@pytest.mark.parametrize(
    ("name", "bound_kt"),
    [("corridor", 1182.1), ("harvest", 937.8), ("five-lines", 257.2), ("national", 7073.2)],
)
def test_the_bounds_of_the_shipped_scenarios(name, bound_kt):
    assert Railways(load_scenario(name), 1).bound_t / 1000 == pytest.approx(bound_kt, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "bound_t"),
    [
        ({}, 240),  # 24 h of one train, at 10 h a trip
        ({"flows": [flow(demand_t=150, priority=2)]}, 300),
        ({"fleet": CROWD, "flows": PLENTY}, 800),  # the port works from hour 8, at 50 t/h
        (
            {
                "fleet": CROWD,
                "flows": PLENTY,
                "maintenance": [{"terminal": "Quay", "start_h": 10, "hours": 6}],
            },
            600,  # a service can run 2 h into the window, so 4 h are lost
        ),
        (
            {
                "fleet": CROWD,
                "terminals": terminals(
                    {"stocks": [{"initial_t": 100, "capacity_t": 500, "refill_t_per_h": 10}]}
                ),
            },
            260,  # the last load that can be delivered starts at hour 16
        ),
        ({"horizon_days": 0.25}, 0),
    ],
    ids=["fleet", "demand", "terminal", "maintenance", "stock", "no time for a trip"],
)
def test_each_limit_binds_as_worked_out_by_hand(changes, bound_t):
    assert Railways(shuttle(**changes), 1).bound_t == pytest.approx(bound_t)
