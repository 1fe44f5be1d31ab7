"""Which rank this process is, by the variables that its launcher has set."""

import os
import re
import socket
import sys
from collections.abc import Mapping
from typing import NamedTuple

import psutil

from rl_platform.core.errors import UserError


class Launcher(NamedTuple):
    """The variables in which a launcher tells a rank about itself."""

    rank: str
    size: str
    local_size: str
    launch: str | None  # tells one launch from another


# MPI's launchers come first. Inside a Slurm job they start their daemons with srun, so a rank
# also inherits Slurm's variables, which describe its daemon.
LAUNCHERS = (
    Launcher(
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "PMIX_NAMESPACE",
    ),
    Launcher("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", None),  # Hydra, of MPICH and Intel MPI
    Launcher("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_STEP_ID"),
)
SLURM = LAUNCHERS[-1]


class Rank(NamedTuple):
    number: int
    size: int
    neighbours: int  # ranks on this machine, itself included
    launch: str
    granted_cpus: int | None = None

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> "Rank":
        launcher = _launcher(environment)
        number, size = int(environment[launcher.rank]), int(environment[launcher.size])
        node = int(environment.get("SLURM_NODEID", 0)) if launcher is SLURM else 0
        neighbours = _per_node(environment[launcher.local_size])[node]
        if launcher.launch:
            launch = environment[launcher.launch]
        elif neighbours == size:
            launch = f"{socket.gethostname()}-{os.getppid()}"  # their common parent, Hydra's proxy
        else:
            launch = environment.get("SLURM_STEP_ID", "hydra")
        granted = environment.get("SLURM_CPUS_PER_TASK") if launcher is SLURM else None
        job = environment.get("SLURM_JOB_ID", "mpi")
        return cls(number, size, neighbours, f"{job}-{launch}", int(granted) if granted else None)

    @property
    def cpus(self) -> int:
        if self.granted_cpus:
            return self.granted_cpus
        usable = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else os.cpu_count()
        return max(1, min(usable or 1, (os.cpu_count() or 1) // self.neighbours))


def _launcher(environment: Mapping[str, str]) -> Launcher:
    for launcher in LAUNCHERS:
        under_hydra = launcher is SLURM and "MPI_LOCALNRANKS" in environment
        if all(name in environment for name in launcher if name) and not under_hydra:
            return launcher
    raise UserError(
        "This needs Open MPI's or MPICH's mpirun, without -pmi-port, or Slurm's srun, as in: "
        "mpirun -np 3 rlp launch -- rlp train merge-cartpole"
    )


def _per_node(counts: str) -> list[int]:
    """Slurm writes 2(x3),1 for 2, 2, 2 and 1."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)
    return [int(count) for count, nodes in groups for _ in range(int(nodes or 1))]
