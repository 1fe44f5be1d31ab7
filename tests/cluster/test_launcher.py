"""`rlp launch` under a real mpirun."""

import os
import shutil

import pytest

from cluster_commands import QUICK, Command, private_environment, record, rows, survivors, wait_for
from cluster_fixtures import home  # noqa: F401
from rl_platform import UserError
from rl_platform.cluster.launch.ranks import Rank
from rl_platform.runs.checkpoints import load_checkpoint

pytestmark = pytest.mark.slow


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


SRUN = {"SLURM_JOB_ID": "81", "SLURM_STEP_ID": "0", "SLURM_CPUS_PER_TASK": "8"}
HYDRA = {"PMI_RANK": "3", "PMI_SIZE": "4", "MPI_LOCALNRANKS": "2"}


def srun(rank, ranks, per_node, node):
    names = ("PROCID", "STEP_NUM_TASKS", "STEP_TASKS_PER_NODE", "NODEID")
    values = (rank, ranks, per_node, node)
    return SRUN | {f"SLURM_{name}": str(value) for name, value in zip(names, values, strict=True)}


@pytest.mark.parametrize(
    ("environment", "rank"),
    [
        (srun(5, 7, "2(x3),1", node=2), Rank(5, 7, 2, "81-0", 8)),
        (srun(6, 7, "2(x3),1", node=3), Rank(6, 7, 1, "81-0", 8)),
        (srun(5, 7, "7", node=0) | {"PMI_RANK": "5", "PMI_SIZE": "7"}, Rank(5, 7, 7, "81-0", 8)),
        (srun(1, 2, "1(x2)", node=1) | HYDRA, Rank(3, 4, 2, "81-0")),
    ],
    ids=["srun", "srun's last node", "srun with pmi2", "mpich inside a slurm job"],
)
def test_a_rank_is_read_from_its_own_launchers_variables(environment, rank):
    assert Rank.read(environment) == rank


@pytest.mark.parametrize("environment", [{}, srun(1, 2, "1(x2)", 1) | {"MPI_LOCALNRANKS": "2"}])
def test_without_a_known_launcher_it_says_how_to_use_one(environment):
    with pytest.raises(UserError, match="mpirun -np 3 rlp launch"):
        Rank.read(environment)
