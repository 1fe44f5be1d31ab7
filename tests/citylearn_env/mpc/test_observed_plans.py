import numpy as np
import pytest

from city_data import LOSSLESS, district, seen
from citylearn_env import Districts, DistrictSettings
from citylearn_env.data import columns

TOWN = district(hours=96, batteries=(LOSSLESS, LOSSLESS, None))


def after_a_charge(share, inverter="fixed-power", **options):
    settings = DistrictSettings(
        also_observe=["district_plan"], delay=True, window_hours=6, inverter=inverter
    )
    districts = Districts(TOWN, 32, settings, **options)
    districts.reset(np.arange(32))
    districts.step(np.full((32, 3, 1), share))
    return districts


def test_the_table_has_the_planners_advice_at_its_levels_and_a_line_between_them():
    low, high = (after_a_charge(share).observation for share in (4 / 16, 5 / 16))
    assert after_a_charge(4 / 16, tabulated=True).observation == pytest.approx(low, abs=1e-5)
    between = after_a_charge(4.5 / 16, tabulated=True).observation
    assert between == pytest.approx((low + high) / 2, abs=1e-5)
    assert np.abs(low - high)[..., -1].max() > 0.05


@pytest.mark.parametrize("inverter", ["fixed-power", "grid-following"])
def test_the_districts_plan_is_the_mean_of_its_buildings(inverter):
    districts = after_a_charge(0.3, inverter)
    forecast, action = seen(districts, "net_load_forecast"), seen(districts, "mpc_action")
    asked = 10 * action if inverter == "fixed-power" else action - forecast
    planned = forecast + asked.clip(-5, 5) * [1, 1, 0]
    assert seen(districts, "planned_import") == pytest.approx(planned, abs=1e-5)
    for name in ("planned_import", columns.SOC, columns.NET):
        mean = seen(districts, name).mean(1, keepdims=True).repeat(3, 1)
        assert seen(districts, f"district_{name}") == pytest.approx(mean, abs=1e-5)
