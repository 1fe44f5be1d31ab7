"""Real processes of a run on a cluster of two nodes fail, in every way that is provided for."""

import resource
import shutil
import signal
from pathlib import Path

import psutil
import pytest

import cluster_envs
from cluster_commands import QUICK, assert_metrics_are_continuous, record, rows, steps, wait_for
from cluster_fixtures import cluster  # noqa: F401
from rl_platform import UserError
from rl_platform.reports.listing import list_runs
from rl_platform.runs.checkpoints import load_checkpoint
from rl_platform.training import launch
from rl_platform.training.display import Display

APEX = (
    *("rlp", "train", "dqn-cartpole", "schedule.name=apex", "--minutes=30", "env.id=moody:Moody"),
    *("algorithm.warm_up=50", "algorithm.batch=8", "algorithm.samples_per_insert=1"),
    *("collect.envs=2", "network.compiled=false", *QUICK),
)


@pytest.fixture
def project(tmp_path):
    """A user's folder, which holds their environment."""
    (tmp_path / "project").mkdir()
    shutil.copy(cluster_envs.__file__, tmp_path / "project" / "moody.py")
    return tmp_path / "project"


def await_progress(command, run: Path) -> None:
    before = steps(run)
    command.wait_for(lambda: steps(run) > before + 100)


def actors_started(orders: Path) -> int:
    return len(list(orders.glob("seeds-*")))


def checkpoint(run: Path) -> dict:
    return load_checkpoint(run / "checkpoints", warn=pytest.fail)


def test_training_goes_on_through_every_kind_of_fault(cluster, project, tmp_path):  # noqa: F811
    run, orders = tmp_path / "battered", tmp_path / "orders"
    orders.mkdir()
    settings = [f"env.args={{orders: {orders}, pause_s: 0.005}}", "output.checkpoint_every_s=1"]
    settings += ["faults.timeout_s=5", "faults.tolerated=5"]
    with cluster.run(*APEX, *settings, "--actors=2", "--out", run, folder=project) as training:
        training.wait_for(lambda: actors_started(orders) >= 2)
        (project / "moody.py").unlink()  # from here on, only the copy that was sent exists

        names = {"environments-0", "environments-1", "learner", "validator", "logger"}
        actors = training.wait_for(lambda: set(found := cluster.actors(run)) == names and found)
        collectors = [name for name in actors if name.startswith("environments")]
        (away,) = (n for n in collectors if actors[n]["node_id"] != actors["logger"]["node_id"])
        (near,) = set(collectors) - {away}
        niceness = {name: psutil.Process(actor["pid"]).nice() for name, actor in actors.items()}
        assert niceness[near] > niceness["learner"]
        cluster.nodes[-1].stop(grace_s=0)
        for name in (near, "logger"):
            psutil.Process(actors[name]["pid"]).kill()
        training.wait_to_say(f"{away} failed")  # as lost or as hung, whichever is noticed first
        for name in (near, "logger"):
            training.wait_to_say(f"{name} failed: it was lost")
        training.wait_for(lambda: actors_started(orders) >= 4)
        await_progress(training, run)

        started = actors_started(orders)
        (orders / "raise").touch()
        training.wait_to_say("failed: OverflowError: the boiler burst. Replacing it.")
        # Until it is replaced, that actor works through its queued calls and could take the order.
        training.wait_for(lambda: actors_started(orders) > started)
        hangs = training.output.count("failed: it hung")
        (orders / "hang").touch()
        training.wait_for(lambda: training.output.count("failed: it hung") > hangs)
        await_progress(training, run)
        streams = [path.read_text().split() for path in orders.glob("seeds-*")]
        assert len({seed for stream in streams for seed in stream}) == sum(map(len, streams))

        saved_steps = training.wait_for(lambda: record(run)["steps"])
        psutil.Process(cluster.actor(run, "learner")["pid"]).kill()
        training.wait_to_say("Restored the checkpoint")
        await_progress(training, run)

        training.press_ctrl_c()
        assert f"To continue: rlp resume {run}" in training.finish(130)

    restored = training.output.partition("Restored the checkpoint at step ")[2].split(".")[0]
    assert int(restored.replace(",", "")) >= saved_steps
    assert checkpoint(run)["schedule"]["learner"]["steps"] == steps(run) == record(run)["steps"]
    fills = [row["replay_fill"] for row in rows(run)]
    assert fills == sorted(fills)  # an empty learner would have begun filling it again
    assert rows(run)[-1]["restarts"] >= 6
    assert "learner failed: it was lost" in (run / "events.log").read_text()
    assert record(run)["state"] == "stopped"
    assert len(list((run / "checkpoints").iterdir())) == 2
    assert_metrics_are_continuous(run)
    wait_for(lambda: not cluster.actors(run))


