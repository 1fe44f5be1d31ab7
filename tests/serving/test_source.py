import json
import shutil
from pathlib import Path

import pytest
import yaml
from openapi_spec_validator import validate

import rl_platform
from rl_platform import UserError
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.serving.openapi import describe
from rl_platform.serving.source import Source
from served import RELEASED_RUNS, ask

MONDAY = Path(__file__).parents[1] / "support" / "rail_monday.yaml"


@pytest.fixture(scope="module")
def railway(tmp_path_factory):
    """A service for Monday's railway without its state, and that state as JSON has it."""
    tables, path = yaml.safe_load(MONDAY.read_text()), tmp_path_factory.mktemp("rail") / "r.yaml"
    state = json.loads(json.dumps(tables.pop("state"), default=str))
    path.write_text(yaml.safe_dump(tables))
    return Source("lp-guided", str(path)).load(), state


def test_a_state_gets_the_orders_that_its_file_would(railway):
    service, state = railway
    status, first = ask(service, "dispatch", state=state, episodes=8)
    assert status == 200, first
    assert first == rl_platform.dispatch(MONDAY, "lp-guided", episodes=8) | {"version": "lp-guided"}
    more = {"changes": ["flows.3.demand_t=+20%"], "previous": first, "episodes": 8, "seed": 3}
    expected = rl_platform.dispatch(MONDAY, "lp-guided", threshold_t=1e6, **more)
    _, second = ask(service, "dispatch", state=state, threshold_t=1e6, **more)
    assert second == expected | {"version": "lp-guided"}
    validate(describe(service))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"state": {"now": "2026-03-09 06:00", "trains": [{"train": 99}]}}, "state, trains, row 1"),
        ({"state": {"trains": []}}, "state, now: is missing"),
        ({"state": str(MONDAY)}, "state: should hold keys"),
        ({"previous": str(MONDAY)}, "previous: Input should be a valid dictionary"),
        ({"scenario": str(MONDAY)}, "scenario: is not a field"),
        ({"router": "tuned"}, "router: is not a field"),
        ({"episodes": 10**6}, "episodes: Input should be less"),
        ({"changes": ["trians=3"]}, "Did you mean 'trains'?"),
    ],
)
def test_a_bad_dispatch_is_refused_by_field_and_no_file_can_be_named(railway, fields, complaint):
    status, answer = ask(railway[0], "dispatch", **fields)
    assert status == 422
    assert complaint in answer["error"]


def test_a_rail_run_dispatches_its_own_railway_after_its_folder_has_gone(tmp_path):
    run = shutil.copytree(RELEASED_RUNS / "apex-rail", tmp_path / "run")
    expected = rl_platform.dispatch(run / "scenario.yaml", run, episodes=2)
    service = Source(str(run)).load()
    shutil.rmtree(run)
    assert ask(service, "dispatch", episodes=2) == (200, expected | {"version": service.version})


def test_a_rule_needs_a_scenario():
    with pytest.raises(UserError, match="--scenario"):
        Source("tuned")


def test_only_a_sound_policy_for_the_same_requests_succeeds_the_old(tmp_path):
    run = shutil.copytree(RELEASED_RUNS / "ppo-cartpole", tmp_path / "run")
    source, path, saved = Source(str(run)), run / "policy.safetensors", SavedPolicy.load(run)
    old = source.load()
    assert source.successor(old) is None

    def scaled(factor):
        return saved._replace(networks={k: v * factor for k, v in saved.networks.items()})

    for damage, complaint in [
        (lambda: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (path.unlink, "no policy here"),
        (lambda: scaled(float("nan")).save(path), "NaN"),
        (lambda: SavedPolicy.load(RELEASED_RUNS / "sac-pendulum").save(path), "other requests"),
    ]:
        damage()
        with pytest.raises(UserError, match=complaint):
            source.successor(old)
        assert source.successor(old) is None
    scaled(2).save(path)
    assert source.successor(old).version != old.version


def test_a_dispatch_that_would_take_too_long_is_refused_at_once(railway):
    changes = ["state=null", "horizon_days=900", "trains=200"]
    status, answer = ask(railway[0], "dispatch", changes=changes, episodes=2000)
    assert status == 413
    assert "fewer episodes" in answer["error"]
