"""Code that a notebook hands to `train`: environments and callbacks."""

import json

import pytest

import rl_platform
from rl_platform import Callback, UserError
from tiny_runs import tiny, train
from unruly_envs import Level

SMALL = tiny("Constant", "ppo", {"output.metrics_every_s": 0.001})


class Diary(Callback):
    def __init__(self):
        self.rows, self.episodes, self.scores, self.checkpoints, self.ends = [], [], [], [], []

    def on_metrics(self, run, metrics):
        self.rows.append(metrics)

    def on_episode(self, run, episode):
        self.episodes.append(episode)

    def on_validation(self, run, score):
        self.scores.append(score)

    def on_checkpoint(self, run):
        self.checkpoints.append(len(list((run.path / "checkpoints").iterdir())))

    def on_end(self, run, evaluation):
        self.ends.append(evaluation)


def test_a_callback_hears_all_that_the_run_records(tmp_path):
    result = train(SMALL, tmp_path, steps=640, env=Level, callbacks=[diary := Diary()])
    rows = list(map(json.loads, (tmp_path / "result.json").read_text().splitlines()))
    assert diary.rows == rows
    assert len(diary.episodes) == rows[-1]["episodes_total"] > 0
    assert diary.scores == [rows[-1]["validation_return"]]
    assert diary.checkpoints == [1, 2]
    assert diary.ends == [result.evaluation]


def test_a_function_can_stop_a_run_that_is_then_evaluated_and_can_go_on(tmp_path):
    def enough(run, metrics):
        if run.steps >= 128:
            run.stop()

    assert train(SMALL, tmp_path, steps=640, env=Level, callbacks=[enough]).evaluation["episodes"]
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["state"], record["ending"], record["steps"] < 320) == (
        "finished",
        "callback",
        True,
    )
    rl_platform.resume(tmp_path)  # a class in a module is found again by its name
    assert json.loads((tmp_path / "run.json").read_text())["steps"] >= 640


@pytest.mark.parametrize(
    "changes",
    [{}, {"collect.processes": 1}, {"algorithm": {"name": "es", "pairs": 2}}],
    ids=["here", "subprocess", "es"],
)
def test_a_curriculum_reaches_training_and_not_evaluation(changes, tmp_path):
    callbacks = [diary := Diary(), lambda run, metrics: run.set_env_attr("level", 7)]
    result = train(SMALL | changes, tmp_path, steps=640, env=Level, callbacks=callbacks)
    assert [diary.rows[0]["info/level"], diary.rows[-1]["info/level"]] == [1, 7]
    assert result.evaluation["return_max"] <= 10


def test_mistakes_are_named(tmp_path):
    class Misspelt(Callback):
        def on_step(self, run): ...

    with pytest.raises(UserError, match="on_step would never be called"):
        train(SMALL, tmp_path, env=Level, callbacks=[Misspelt()])
    with pytest.raises(UserError, match="pass a class or a function"):
        train(SMALL, tmp_path, env=Level())
    with pytest.raises(UserError, match="has no attribute 'levle'"):
        train(SMALL, tmp_path, env=Level, callbacks=[lambda run, _: run.set_env_attr("levle", 2)])


def test_a_lambda_is_not_stored_and_must_be_given_again(tmp_path, capsys):
    result = train(SMALL, tmp_path, env=lambda: Level(level=2))
    assert "rl_platform.resume(RUN, env=...)" in capsys.readouterr().out
    for again in (rl_platform.resume, rl_platform.evaluate):
        with pytest.raises(UserError, match="given as code"):
            again(tmp_path)
    assert rl_platform.evaluate(tmp_path, env=lambda: Level(level=2)) == result.evaluation
    named = {"env.id": "unruly_envs:Level", "env.args": {"level": 2}}
    assert rl_platform.evaluate(tmp_path, named) == result.evaluation
    rl_platform.resume(tmp_path, steps=500, env=lambda: Level(level=2))
    assert json.loads((tmp_path / "run.json").read_text())["steps"] >= 500


def test_a_resumed_run_goes_on_in_the_same_mlflow_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    train(SMALL | {"output.mlflow": True}, tmp_path / "run", env=Level)
    result = rl_platform.resume(tmp_path / "run", steps=500, callbacks=[diary := Diary()])
    from mlflow import MlflowClient

    client = MlflowClient()
    (logged,) = client.search_runs([client.get_experiment_by_name("rl-platform").experiment_id])
    assert (logged.info.status, logged.data.params["algorithm.name"]) == ("FINISHED", "ppo")
    assert logged.data.metrics["evaluation/return_mean"] == result.evaluation["return_mean"]
    history = client.get_metric_history(logged.info.run_id, "timesteps_total")
    assert len(history) == diary.rows[-1]["training_iteration"]
    assert all(point.value == point.step for point in history)