def test_a_fault_that_repeats_ends_the_run_with_the_users_traceback(cluster, project):  # noqa: F811
    settings = ["env.args.broken=true", "faults.tolerated=1", "--actors=1", "--out=doomed"]
    with cluster.run(*APEX, *settings, folder=project) as training:
        output = training.finish(1)
    assert output.count("Replacing it.") == 1
    assert "environments-0 keeps failing" in output
    assert 'moody.py", line' in output
    assert 'raise OverflowError("the boiler burst")' in output
    assert record(project / "doomed")["state"] == "failed"


def test_a_slow_learner_is_left_alone_until_it_hangs(cluster, project):  # noqa: F811
    settings = ["algorithm.custom=moody:SlowThenStuck", "algorithm.samples_per_insert=8"]
    settings += ["faults.timeout_s=3", "faults.tolerated=0", "--actors=1", "--out=stuck"]
    with cluster.run(*APEX, *settings, folder=project) as training:
        assert "learner keeps failing. The last time:\nit hung" in training.finish(1)
    assert (cluster.home / "slow-updates-done").exists()


def test_a_driver_killed_in_a_save_and_then_a_full_disk_lose_nothing(cluster, project):  # noqa: F811
    run = project / "unlucky"
    settings = ["env.args.pause_s=0.002", "output.checkpoint_every_s=0.1", "--actors=1"]

    def frozen_in_a_save():
        if drafts := list((run / "checkpoints").glob(".*.draft")):
            training.process.suspend()
            wait_for(lambda: training.process.status() == psutil.STATUS_STOPPED)
            if any(draft.exists() for draft in drafts):
                return True
            training.process.resume()
        return False

    with cluster.run(*APEX, *settings, "--out", run, folder=project) as training:
        training.wait_for(lambda: record(run).get("steps"))  # a row comes before its checkpoint
        assert [entry["state"] for entry in list_runs(str(project))] == ["running"]
        with pytest.raises(UserError, match="a run is writing here"):
            launch.resume(run, None, None, Display())
        while not frozen_in_a_save():
            assert training.process.poll() is None
        training.process.kill()
        training.finish(-signal.SIGKILL)
    wait_for(lambda: not cluster.actors(run))
    assert [entry["state"] for entry in list_runs(str(project))] == ["killed"]
    first = checkpoint(run)["progress"][0]
    assert first > 0

    with cluster.run("rlp", "resume", run, folder=project) as training:
        training.wait_to_say(f"Restored the checkpoint at step {first:,}.")
        training.wait_for(lambda: record(run)["steps"] > first)
        room = max(path.stat().st_size for path in run.glob("*.safetensors")) + 4000
        training.process.rlimit(resource.RLIMIT_FSIZE, (room, room))
        output = training.finish(1)
    assert "What was saved before is whole." in output
    assert "Traceback" not in output
    assert checkpoint(run)["progress"][0] > first
    assert not list((run / "checkpoints").glob(".*"))
    assert_metrics_are_continuous(run)
