"""`mpc` with late readings under a demand charge, on a school and a shop."""

import pytest

from citylearn_env import Baselines, DistrictSettings
from school_and_shop import TARIFF, bills_under, school_and_shop

APRIL = "school", "spring", "2025-04"


@pytest.fixture(scope="module")
def school_in_spring():
    return school_and_shop("2025-03", "2025-04").with_buildings(["school"])


def test_it_does_not_raise_the_schools_peak_and_following_the_grid_cuts_it(school_in_spring):
    idle = bills_under("no-battery", school_in_spring)
    fixed = bills_under("mpc", school_in_spring)
    following = bills_under("mpc", school_in_spring, inverter="grid-following")
    assert idle["peak_kw"][APRIL] == pytest.approx(47.1, abs=0.05)
    assert (fixed["peak_kw"] <= idle["peak_kw"] + 0.001).all()
    assert following["peak_kw"][APRIL] < 32


def test_unguarded_it_plans_as_it_did_for_runs_of_earlier_releases(school_in_spring):
    unguarded = bills_under("mpc", school_in_spring, guard_peaks=False)
    assert unguarded["peak_kw"][APRIL] == pytest.approx(52.9, abs=0.05)


@pytest.mark.slow
def test_over_a_year_following_the_grid_nearly_makes_up_for_late_readings():
    year = school_and_shop()
    idle, fixed = bills_under("no-battery", year), bills_under("mpc", year)
    following = bills_under("mpc", year, inverter="grid-following")
    at_once = bills_under("mpc", year, delay=False)
    saved, most = (each.groupby("season")["saving"].sum() for each in (following, at_once))
    assert (saved >= 0.8 * most).all()
    bound = idle["total"].sum() - Baselines(year, DistrictSettings(tariff=TARIFF)).plan.total_cost
    assert saved.sum() >= 0.75 * bound
    without, *others = (
        each.groupby("building")["demand"].sum() for each in (idle, fixed, following)
    )
    assert all((each < without).all() for each in others)
