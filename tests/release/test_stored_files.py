"""What the release wrote opens whole, scores the same and resumes. Never write it again."""

import json
from pathlib import Path

import numpy as np
import pytest

import rail_env
import rl_platform
from release_outputs import SAMPLES, copy_samples, last_row, rlp

KNOWN = json.loads((SAMPLES / "known.json").read_text())
# Their episodes have a fixed length, so the count shows whether those under way were restored.
FIXED_EPISODES = ("sac-pendulum", *(name for name in KNOWN["runs"] if "district" in name))


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_samples(tmp_path))


def holds(current, released):
    """Whether `current` has all that `released` had, with the same values."""
    if isinstance(released, dict):
        return all(key in current and holds(current[key], released[key]) for key in released)
    if isinstance(released, list):
        return len(current) == len(released) and all(map(holds, current, released))
    return current == (pytest.approx(released) if isinstance(released, float) else released)


@pytest.mark.parametrize(
    "name",
    ["typed.yaml", "railway.yaml", "railway.json", "railway.xlsx", "railway.dill", "railway"],
)
def test_a_scenario_opens_whole_and_plays_the_same(name):
    known = KNOWN["scenario"]
    fields = rail_env.load_scenario(f"scenarios/{name}").model_dump(mode="json")
    assert holds(fields, known["fields"])
    played = rlp(f"rail simulate scenarios/{name} --router earliest --episodes 3 --json")
    assert holds(json.loads(played), known["played"])


@pytest.mark.parametrize("name", KNOWN["runs"])
def test_a_policy_acts_and_scores_the_same(name):
    known, policy = KNOWN["runs"][name], rl_platform.load_policy(f"runs/{name}")
    observation, mask = np.array(known["observation"], np.float32), known["mask"]
    action = policy.joint_action(observation, mask and np.array(mask))
    assert action == pytest.approx(np.array(known["action"]), abs=1e-5)
    figures = json.loads(rlp(f"evaluate runs/{name} --json"))
    assert figures["return_mean"] == pytest.approx(known["return_mean"], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", KNOWN["runs"])
def test_a_run_resumes_as_it_would_have_and_keeps_its_history(name):
    known, run = KNOWN["runs"][name], Path("runs", name)
    history = {file: (run / file).read_bytes() for file in ("result.json", "episodes.log")}
    updates = last_row(run)["updates_total"]

    printed = rlp(f"resume {run} --steps {2 * known['steps']}")

    assert "has changed" not in printed  # a sweep or a report would take it for other inputs
    assert all((run / file).read_bytes().startswith(text) for file, text in history.items())
    row = last_row(run)
    assert row["timesteps_total"] >= 2 * known["steps"]
    assert row["updates_total"] > updates
    if name in FIXED_EPISODES:
        counts = ("timesteps_total", "episodes_total", "updates_total", "replay_fill")
        assert [row.get(key) for key in counts] == [known["resumed"].get(key) for key in counts]


def test_runs_and_a_sweep_are_listed_and_reported():
    listed = json.loads(rlp("runs runs --json"))["runs"]
    assert {each["name"]: each["state"] for each in listed} == dict.fromkeys(
        KNOWN["runs"], "finished"
    )
    results = rl_platform.load_results("sweep")
    assert results.runs["algorithm.learning_rate"].tolist() == [0.001, 0.003]
    assert results.runs["state"].tolist() == ["finished", "finished"]
    rlp("report sweep runs/ppo-cartpole runs/dqn-rail runs/mappo-district --out page.html")
    assert "algorithm.learning_rate" in Path("page.html").read_text("utf-8")
