"""A worker node, as a program: `python -m rl_platform.cluster.launch.member ADDRESS CPUS`.

It stands in for `ray start --address`, which refuses to join a cluster that keeps to loopback.
"""

import os
import sys
import time

from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.services import get_node_ip_address

from rl_platform.cluster.connection import version_mismatch
from rl_platform.cluster.launch.nodes import SCRATCH, STARTED


def join(address: str, cpus: int, sockets: str) -> None:
    """Start a worker node. Each needs its own `sockets` folder, or socket names would clash."""
    params = RayParams(
        gcs_address=address,
        node_ip_address=get_node_ip_address(address),
        num_cpus=cpus,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
        plasma_store_socket_name=f"{sockets}/plasma",
        raylet_socket_name=f"{sockets}/raylet",
    )
    try:
        node = Node(params, head=False, shutdown_at_exit=True, spawn_reaper=True)
        node.check_version_info()
    except RuntimeError as error:
        sys.exit(f"Can't join the Ray cluster at {address}: {version_mismatch(error) or error}")
    print(STARTED, flush=True)
    while "raylet" in dict(node.live_processes()):
        time.sleep(1)


if __name__ == "__main__":
    join(sys.argv[1], int(sys.argv[2]), os.environ[SCRATCH])
