"""Sweeps on real Tune: submitted as a job, interrupted, resumed and read back."""

import json
import re
import shutil

import pytest
import yaml

import cluster_envs
from cluster_commands import CHECKOUT, SUPPORT, assert_metrics_are_continuous, record, rows, steps
from cluster_fixtures import cluster  # noqa: F401
from rl_platform.config import presets
from rl_platform.reports.listing import list_runs

pytestmark = pytest.mark.slow

SMALL = {
    "env.id": "moody:Moody",
    "network": {"hidden": [8], "compiled": False},
    "collect": {"envs": 4, "fragment": 32},
    "evaluation": {"episodes": 2, "validation_episodes": 2},
    "output.metrics_every_s": 0.001,
    "stop": {"steps": 1200, "minutes": None},
    "algorithm.epochs": 1,
}
ANALYSE = """
import json, sys
from ray.tune import ExperimentAnalysis
analysis = ExperimentAnalysis(sys.argv[1])
best = analysis.get_best_config("episode_return_mean", "max")
print(json.dumps([best, sorted(len(table) for table in analysis.trial_dataframes.values())]))
"""


@pytest.fixture
def write_sweep(tmp_path):
    def write(**sweep):
        shutil.copy(cluster_envs.__file__, tmp_path / "moody.py")
        sweep["settings"] = SMALL | sweep.get("settings", {})
        (tmp_path / "sweep.yaml").write_text(yaml.safe_dump({"preset": "ppo-cartpole"} | sweep))
        return tmp_path / "sweep.yaml"

    return write


def test_it_outlasts_a_failure_and_a_stop_and_still_prunes(cluster, write_sweep, tmp_path):  # noqa: F811
    """The last trial would be the first at its rung, had the resumed sweep forgotten the others.

    The gate's path is relative, as a user's environment may have it.
    """
    gate, out = tmp_path / "gate", tmp_path / "sweep"
    moods = [{"bonus": 5}, {"broken": True}, {"bonus": 9, "gate": gate.name}, {"bonus": 0}]
    good, broken, best, poor = (out / f"point00{number}-trial1" for number in (1, 2, 3, 4))
    file = write_sweep(
        space={"env.args": moods}, at_once=1, asha=True, metric="episode_return_mean"
    )

    with cluster.run("rlp", "sweep", file, "--out", out, folder=tmp_path) as sweep:
        sweep.wait_for(lambda: (best / "run.json").exists())
        sweep.press_ctrl_c()
        assert f"To continue: rlp resume {out}" in sweep.finish(130)
        assert "Traceback" not in sweep.output
    assert [record(run)["state"] for run in (good, broken, best)] == [
        "finished",
        "failed",
        "stopped",
    ]
    untouched = (good / "run.json").stat().st_mtime_ns

    gate.touch()
    with cluster.run("rlp", "resume", out, folder=tmp_path) as sweep:
        output = sweep.finish()
    assert (good / "run.json").stat().st_mtime_ns == untouched
    assert f"{poor.name} was pruned" in output
    assert steps(poor) < 1200 <= steps(best)
    assert f"{broken.name} failed: OverflowError: the boiler burst" in output
    table = (out / "ranking.txt").read_text()
    assert table in output
    assert all(text in (out / "report.html").read_text() for text in ("Every trial", poor.name))
    assert [line.split()[0] for line in table.splitlines()[4:8]] == [
        run.name.partition("-")[0] for run in (best, good, poor, broken)
    ]
    assert presets.resolve(out / "best.yaml", {}).env.args == moods[2]
    assert_metrics_are_continuous(best)

    with cluster.run("python", "-c", ANALYSE, out, folder=tmp_path) as analysis:
        config, lengths = json.loads(analysis.finish().splitlines()[-1])
    assert config["env.args"] == moods[2]
    assert lengths[-3:] == sorted(len(rows(run)) for run in (good, best, poor))


