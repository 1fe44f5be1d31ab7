"""Datasets as each released importer stored them. Never write the samples again."""

from pathlib import Path

import numpy as np
import pytest

from citylearn_env import Baselines, DistrictSettings, load_dataset, measure
from citylearn_env.data import columns
from citylearn_env.data.known_ahead import without_hindsight

HOURS = np.arange(48)
PRICES = (10 + HOURS) / 100
NET_LOAD = 1 + HOURS % 4 - 4 * (HOURS % 24 == 12)


@pytest.mark.parametrize(("version", "export_price"), [("v1", 0), ("v2", 0.05)])
def test_it_opens_with_its_clock_and_its_bill(version, export_price):
    dataset = load_dataset(Path(__file__).parent / "imported" / version)
    assert dataset.schema.is_imported
    assert str(dataset.local_times()[-1]) == "2024-04-01 01:00:00"  # after a clock change
    bill = measure(Baselines(dataset, DistrictSettings()).play("no-battery"))["total_cost"]
    assert bill == pytest.approx(NET_LOAD @ np.where(NET_LOAD > 0, PRICES, export_price))

    def next_days_price(dataset):
        return dataset.buildings[0].series[f"{columns.PRICE}_predicted_3"][0]

    assert next_days_price(dataset) == PRICES[24]
    assert next_days_price(without_hindsight(dataset)) == PRICES[0]
