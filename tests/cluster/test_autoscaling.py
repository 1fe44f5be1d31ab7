"""Ray's real autoscalers, with its provider that starts nodes on this machine."""

import json

import pytest

from cluster_commands import Command, private_environment
from cluster_fixtures import home  # noqa: F401
from rl_platform.cluster.embedded import make_quiet_home
from rl_platform.cluster.launch.nodes import Node, free_port, head_program

pytestmark = pytest.mark.slow

PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
HEAD_ID = "f" * 51 + "00000"  # the one that this provider expects
ASK = """
import ray, rl_platform.cluster.reservations as room
ray.init(logging_level="error")
room.require_room([room.Demand(cpus=4)], print)
print("Nodes:", len(ray.nodes()))
room.REMINDER_S = room.STANDSTILL_S = 0.5
room.require_room([room.Demand(cpus=64)], print)
"""


def autoscaler_config(address: str) -> dict:
    def kind(cpus: int, most: int) -> dict:
        return {
            "resources": {"CPU": cpus},
            "node_config": {},
            "min_workers": 0,
            "max_workers": most,
        }

    switches = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
    no_commands = ("initialization", "setup", "head_setup", "worker_setup")
    return {
        "cluster_name": "test",
        "provider": {"type": "external", "module": PROVIDER, "gcs_address": address}
        | dict.fromkeys(switches, True),
        "available_node_types": {"ray.head.default": kind(1, 0), "large": kind(4, 1)},
        "head_node_type": "ray.head.default",
        "max_workers": 1,
        "idle_timeout_minutes": 10,
        "upscaling_speed": 1.0,
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{key}_commands": [] for key in (*no_commands, "head_start_ray", "worker_start_ray")},
        "cluster_synced_files": [],
    }


@pytest.mark.parametrize("second_version", ["0", "1"])
def test_a_cluster_that_can_grow_is_waited_for_and_one_that_cannot_is_not(home, second_version):  # noqa: F811
    port = free_port()
    make_quiet_home(home)
    (home / "autoscaler.json").write_text(json.dumps(autoscaler_config(f"127.0.0.1:{port}")))
    environment = private_environment(home) | {
        "RAY_AUTH_TOKEN": "only-for-this-test",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": second_version,
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    identity = {"RAY_CLOUD_INSTANCE_ID": HEAD_ID, "RAY_NODE_TYPE_NAME": "ray.head.default"}
    program = [*head_program(port, 1, None), f"--autoscaling-config={home / 'autoscaler.json'}"]
    head = Node(program, environment | identity, home / "head.log")
    try:
        head.await_start()
        with Command(["python", "-c", ASK], environment, home) as asking:
            output = asking.finish(1)
    finally:
        head.stop(grace_s=0)
    assert "asks for 4 CPUs, and the cluster has 1 free of 1. Waiting for the cluster" in output
    assert "Nodes: 2" in output
    assert "It is not growing." in output
