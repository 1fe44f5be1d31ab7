import json
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

from rl_platform import UserError, cli, load_policy
from rl_platform.runs.checkpoints import load_checkpoint
from rl_platform.runs.policy_file import SavedPolicy
from tiny_runs import tiny, train


@pytest.fixture
def rlp(monkeypatch, capsys):
    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["rlp", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    changes = {"output.metrics_every_s": 0.01, "evaluation.episodes": 20}
    return train(changes, tmp_path_factory.mktemp("run"), steps=30_000)


def test_a_run_learns_and_records_what_it_did(run):
    assert run.evaluation["return_mean"] > 3 * run.evaluation["random_return_mean"]
    rows = pd.read_csv(run.path / "progress.csv")
    assert rows["training_iteration"].tolist() == list(range(1, len(rows) + 1))
    assert rows["done"].tolist() == [False] * (len(rows) - 1) + [True]
    results = pd.read_json(run.path / "result.json", lines=True)
    assert results["timesteps_total"].equals(rows["timesteps_total"])
    last = rows.iloc[-1]
    assert len((run.path / "episodes.log").read_text().splitlines()) == last["episodes_total"]
    best = SavedPolicy.load(run.path)
    assert best.validation.mean == pytest.approx(last["best_validation_return"])
    assert best.validation.mean == pytest.approx(sum(best.returns) / len(best.returns))
    record = json.loads((run.path / "run.json").read_text())
    assert record["state"] == "finished"
    assert {"torch", "ray", "python"} <= record["versions"].keys()
    assert len(record["inputs"]["environment code"]) == 64


def test_the_saved_settings_repeat_the_run(run, rlp, tmp_path):
    assert rlp("train", run.path / "settings.yaml", "--out", tmp_path)[0] == 0
    assert json.loads((tmp_path / "evaluation.json").read_text()) == run.evaluation


def test_evaluate_prints_one_object_and_takes_overrides(run, rlp):
    assert json.loads(rlp("evaluate", run.path, "--json")[1]) == run.evaluation
    figures = json.loads(rlp("evaluate", run.path, "--json", "--episodes", 3, "env.max_steps=7")[1])
    assert (figures["episodes"], figures["return_mean"]) == (3, 7)
    assert "learned" in rlp("evaluate", run.path / "latest.safetensors", "--episodes", 1)[1]


def test_evaluate_records_a_gif(run, rlp, tmp_path):
    rlp("evaluate", run.path, "--episodes", 1, "--gif", tmp_path / "a.gif", "env.max_steps=20")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.size == (600, 400)
        assert gif.n_frames > 5


def test_training_from_a_runs_weights_stops_at_once_if_they_reach_the_target(run, tmp_path):
    more = train({"init_from": str(run.path), "stop.target": 50}, tmp_path, steps=10**6, seed=1)
    assert json.loads((more.path / "run.json").read_text())["ending"] == "target"
    assert SavedPolicy.load(more.path).steps == 0


def test_the_classroom_form_prints_each_episode_and_counts_them(rlp, tmp_path):
    few = ["stop.episodes=6", "evaluation.episodes=2", "evaluation.validation_episodes=2"]
    _, out, _ = rlp("train", "classroom-cartpole", "--out", tmp_path, *few)
    lines = [line for line in out.splitlines() if line.startswith("episode=")]
    assert len(lines) == 6
    assert lines == (tmp_path / "episodes.log").read_text().splitlines()


def test_after_a_nan_the_last_checkpoint_loads(tmp_path):
    with pytest.raises(UserError, match="step 37"):
        train(tiny("Constant", "dqn", nan_at=37), tmp_path, steps=1000)
    assert load_checkpoint(tmp_path / "checkpoints", print)["progress"][0] == 0
    assert load_policy(tmp_path).act([1.0]) in (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train ppo-cartpol", "Did you mean 'ppo-cartpole'"),
        ("train nowhere.yaml", "nowhere.yaml: can't be read"),
        ("train ppo-cartpole --minutes 0", "stop.minutes"),
        ("train ppo-cartpole --out RUN", "already holds something"),
        ("train apex-rail env.scenario=corridoor", "Did you mean 'corridor'"),
        ("train dqn-cartpole init_from=RUN", "doesn't fit"),
        ("evaluate RUN env.id=Acrobot-v1", "trained on other spaces than Acrobot-v1"),
        ("evaluate RUN seed=5", "Use --seed"),
        ("evaluate RUN --gif nowhere/a.gif", "a folder that exists"),
        ("evaluate nowhere", "not a run's folder"),
        ("export RUN policy.txt", ".onnx"),
    ],
)
def test_a_mistake_exits_2_with_one_line(run, rlp, arguments, message, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    code, out, error = rlp(*arguments.replace("RUN", str(run.path)).split())
    assert (code, error.count("\n")) == (2, 1)
    assert all(line.startswith("Preparing ") for line in out.splitlines())
    assert message in error
    assert not list(tmp_path.iterdir())


def test_help_imports_nothing_heavy():
    heavy = "{'torch', 'ray', 'numba', 'numpy', 'pandas', 'pydantic'}"
    program = f"import sys, rl_platform.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
