import numpy as np
import pandas as pd
import pytest

import rl_platform
from city_data import BATTERY, LOSSLESS, at_random, district, imported, write_district
from city_policies import situations, task_and_policy
from citylearn_env import DistrictSettings, measure, play
from citylearn_env.controllers import foresight, rules
from rl_platform import UserError
from rl_platform.algorithms.backends import fastest_population
from rl_platform.algorithms.compiled.mlp_population import MLPPopulation
from rl_platform.algorithms.population import TorchPopulation
from rl_platform.config import presets
from rl_platform.core.intervals import estimate
from rl_platform.experience import episodes
from rl_platform.runs.trust import code_in
from rl_platform.tasks.catalogue import open_task, with_dataset_defaults
from rl_platform.tasks.city.gains import gain_over
from rl_platform.tasks.city.objective import open_objective

PLAN = {"env.district.also_observe": ["district_peak", "district_plan"]}


def squared_import(flows):
    return (flows["net"].sum(1) ** 2).mean()


def each_building(flows):
    return flows["net"].sum(0)


def broken(flows):
    return flows["nett"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(foresight, "cache_folder", lambda: tmp_path)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    batteries = (BATTERY, BATTERY | {"capacity": 20.0, "nominal_power": 8.0}, None)
    return write_district(tmp_path_factory.mktemp("town"), 96, batteries)


def task_for(dataset, objective, changes=None, preset="es-citylearn"):
    changes = {"env.dataset": str(dataset), "env.objective": objective, **(changes or {})}
    return open_task(with_dataset_defaults(presets.resolve(preset, {"actors": 0, **changes})))


def episodes_of(envs, share, seeds):
    def act(seen, mask, state):  # charge in the morning and discharge later
        return np.where(seen[..., 2:3] < 12, share, -share), None

    return episodes.play(envs, act, seeds, None)


def test_weights_multiply_the_reported_metrics():
    dataset, settings = district(), DistrictSettings()
    rollout = play(dataset, settings, at_random)
    weights, metrics = {"cost_total": 2, "peak_kw": 0.1, "saving": -0.5}, measure(rollout)
    objective = open_objective(weights, dataset, settings)
    assert objective.of(rollout) == pytest.approx(sum(w * metrics[k] for k, w in weights.items()))
    assert str(objective) == "2 × cost_total + 0.1 × peak_kw − 0.5 × saving"
    own = open_objective(f"{__name__}:squared_import", dataset, settings)
    assert own.of(rollout) == squared_import(rollout.flows)


def test_the_mean_over_days_that_export_and_days_that_import_is_the_objective_of_them_all(tmp_path):
    times = pd.date_range("2024-06-01", periods=97, freq="h")
    sunny = (times.day % 2 == 0) & (times.hour >= 12) & (times.hour < 16)
    imported(tmp_path, times, load=2.0, solar=20.0 * sunny)
    tariff = {"import_price": 0.3, "export_price": 0.25}
    changes = {"env.district": {"window_hours": 24, "tariff": tariff}}
    weights = {"cost_total": 1, "total_cost": 0.1, "daily_peak_average": 1}
    task = task_for(tmp_path / "mine", weights, changes)
    envs = task.validation_envs(32)
    played = episodes_of(envs, 0.05, range(32))
    by_day = dict(zip(envs.districts.rows.tolist(), played, strict=True))
    assert sorted(by_day) == [24, 48, 72, 96]
    changes["env.district"]["window_hours"] = None
    whole_task = task_for(tmp_path / "mine", weights, changes)
    (whole,) = episodes_of(whole_task.validation_envs(1), 0.05, [0])
    assert np.mean([day["return"] for day in by_day.values()]) == pytest.approx(
        whole["return"], rel=0.02
    )
    assert whole["objective"] == -whole["return"]


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ("saving", r"a higher saving is better.*\{saving: -1\}"),
        ({"load_factor": 2}, r"negative weight, as in \{load_factor: -2\}"),
        ({"cost_total": -1}, r"a lower cost_total is better.*\{cost_total: 1\}"),
        ("daily_peak", "Did you mean 'daily_peak_average'"),
        ({"os:getcwd": 1}, "is not a metric"),
        ("import_violations", "env.district.limits"),
        ({"comfort_score": -1}, "comfort_score has no value on"),
        ("demand_charges", "needs a demand charge"),
        ("no_battery_cost", "the same under any controller"),
        ("daily_one_minus_load_factor_average", "explodes"),
        ({}, "weighs nothing"),
        ({"cost_total": 0}, "weighs nothing"),
        ({"cost_total": float("nan")}, "write a metric's name"),
        (["cost_total"], "write a metric's name"),
        ("no_such_module:f", "can't import"),
        (f"{__name__}:each_building", "must return one finite number"),
        (f"{__name__}:broken", "raised ValueError.*nett"),
    ],
)
def test_a_wrong_objective_is_refused_before_training(town, objective, message):
    with pytest.raises(UserError, match=f"env.objective: .*{message}"):
        task_for(town, objective)


