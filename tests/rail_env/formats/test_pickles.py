"""`.dill` files: RailroadDES models are imported, and code is never run."""

import pickle

import dill
import pytest

from rail_env import Scenario, ScenarioError, load_scenario
from rail_models import LeavesAFile, railroad_des_model
from rail_scenarios import shuttle_data

SOY = {"product": "soy", "capacity_t": 60_000}
IMPORTED = Scenario.model_validate(
    {
        "name": "RailroadDES model",
        "terminals": [
            {"name": "Leão", "kind": "mine", "rate_t_per_h": 1000, "slots": 2, "release_h": 5}
            | {"stocks": [SOY | {"initial_t": 9000, "refill_t_per_h": 100}]},
            {"name": "Santos", "kind": "port", "rate_t_per_h": 600, "release_h": 5}
            | {"stocks": [SOY | {"initial_t": 0}]},
        ],
        "links": [{"from": "Leão", "to": "Santos", "loaded_h": 24.5, "empty_h": 10}],
        "flows": [{"mine": "Leão", "port": "Santos", "product": "soy", "demand_t": 50_000}],
        "fleet": [{"capacity_t": 6000, "count": 2}, {"capacity_t": 4000}],
    }
)


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "model.dill").write_bytes(content)
        return load_scenario(tmp_path / "model.dill")

    return load


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"name_key": "_name", "demands_on": "router"},
        {"name_key": "_Entity__name", "demands_on": "_router"},
        {"protocol": 3},
        {"protocol": 5},
    ],
    ids=str,
)
def test_a_railroad_des_model_is_imported_with_a_word_on_its_ports(load, layout):
    with pytest.warns(UserWarning, match="ports never drain"):
        assert load(railroad_des_model(**layout)) == IMPORTED


def test_a_model_that_lacks_a_part_is_refused(load):
    with pytest.raises(ScenarioError, match="a Railroad has no 'trains'"):
        load(railroad_des_model(trains=None))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_code_among_plain_data_is_refused_and_not_run(load, tmp_path, protocol):
    content = pickle.dumps(shuttle_data(name=LeavesAFile(tmp_path / "ran")), protocol)
    with pytest.raises(ScenarioError, match=r"holds code .*open.*, which was not run"):
        load(content)
    assert not (tmp_path / "ran").exists()


def test_code_inside_a_model_is_not_run(load, tmp_path):
    with pytest.warns(UserWarning, match="ports never drain"):
        assert load(railroad_des_model(log=LeavesAFile(tmp_path / "ran"))) == IMPORTED
    assert not (tmp_path / "ran").exists()


def test_a_function_is_refused(load):
    with pytest.raises(ScenarioError, match="holds code"):
        load(dill.dumps(lambda: 1))


def test_data_that_holds_itself_is_refused(load):
    data = shuttle_data()
    data["flows"].append(data)
    with pytest.raises(ScenarioError, match="over the limit"):
        load(pickle.dumps(data))
