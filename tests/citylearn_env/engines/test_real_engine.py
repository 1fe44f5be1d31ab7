"""citylearn itself is the oracle: for the fast engine, for the KPIs, and for our use of it."""

import math
import os
import pickle
import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest

from city_data import (
    BATTERY,
    COMFORT,
    PHASE_1,
    at_random,
    district,
    edit_schema,
    public,
    seen,
    write_district,
)
from citylearn_env import DatasetError, Districts, DistrictSettings, load_dataset, measure, play
from citylearn_env.data import columns

CityLearnEnv = pytest.importorskip("citylearn.citylearn").CityLearnEnv

# The fast engine rounds as citylearn does on NumPy 1. On NumPy 2, more of it is in float32.
DRIFT_KWH = 2e-4


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    for name in (PHASE_1, COMFORT):
        public(name)  # a first use may have to fetch
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("went online"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("looked up a host"))


def replayed_in_citylearn(rollout, dataset, folder):
    """The same actions in a plain CityLearnEnv, on the dataset's own files respelled."""
    shutil.copytree(dataset.folder, folder)
    for path in [*folder.glob("*.csv"), folder / "schema.json"]:
        path.write_text(columns.respell(path.read_text()))
    for path in folder.glob("Building_*.csv") if dataset.has_comfort else ():
        header, *rows = path.read_text().splitlines()
        at = header.split(",").index(columns.COOLING_SET_POINT)
        lines = [f"{row},{row.split(',')[at]}" for row in rows]
        path.write_text("\n".join([f"{header},{columns.HEATING_SET_POINT}", *lines]))
    schema, districts = str(folder / "schema.json"), rollout.districts
    env = CityLearnEnv(
        schema, offline=True, central_agent=False, episode_time_steps=len(rollout.rows) + 1
    )
    env.reset()
    actions = rollout.actions.copy()
    actions[..., districts.action_names.index(columns.BATTERY)] *= (
        districts.capacity_kwh / districts.power_kw
    )
    for action in actions:
        env.step(action.tolist())
    return env


@pytest.mark.parametrize(
    ("name", "engine", "hours"), [(PHASE_1, "fast", 250), (COMFORT, "citylearn", 60)]
)
def test_energy_and_kpis_equal_citylearns(name, engine, hours, tmp_path):
    rollout = play(public(name), DistrictSettings(score_hours=hours), at_random)
    env = replayed_in_citylearn(rollout, public(name), tmp_path / "copy")
    assert rollout.districts.engine_name == engine
    net = np.column_stack([each.net_electricity_consumption for each in env.buildings])
    np.testing.assert_allclose(rollout.flows["net"], net, atol=DRIFT_KWH)
    ours, theirs = measure(rollout), env.evaluate().query("name == 'District'")
    assert len(theirs) == 21
    for kpi, value in zip(theirs["cost_function"], theirs["value"], strict=True):
        assert ours[kpi] == (None if math.isnan(value) else pytest.approx(value, abs=1e-5)), kpi


@pytest.mark.parametrize("delay", [False, True])
def test_the_engines_agree_on_unusual_batteries_in_a_window(delay, tmp_path):
    batteries = (
        {"capacity": 3.0, "nominal_power": 7.0},
        BATTERY | {"depth_of_discharge": 0.7, "initial_soc": 0.5, "loss_coefficient": 0.02},
        BATTERY | {"capacity_loss_coefficient": 0.01, "capacity_power_curve": [[0, 1], [1, 0.1]]},
        None,
    )
    folder = write_district(tmp_path, batteries=batteries)
    edit_schema(folder, "simulation_start_time_step", 5)
    edit_schema(folder, "buildings/B2/inactive_observations", [columns.SOLAR])
    options = {"window_hours": 40, "delay": delay, "tariff": {"import_price": tuple(range(24))}}
    fast, real = (
        Districts(load_dataset(folder), 1, DistrictSettings(engine=engine, **options))
        for engine in ("fast", "citylearn")
    )
    np.testing.assert_allclose(fast.action_high, real.action_high)
    act = at_random(fast)
    for seed in (1, 2):
        fast.reset([seed])
        real.reset([seed])
        while not fast.done.any():
            np.testing.assert_allclose(fast.observation, real.observation, atol=1e-5)
            fast.step(actions := act(None))
            real.step(actions)
            for name in fast.flows.dtype.names:
                np.testing.assert_allclose(
                    fast.flows[name], real.flows[name], atol=DRIFT_KWH, err_msg=name
                )
        np.testing.assert_allclose(fast.observation, real.observation, atol=1e-5)
    assert real.done.all()
    assert real.state_dict() is None


