"""Runs on three hosts that share no disk: a head with no CPUs, a steady node and a spot node."""

import json
import shutil

import numpy as np
import pytest
import yaml

import located_env
import rl_platform
from cluster_commands import QUICK, assert_metrics_are_continuous, record, rows, steps, wait_for
from host_cluster import HostCluster, terminate
from rl_platform.cluster.launch.nodes import free_port
from rl_platform.config.overrides import parse_overrides
from rl_platform.runs.policy_file import SavedPolicy

pytestmark = pytest.mark.hosts

SPOT = ("--num-cpus=2", "--labels=market=spot")
ENV = ("env.id=located_env:Located", "network.compiled=false", *QUICK)
APEX = ("dqn-cartpole", "schedule.name=apex", "algorithm.warm_up=50", "algorithm.batch=8")
APEX += ("algorithm.samples_per_insert=0.1", "collect.fragment=8", *ENV)
ON_STEADY = "resources.learner_labels={market: '!spot'}"
S3 = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="module")
def hosts():
    try:
        made = HostCluster(["head", "steady", "spot"])
    except (PermissionError, FileNotFoundError) as error:
        pytest.skip(f"namespaces can't be made here: {error}")
    made.environment |= S3
    yield made
    made.close()


@pytest.fixture
def ray_hosts(hosts):
    nodes = {"head": ["--num-cpus=0"], "steady": ["--num-cpus=2"], "spot": SPOT}
    for name, options in nodes.items():
        if name not in hosts.nodes:
            hosts.start_node(name, *options)
    wait_for(lambda: not any(map(hosts.actors_on, nodes)))
    yield hosts
    hosts.network.mend("spot")


@pytest.fixture
def notes(hosts, request):
    (folder := hosts.shared / request.node.originalname).mkdir()
    return folder


def noted(notes):
    return sorted(path.name for path in notes.iterdir())


def await_rows(command, run, count=3):
    before = len(rows(run))
    command.wait_for(lambda: len(rows(run)) >= before + count)


def test_rlp_launch_makes_a_cluster_of_ranks_on_two_hosts(hosts, notes):
    """Each rank gets the variables that srun would give it."""
    (home := hosts.shared / "home").mkdir()
    slurm = {"JOB_ID": 7, "STEP_ID": 0, "STEP_NUM_TASKS": 2, "STEP_TASKS_PER_NODE": "1(x2)"}
    train = ["rlp", "train", "ppo-cartpole", *ENV, f"env.args.notes={notes}", "--actors=2"]
    train += ["resources.actor_cpus=1", "resources.learner_cpus=0", "--steps=500", "--out=launched"]

    def rank(number, host):
        own = slurm | {"PROCID": number, "NODEID": number, "CPUS_PER_TASK": 1}
        variables = {f"SLURM_{name}": str(value) for name, value in own.items()}
        return hosts.run(host, "rlp", "launch", "--", *train, HOME=str(home), **variables)

    with rank(0, "steady") as first, rank(1, "spot") as second:
        assert f"cluster of 2 nodes is up at {hosts.hosts['steady'].address}" in first.finish()
        second.finish()
    assert {"training on spot", "training on steady"} <= set(noted(notes))
    assert record(hosts.hosts["steady"].path("launched"))["state"] == "finished"


