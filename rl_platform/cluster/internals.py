"""What we need of Ray that it has no public interface for. Check these on each upgrade of Ray."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ray._private import node, ray_constants, state, worker
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.utils import read_ray_address
from ray.experimental import internal_kv

from rl_platform.cluster.forking import SETUP_WORKER
from rl_platform.cluster.plan import NodeState


class ClusterKeyValues:
    """A table in the head node's key-value store, which the cluster's token guards."""

    def __init__(self) -> None:
        self._prefix = f"rl-platform/{uuid.uuid4().hex}/"

    def get(self, key: str) -> bytes | None:
        return internal_kv._internal_kv_get(self._prefix + key)

    def __setitem__(self, key: str, value: bytes) -> None:
        internal_kv._internal_kv_put(self._prefix + key, value)

    def clear(self) -> None:
        internal_kv._internal_kv_del(self._prefix, del_by_prefix=True)


def live_nodes() -> list[NodeState]:
    """Each node's labels and free resources. Ray's `available_resources` gives only their total."""
    free = state.available_resources_per_node()
    return [
        NodeState(free.get(node["NodeID"], {}), node["Labels"], "CPU" in node["Resources"])
        for node in state.nodes()
        if node["Alive"]
    ]


def last_started_address() -> str | None:
    """The address that `ray start` last noted here. `ray.init("auto")` hangs on a stale one."""
    return read_ray_address()


def keep_to_loopback() -> None:
    """Make this process, and the Ray processes that it starts, bind only the loopback address."""
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False  # Ray read that variable as it was imported


class LeanHead(Node):
    """A head node without the dashboard or the autoscaler's monitor, which stops at once."""

    def start_head_processes(self) -> None:
        self._ray_params.update(no_monitor=True, setup_worker_path=str(SETUP_WORKER))
        super().start_head_processes()

    def start_api_server(self, **options: Any) -> None:
        """Ray starts this server even when no dashboard is wanted."""

    def kill_all_processes(self, *_: Any, **__: Any) -> None:
        super().kill_all_processes(check_alive=False, allow_graceful=False)


@contextmanager
def lean_head() -> Iterator[None]:
    """Make `ray.init` start a `LeanHead`. It has no arguments for what that leaves out."""
    setattr(node, "Node", LeanHead)  # noqa: B010 - mypy forbids assigning to a class's name
    try:
        yield
    finally:
        setattr(node, "Node", Node)  # noqa: B010


def has_lean_head() -> bool:
    return isinstance(worker._global_node, LeanHead)


def start_dashboard(address: str) -> str | None:
    """Start what a `LeanHead` left out, to outlive this process. Returns the dashboard's URL."""
    settings = RayParams(gcs_address=address)
    head = Node(settings, connect_only=True, shutdown_at_exit=False, spawn_reaper=False)
    head.start_monitor()
    head.start_api_server(include_dashboard=True, raise_on_failure=False)
    return head.webui_url
