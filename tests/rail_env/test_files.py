"""Finding, saving and reading scenarios, in every format."""

import contextlib

import numpy as np
import pytest

from rail_env import Railways, ScenarioError, limits, load_scenario, save_scenario
from rail_scenarios import MONDAY, random_real_scenario, random_scenario, shuttle
from rail_trips import play_out

ENDINGS = [".yaml", ".json", ".dill"]


@pytest.mark.parametrize("ending", [*ENDINGS, ".xlsx", ""])
def test_saving_loses_nothing(ending, tmp_path):
    shipped = map(load_scenario, ["corridor", "five-lines", "harvest", "national"])
    names = ["No", "null", "010", "1e3", "a: #b", "<<", "港🚂", "=1+1", "'=1", "#N/A", 'a;"b", c']
    odd_names = (shuttle(name=name, junctions=[{"name": name}]) for name in names)
    odd_figures = shuttle(horizon_days=1.125, disturbances={"transit_spread": 0.1 + 0.2})
    under_way = load_scenario(MONDAY)
    for scenario in [*shipped, *odd_names, odd_figures, under_way, *map(random_scenario, range(8))]:
        save_scenario(scenario, tmp_path / f"saved{ending}")
        assert load_scenario(tmp_path / f"saved{ending}") == scenario


@pytest.mark.parametrize("ending", [*ENDINGS, ".xlsx", ""])
def test_saving_loses_nothing_of_format_2(ending, tmp_path):
    running = play_out(Railways(load_scenario("single-track"), 1, until_h=430)).as_scenario()
    names = ["007", "701", "a, b", 'c;"d"', "=1", "No"]
    orders = [{"train": name, "flow": 1} for name in names]
    odd_names = shuttle(fleet=[{"capacity_t": 100, "names": names}], orders=orders)
    for scenario in [running, odd_names, *map(random_real_scenario, range(3))]:
        save_scenario(scenario, tmp_path / f"saved{ending}")
        assert load_scenario(tmp_path / f"saved{ending}") == scenario


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_damaged_file_loads_or_is_refused_but_never_crashes(ending, tmp_path):
    path = tmp_path / f"damaged{ending}"
    save_scenario(load_scenario("harvest"), path)
    whole = path.read_bytes()
    generator = np.random.default_rng(0)
    loaded = 0
    for _ in range(300):
        place, length = generator.integers(len(whole)), generator.choice([0, 1, 20, len(whole)])
        path.write_bytes(whole[:place] + generator.bytes(1) + whole[place + length :])
        with contextlib.suppress(ScenarioError):
            load_scenario(path)
            loaded += 1
    assert loaded < 50


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_cut_short_is_called_so(ending, tmp_path):
    path = tmp_path / f"half{ending}"
    save_scenario(load_scenario("corridor"), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ScenarioError, match="cut short"):
        load_scenario(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.json", b"\n", "is empty"),
        ("list.yaml", b"- 1", "holds no scenario"),
        ("notes.txt", b"name: x", "unknown format"),
        ("huge.yaml", b"#" * (limits.FILE_BYTES + 1), "over the limit"),
    ],
    ids=["empty", "list", "ending", "huge"],
)
def test_a_file_that_is_no_scenario_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ScenarioError, match=message):
        load_scenario(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("coridor", "Did you mean 'corridor'"),
        ("gone.yaml", "no such file"),
        (".", "has no CSV file for"),
    ],
)
def test_a_name_that_leads_nowhere_is_refused(source, message):
    with pytest.raises(ScenarioError, match=message):
        load_scenario(source)


@pytest.mark.parametrize(
    ("name", "message"), [("notes.txt", "unknown format"), ("gone/a.yaml", "can't be written")]
)
def test_a_failed_save_changes_nothing(name, message, tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    with pytest.raises(ScenarioError, match=message):
        save_scenario(shuttle(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