def test_as_a_job_with_trials_that_have_actors_on_both_nodes(cluster, write_sweep, tmp_path):  # noqa: F811
    """Each trial fills a node, so one of them writes from a node that isn't the driver's."""
    out = tmp_path / "sweep"
    file = write_sweep(
        settings={"actors": 1, "resources": {"actor_cpus": 1, "learner_cpus": 1}},
        space={"algorithm.learning_rate": {"low": 0.001, "high": 0.1, "log": True}},
        **{"search": "optuna", "points": 1, "seeds": 2, "at_once": 2},
    )
    path = json.dumps({"env_vars": {"PYTHONPATH": f"{tmp_path}:{SUPPORT}"}})
    script = ["python", CHECKOUT / "experiments/sweep.py", file, "--out", out]
    with cluster.job("submit", f"--runtime-env-json={path}", "--", *script, folder=tmp_path) as job:
        assert "2 finished" in job.finish()
    trials = sorted(out.glob("point*"))
    assert [presets.resolve(run / "settings.yaml", {}).seed for run in trials] == [0, 1]
    assert [entry["state"] for entry in list_runs(str(out))] == ["finished"] * 2
    scores = [rows(run)[-1]["best_validation_return"] for run in trials]
    (listed,) = list_runs(str(tmp_path))
    assert (listed["kind"], listed["best_score"]) == ("sweep", pytest.approx(sum(scores) / 2))


@pytest.mark.parametrize(
    ("sample", "count"), [("0.1.0/sweep", 3), ("sweeps/optuna", 6), ("sweeps/pbt", 4)]
)
def test_a_sweep_that_a_release_began_is_finished(sample, count, cluster, tmp_path):  # noqa: F811
    out = shutil.copytree(CHECKOUT / "tests/formats" / sample, tmp_path / "sweep")
    before = json.loads((out / "sweep.json").read_text())
    kept = {name: (out / name / "result.json").read_bytes() for name in before["outcomes"]}
    with cluster.run("rlp", "resume", out, folder=tmp_path) as sweep:
        output = sweep.finish()
    after = json.loads((out / "sweep.json").read_text())
    assert (len(after["outcomes"]), "failed" in output, "Traceback" in output) == (
        count,
        False,
        False,
    )
    assert after["points"][: len(before["points"])] == before["points"]
    assert all(before["outcomes"][n].items() <= after["outcomes"][n].items() for n in kept)
    assert {name: (out / name / "result.json").read_bytes() for name in kept} == kept
    assert "Restored the checkpoint" in "".join(p.read_text() for p in out.glob("*/events.log"))


def test_trials_see_only_the_gpus_that_they_reserved(cluster, tmp_path):  # noqa: F811
    """Ray only counts GPUs, so the node's two need not exist."""
    with (
        cluster.extra_node(GPU=2),
        cluster.run("python", SUPPORT / "cluster_gpu_trials.py", folder=tmp_path) as trials,
    ):
        found = json.loads(trials.finish().splitlines()[-1])
    assert found["at_once"] == 2  # though 3 × 0.6 is less than 2
    assert "1.8 GPUs, and the cluster has 2 free" in found["refusal"]
    assert "can't span two GPUs" in found["refusal"]
    assert found["seen"].pop("share") in ("0", "1")
    assert found["seen"] == {"none": ""}


def test_a_member_takes_over_and_none_waits_for_a_failed_one(cluster, write_sweep, tmp_path):  # noqa: F811
    """The draws give two sound members, and a last one whose environment is broken."""
    file = write_sweep(
        space={"env.args.bonus": {"low": 1, "high": 100}, "env.args.pause_s": [0, 0, 0, 0, -1]},
        settings={"env.args.bonus": 0.5, "stop.steps": 768},
        **{"search": "random", "points": 3, "pbt": {"rounds": 2}, "at_once": 1, "search_seed": 10},
    )
    with cluster.run(
        "rlp", "sweep", file, "--out", out := tmp_path / "out", folder=tmp_path
    ) as run:
        output = run.finish()
    assert "point003-trial1 failed: ValueError" in output
    takers = re.findall(r"(\S+) takes over", output)
    assert len(takers) == 2
    leader, member = sorted(out.glob("point00[12]*"), key=lambda run: run.name == takers[-1])
    assert f"Taking over the training state of {leader.name}" in (member / "events.log").read_text()
    theirs, ours = (presets.resolve(run / "settings.yaml", {}) for run in (leader, member))
    bonus, leaders_bonus = ours.env.args["bonus"], theirs.env.args["bonus"]
    assert bonus in map(pytest.approx, [leaders_bonus / 1.25, min(100, leaders_bonus * 1.25)])
    assert ours.seed != theirs.seed
    assert 0 <= rows(member)[-1]["best_validation_return"] - 10 * bonus + 1e-3 <= 10.1  # its own
    assert_metrics_are_continuous(member)
    assert not list(out.glob(".tune*"))