def test_a_job_is_stopped_retried_and_then_resized_from_another_host(ray_hosts, notes):
    hosts, port = ray_hosts, free_port()
    store = f"{hosts.head.address}:{port}"
    moto = "moto_server", "-H", hosts.head.address, "-p", port
    hosts.keep_running("head", *moto, until_it_says="Running on")
    query = f"?endpoint_override={store}&scheme=http&region=us-east-1&allow_bucket_creation=true"
    make = (
        f"import pyarrow.fs as f; f.FileSystem.from_uri('s3://runs{query}')[0].create_dir('runs')"
    )
    with hosts.run("head", "python", "-c", make) as making:
        making.finish()
    hosts.head.path("project").mkdir()
    shutil.copy(located_env.__file__, hosts.head.path("project/uploaded.py"))
    out = f"s3://runs/job{query}"
    train = ["rlp", "train", *APEX, "env.id=uploaded:Located", f"env.args.notes={notes}"]
    train += ["actors=auto", "collect.envs=128", "--minutes=30", "--resume", "--out", out]

    def job(verb, *words):
        words = "ray", "job", verb, "--address=http://127.0.0.1:8265", *words
        return hosts.run("head", *words, folder=hosts.head.disk / "project")

    def submit(name, *options):
        return job("submit", f"--submission-id={name}", "--working-dir=.", *options, "--", *train)

    def stop(name):
        with job("stop", name) as stopping:
            stopping.finish()
        with hosts.rlp("spot", "runs", f"s3://runs{query}", "--json") as listing:
            (entry,) = json.loads(listing.finish())["runs"]
        assert entry["state"] == "stopped"
        return entry.get("steps") or 0

    with submit("first") as first:
        first.wait_to_say("Training dqn")
        stop("first")
    patient = json.dumps({"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "120"}})
    with submit("second", f"--runtime-env-json={patient}") as second:
        second.wait_to_say(" episodes  ")
        second.wait_for(lambda: {"training on spot", "training on steady"} <= set(noted(notes)))
        actors = {name: hosts.actors_on(name) for name in hosts.hosts}
        saved_steps = stop("second")
    assert actors["head"] == ["Logger"]
    assert (actors["steady"] + actors["spot"]).count("EnvironmentActor") == 4  # one for each core

    shutil.copy(located_env.__file__, hosts.hosts["steady"].path("uploaded.py"))
    more = out, "--actors=2", f"--steps={saved_steps + 2000}", "--trust"
    with hosts.rlp("steady", "resume", *more) as resumed:
        assert f"Restored the checkpoint at step {saved_steps:,}." in resumed.finish()
    assert saved_steps > 0
    assert not [note for note in noted(notes) if "head" in note]


def test_a_sweeps_trials_run_on_other_hosts_and_write_to_the_drivers(ray_hosts, notes):
    settings = parse_overrides([*ENV, f"env.args.notes={notes}", "actors=1", "collect.envs=4"])
    settings["resources"] = {"actor_labels": {"market": "spot"}, "learner_labels.market": "!spot"}
    sweep = {"preset": "ppo-cartpole", "settings": settings, "space": {"algorithm.epochs": [1, 2]}}
    ray_hosts.head.path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    command = "sweep", "sweep.yaml", "--steps=500", "--out=swept", "--resume"
    with ray_hosts.rlp("head", *command) as sweeping:
        sweeping.finish()
    trials = sorted(ray_hosts.head.path("swept").glob("point*"))
    assert [record(trial)["state"] for trial in trials] == ["finished"] * 2
    assert noted(notes) == ["training on spot", "validation on steady"]
    with ray_hosts.rlp("head", *command) as again:
        assert "has finished already" in again.finish()


def test_two_learners_on_two_hosts_learn_together(ray_hosts):
    train = ["train", "ppo-cartpole", *ENV, "--actors=1", "--learners=2", "--steps=3000"]
    train += ["collect={envs: 4, fragment: 50}", "algorithm.learning_rate=0.01"]
    train += ["env.args.pause_s=0.001", "resources.learner_cpus=1.5", "--out=apart"]
    run = ray_hosts.head.path("apart")
    with ray_hosts.rlp("head", *train) as training:
        await_rows(training, run, 1)
        assert [ray_hosts.actors_on(name).count("Learner") for name in ray_hosts.hosts] == [0, 1, 1]
        training.finish()
    assert rows(run)[-1]["episode_return_mean"] > 7  # chance gives 5


def test_actors_wait_for_a_spot_node_that_joins_late(ray_hosts):
    train = ["train", *APEX, "env.args.pause_s=0.002", "--actors=2", "--minutes=30", "--out=late"]
    run, on_spot = ray_hosts.head.path("late"), "resources.actor_labels.market=spot"
    with ray_hosts.rlp("head", *train, on_spot, ON_STEADY) as training:
        await_rows(training, run)
        ray_hosts.stop_node("spot")
        training.wait_for(lambda: training.output.count("Replacing it.") >= 2)
        ray_hosts.start_node("spot", *SPOT)
        training.wait_for(lambda: ray_hosts.actors_on("spot") == ["EnvironmentActor"] * 2)
        await_rows(training, run, 10)
        assert ray_hosts.actors_on("steady") == ["Learner", "Validator"]
        terminate(training)
        training.finish(143)
    assert_metrics_are_continuous(run)


def test_a_cut_link_neither_holds_up_evolution_strategies_nor_changes_them(ray_hosts, tmp_path):
    settings = [*ENV, "algorithm={name: es, pairs: 4}", "collect.envs=8", "resources.actor_cpus=2"]
    settings += ["resources.learner_cpus=0", ON_STEADY]
    train = ["train", "ppo-cartpole", *settings, "env.args.pause_s=0.002", "--steps=2400"]
    run = ray_hosts.head.path("cut")
    with ray_hosts.rlp("head", *train, "--actors=2", "--out=cut") as training:
        await_rows(training, run)
        ray_hosts.network.cut("spot")
        steps_at_the_cut = steps(run)
        output = training.finish()
    assert steps_at_the_cut < 2000
    assert "is late, so another actor plays its share" in output
    assert rows(run)[-1]["restarts"] == 0  # it ended before Ray declared the node dead
    calm = rl_platform.train("ppo-cartpole", parse_overrides(settings), steps=2400, out=tmp_path)
    ours, theirs = (SavedPolicy.load(each / "latest.safetensors") for each in (run, calm.path))
    np.testing.assert_equal(ours.networks, theirs.networks)
