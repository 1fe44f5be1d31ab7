"""The status of the cluster's autoscaler, if any. Ray's v1 and v2 report it differently."""

import json
import time
from typing import NamedTuple

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.experimental.internal_kv import _internal_kv_get

from rl_platform.cluster.internals import has_lean_head

UNMANAGED = "node_"  # how Ray begins the type of a node that no autoscaler launched
FIRST_REPORT_S = 10


class Autoscaling(NamedTuple):
    present: bool
    launching: bool


def autoscaling() -> Autoscaling:
    if has_lean_head():  # there may be no monitor to report
        return Autoscaling(present=False, launching=False)
    if is_autoscaler_v2():
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        types = [node.ray_node_type_name for node in (*status.active_nodes, *status.idle_nodes)]
        launching = bool(status.pending_launches or status.pending_nodes)
    else:
        report = _v1_report()
        types = list(report.get("active_nodes", ()))
        launching = bool(report.get("pending_launches") or report.get("pending_nodes"))
    return Autoscaling(any(not name.startswith(UNMANAGED) for name in types), launching)


def _v1_report() -> dict:
    deadline = time.monotonic() + FIRST_REPORT_S
    while not (status := _internal_kv_get(DEBUG_AUTOSCALING_STATUS)):
        if time.monotonic() > deadline:
            return {}
        time.sleep(0.2)
    return json.loads(status).get("autoscaler_report", {})