def cooled(districts, power, seed=3):
    districts.reset([seed])
    actions, reward = np.zeros((1, *districts.action_low.shape)), 0
    actions[..., districts.action_names.index("cooling_device")] = power
    while not districts.done.any():
        districts.step(actions)
        reward += districts.reward.sum()
    return seen(districts, columns.TEMPERATURE), districts.results()["comfort_score"].item(), reward


def test_comfort_responds_to_cooling_even_in_a_short_window(tmp_path):
    travelled = pickle.loads(pickle.dumps(replace(public(COMFORT), folder=tmp_path / "absent")))
    settings = DistrictSettings(window_hours=6, reward={"type": "local", "cost": 0})
    districts = Districts(travelled, 1, settings)
    gentle, icy, gentle_again = (cooled(districts, power) for power in (0.15, 1, 0.15))
    assert (icy[0] < gentle[0] - 2).all()
    assert icy[1] < gentle[1]
    assert icy[2] < gentle[2]
    np.testing.assert_equal(gentle_again, gentle)


def test_without_hvac_control_the_ideal_demand_is_met():
    settings = DistrictSettings(control_hvac=False, score_hours=24)
    rollout = play(public(COMFORT), settings, lambda each: lambda _: 0 * each.action_high[None])
    assert "cooling_device" not in rollout.districts.action_names
    assert measure(rollout)["cost_total"] == pytest.approx(1)
    assert measure(rollout)["comfort_score"] > 0.7


def test_an_outage_strikes_the_same_hours_in_every_window(tmp_path):
    model = {"type": "citylearn.power_outage.PowerOutage", "attributes": {"random_seed": 1}}
    outages = {
        "simulate_power_outage": True,
        "stochastic_power_outage": True,
        "stochastic_power_outage_model": model,
    }
    dataset = load_dataset(
        edit_schema(write_district(tmp_path, 30), "buildings/B1/power_outage", outages)
    )
    whole = play(dataset, DistrictSettings(), at_random).flows[:, 0]
    assert whole["outage"].any()
    assert not whole["net"][whole["outage"] > 0].any()
    districts = Districts(dataset, 1, DistrictSettings(window_hours=9))
    districts.reset([1])
    assert districts.rows[0] > 0
    while not districts.done.any():
        districts.step(np.zeros((1, 2, 1)))
        assert districts.flows["outage"][0, 0] == whole["outage"][districts.rows[0] - 1]


class Planted:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_a_model_file_never_runs_code(tmp_path):
    import torch

    folder = shutil.copytree(public(COMFORT).folder, tmp_path / "copy")
    torch.save(Planted(tmp_path / "ran"), folder / "Building_1.pth")
    with pytest.raises(DatasetError, match=r"Building_1\.pth.*plain weights"):
        Districts(load_dataset(folder))
    assert not (tmp_path / "ran").exists()


def test_a_schema_that_citylearn_refuses_is_a_clear_error():
    dataset = district(hours=24, batteries=(BATTERY | {"capacity": 0},))
    with pytest.raises(DatasetError, match="citylearn can't load it"):
        Districts(dataset, settings=DistrictSettings(engine="citylearn"))


@pytest.mark.parametrize("section", ["observations", "actions"])
def test_a_name_that_citylearn_lacks_is_the_one_to_remove(tmp_path, section):
    folder = edit_schema(write_district(tmp_path), f"{section}/sauna", {"active": True})
    with pytest.raises(DatasetError, match=f"[Rr]emove 'sauna' from the {section}"):
        play(load_dataset(folder), DistrictSettings(), at_random)
