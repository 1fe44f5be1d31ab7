"""Jobs on a shared cluster: submitting, watching and stopping them, and what they may reserve."""

import json
import re
import urllib.error
import urllib.request

import pytest

import cluster_cache
from cluster_commands import CHECKOUT, QUICK, assert_metrics_are_continuous, record, rows, steps
from cluster_fixtures import CPUS_PER_NODE, cluster  # noqa: F401
from rl_platform.cluster.gauges import GAUGES

pytestmark = pytest.mark.slow

SMALL_RAIL = (*QUICK, "collect.envs=4", "algorithm.warm_up=500", "algorithm.batch=32")


def test_a_submitted_job_can_be_watched_and_saves_when_stopped(cluster, tmp_path):  # noqa: F811
    """Its learner is made slow, and a second job runs beside it."""
    run, neighbour = tmp_path / "watched", tmp_path / "neighbour"
    slow = [
        "actors=2",
        "algorithm.samples_per_insert=512",
        "collect.fragment=32",
        "schedule.queue=3",
        "evaluation.every_s=0.5",
    ]
    script = ["python", CHECKOUT / "experiments/apex_rail.py", *SMALL_RAIL, *slow, "--minutes=30"]
    patient = json.dumps({"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "120"}})
    options = ["--submission-id=watched", f"--runtime-env-json={patient}"]
    metrics = f"http://127.0.0.1:{cluster.metrics_port}/metrics"

    def scraped():
        pattern = r'^ray_rlp_(\w+)\{.*run="watched".*\} (\S+)$'
        found = dict(re.findall(pattern, cluster.get(metrics), re.MULTILINE))
        return found.keys() == GAUGES.keys() and {k: float(v) for k, v in found.items()}

    with cluster.job("submit", *options, "--", *script, "--out", run, folder=tmp_path) as job:
        job.wait_to_say("  limited by ")  # a line of live progress, in the job's log
        actors = cluster.actors(run)
        assert {name: actor["class_name"] for name, actor in actors.items()} == {
            "learner": "Learner",
            "environments-0": "EnvironmentActor",
            "environments-1": "EnvironmentActor",
            "validator": "Validator",
            "logger": "Logger",
        }
        reserved = sum(actor["required_resources"].get("CPU", 0) for actor in actors.values())
        assert 0 < reserved <= CPUS_PER_NODE  # half of the two nodes

        figures = job.wait_for(scraped)
        assert figures["steps_per_s"] > 0
        assert figures["restarts"] == 0
        assert 0 < figures["replay_fill"] <= 1
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(metrics)

        train = ["rlp", "train", "ppo-cartpole", "--actors=1", "--steps=1000", *QUICK]
        with cluster.run(*train, "--out", neighbour, folder=tmp_path) as second:
            assert "Attached to the Ray cluster" in second.finish()
        with cluster.job("stop", "watched", folder=tmp_path) as stop:
            stop.finish()
        assert "All is saved." in job.finish()

    assert record(run)["state"] == "stopped"
    assert record(run)["steps"] == steps(run)
    assert 3 <= max(row["queue_depth"] for row in rows(run)) < 2 * 3
    assert_metrics_are_continuous(run)


def test_a_job_with_a_working_directory_keeps_its_results_out_of_it(cluster, tmp_path):  # noqa: F811
    script = ["python", "experiments/apex_rail.py", *SMALL_RAIL, "--steps=2000", "--out=kept"]
    script += ["--actors=1"]
    shared = json.dumps({"env_vars": cluster_cache.VARIABLES, "excludes": ["tests", "docs"]})
    options = ["--working-dir", CHECKOUT, f"--runtime-env-json={shared}"]
    with cluster.job("submit", *options, "--", *script, folder=tmp_path) as job:
        output = job.finish()
    run = cluster.home / "ray_results" / "kept"
    assert f"is in {run}" in output
    assert all(router in output for router in ("learned", "dedicated", "bound"))
    assert record(run)["state"] == "finished"
    assert "demand_met" in (run / "episodes.log").read_text()


def test_more_cpus_than_the_cluster_has_is_refused_with_both_numbers(cluster, tmp_path):  # noqa: F811
    train = ["rlp", "train", "ppo-cartpole", "--actors=3", "resources.actor_cpus=2", "--out=big"]
    with cluster.run(*train, folder=tmp_path) as training:
        output = training.finish(2)
    assert re.search(r"asks for 6 CPUs, and the cluster has [\d.]+ free of 4", output)
    assert "Waiting" not in output
    assert not list((tmp_path / "big").glob("[!.]*"))  # the corrected command can use the folder


def test_a_package_that_only_the_driver_has_is_named(cluster, tmp_path):  # noqa: F811
    (tmp_path / "needy.py").write_text(
        "import site, sys, gymnasium\n"
        "sys.path.append(site.getusersitepackages())\n"
        "import rare_package\n"
        "def make(): return gymnasium.make('CartPole-v1')\n"
    )
    user = {"PYTHONUSERBASE": str(tmp_path / "user")}
    install = "import site, pathlib; p = pathlib.Path(site.getusersitepackages(), 'rare_package')"
    with cluster.run(
        "python", "-c", f"{install}; p.mkdir(parents=True)", folder=tmp_path, **user
    ) as c:
        c.finish()
    train = ["rlp", "train", "ppo-cartpole", "--actors=1", "env.id=needy:make"]
    with cluster.run(*train, folder=tmp_path, **user) as training:
        output = training.finish(2)
    assert "lacks the package 'rare_package'" in output
    assert "Traceback" not in output


def test_a_cluster_of_another_version_is_named(cluster, tmp_path):  # noqa: F811
    (tmp_path / "older.py").write_text(
        "import gymnasium, ray\n"
        "ray.__version__ = '2.0.0'\n"
        "def make(): return gymnasium.make('CartPole-v1')\n"
    )
    train = ["rlp", "train", "ppo-cartpole", "--actors=1", "env.id=older:make"]
    with cluster.run(*train, folder=tmp_path) as training:
        output = training.finish(2)
    assert re.search(r"it runs Ray 2\.\S+ on Python \S+, and this process Ray 2\.0\.0", output)
    assert "Traceback" not in output
