"""What we need of Ray that it has no public interface for. Check these on each upgrade of Ray."""

import os
import uuid

from ray._private import ray_constants, state
from ray._private.utils import read_ray_address
from ray.experimental import internal_kv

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
