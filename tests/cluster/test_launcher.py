"""`rlp launch` under a real mpirun."""

import os
import shutil

import pytest

from cluster_commands import QUICK, Command, private_environment, record, rows, survivors, wait_for
from cluster_fixtures import home  # noqa: F401
from rl_platform import UserError
from rl_platform.cluster.launch.ranks import Rank
from rl_platform.runs.checkpoints import load_checkpoint


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_merge_trains_on_three_ranks(home):  # noqa: F811
    run = home / "run"
    mpirun = ["mpirun", "-np", "3", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
    mpirun += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    train = ["rlp", "train", "merge-cartpole", "schedule.orders=4", "schedule.games=5", *QUICK]
    train += ["algorithm.warm_up=20", "network.compiled=false", "--out", run]
    with Command([*mpirun, "rlp", "launch", "--", *train], private_environment(home), home) as job:
        assert "A Ray cluster of 3 nodes is up at 127.0.0.1" in job.finish()
        wait_for(lambda: not survivors(home), lambda: str(survivors(home)))
    merged = load_checkpoint(run / "checkpoints", warn=pytest.fail)["schedule"]
    assert (merged["merges"], merged["orders_merged"]) == (2, 4)
    assert all(worker["steps"] > 0 for worker in merged["workers"])
    assert rows(run)[-1]["updates_total"] > 0
    assert record(run)["state"] == "finished"


def test_a_rank_is_read_from_slurms_variables():
    step = {
        "SLURM_STEP_NUM_TASKS": "7",
        "SLURM_STEP_TASKS_PER_NODE": "2(x3),1",
        "SLURM_STEP_ID": "0",
    }
    assert Rank.read(step | {"SLURM_PROCID": "5", "SLURM_JOB_ID": "81"}) == Rank(5, 7, 2, "81-0")


def test_without_a_launcher_it_says_how_to_use_one():
    with pytest.raises(UserError, match="mpirun -np 3 rlp launch"):
        Rank.read({})