def test_new_weights_replace_the_old_unless_one_is_named():
    old = presets.resolve("es-citylearn", {"env.objective": {"cost_total": 1}})
    assert presets.changed(old, {"env.objective": {"peak_kw": 1}}).env.objective == {"peak_kw": 1}
    added = presets.changed(old, {"env.objective.peak_kw": 2})
    assert added.env.objective == {"cost_total": 1, "peak_kw": 2}


def test_only_a_function_counts_as_code():
    def calls(objective):
        return code_in(presets.resolve("es-citylearn", {"env.objective": objective}))

    assert calls("challenge_score") == calls({"cost_total": 1}) == []
    assert list(map(str, calls("mine:score"))) == ["env.objective: mine:score()"]


def test_every_fourth_week_is_held_out_unless_the_user_chooses():
    def weeks(changes):
        settings = with_dataset_defaults(presets.resolve("es-citylearn", changes))
        return settings.env.district.get("held_out_weeks")

    assert weeks({}) == list(range(4, 53, 4))
    assert weeks({"env.district.held_out_weeks": []}) == []
    assert weeks({"env.district.held_out_buildings": ["Building_1"]}) is None


def test_the_interval_of_a_sum_is_students_over_its_weeks():
    dataset, settings = district(hours=3 * 168, batteries=(LOSSLESS,)), DistrictSettings()
    own, other = (play(dataset, settings, act) for act in (rules.self_consumption, at_random))
    weekly = (other.flows["bill"] - own.flows["bill"]).reshape(3, -1).sum(1)
    comparison = gain_over(other, own, lambda rollout: -rollout.flows["bill"].sum())
    assert comparison.gain == pytest.approx(estimate(3 * weekly))
    assert comparison.policy_is_better


def test_a_reward_for_each_step_changes_as_the_objective_does(town):
    def changes_in(weights):
        whole = {"env.district.window_hours": None, "env.paired": False}
        task = task_for(town, weights, whole, "mappo-citylearn")
        return [
            np.subtract(*(episodes_of(make(1), share, [0])[0]["return"] for share in (0.1, 0)))
            for make in (task.training_envs, task.validation_envs)
        ]

    # With global terms alone, all buildings have the same reward, on the scale of the bill.
    carbon, peak, both = (
        np.divide(*changes_in(weights))
        for weights in (
            {"carbon_emissions_total": 1},
            {"daily_peak_average": 1},
            {"carbon_emissions_total": 0.8, "daily_peak_average": 0.2},
        )
    )
    assert carbon > 0
    assert [peak, both] == pytest.approx([carbon] * 2, rel=0.03)  # the KPI is a mean of ratios
    with pytest.raises(UserError, match="no reward for each step expresses ramping_average"):
        task_for(town, "ramping_average", preset="mappo-citylearn")


@pytest.mark.parametrize("inverter", ["fixed-power", "grid-following"])
def test_the_compiled_population_acts_as_torchs_does(town, inverter):
    changes = PLAN | {"network.activation": "relu", "env.district.inverter": inverter}
    task, policy = task_and_policy(town, changes, "es-citylearn")
    size = sum(each.numel() for each in policy.network.parameters())
    weights = np.random.default_rng(0).normal(0, 0.3, (16, size)).astype(np.float32)
    seen, actions = situations(task, 16), []
    ours = fastest_population(policy)
    assert isinstance(ours, MLPPopulation)
    for population in (ours, TorchPopulation(policy)):
        population.load(weights)
        actions.append(population.act(seen, None, np.ones(16, bool)))
    assert np.abs(actions[0][..., 0] - seen[..., -1]).max() > 0.1
    assert actions[0] == pytest.approx(actions[1], abs=1e-4)


@pytest.mark.slow
def test_a_short_run_beats_mpc_on_held_out_weeks_by_a_users_function(tmp_path):
    evenings = write_district(tmp_path / "town", 4 * 168, load=lambda hour: 1 + hour / 12)
    changes = {
        "env.dataset": str(evenings),
        "env.objective": f"{__name__}:squared_import",
        "env.district": {"window_hours": 48, "held_out_weeks": [3, 4]},
        "evaluation.validation_episodes": 4,
        "collect.envs": 32,
    }
    run = rl_platform.train("es-citylearn", changes, steps=40_000, actors=0, out=tmp_path / "run")
    figures = run.evaluation
    learned, mpc = (figures["test"]["controllers"][k]["objective"] for k in ("learned", "mpc"))
    assert figures["return_mean"] == -learned
    assert figures["baselines"]["mpc"]["gain"] == pytest.approx(mpc - learned)
    assert 0 <= figures["baselines"]["mpc"]["gain_margin"] < 0.02 * mpc < mpc - learned
