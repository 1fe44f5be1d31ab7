"""The Ray actor that wraps a worker of any kind."""

import os
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle

from rl_platform.core import heartbeat
from rl_platform.core.errors import RunError, UserError, WorkerFault
from rl_platform.core.key_values import KeyValues

HEARTBEAT, HEARTBEAT_EVERY_S = "heartbeat", 1.0


class WorkerActor:
    """Hosts a worker. It is built in a call, as Ray reports an `__init__` error as a dead actor."""

    def __init__(
        self, name: str, in_trial: bool, niceness: int, folder: Path, status: KeyValues
    ) -> None:
        if sys.platform != "win32":
            os.nice(niceness)
        with suppress(OSError):  # a node that lacks the driver's folder stays where it is
            os.chdir(folder)  # since an environment may open a relative path
        if in_trial:
            hide_unreserved_gpus()
        self._name = name
        self._worker: Any = None
        self._failure: Exception | None = None
        threading.Thread(target=_send_heartbeats, args=[status], daemon=True).start()

    def __repr__(self) -> str:
        return self._name

    def address(self) -> str:
        return ray.util.get_node_ip_address()

    def build(self, pickled_maker: bytes) -> None:
        try:
            self._worker = cloudpickle.loads(pickled_maker)()
        except Exception as error:
            self._failure = explained(error)

    def call(self, method: str, *args: Any) -> Any:
        if self._failure:
            raise self._failure
        heartbeat.beat()
        try:
            return getattr(self._worker, method)(*args)
        except Exception as error:
            raise explained(error) from None


def _send_heartbeats(status: KeyValues) -> None:
    sent = None
    while True:
        time.sleep(HEARTBEAT_EVERY_S)
        if (count := heartbeat.read()) != sent:
            status[HEARTBEAT], sent = str(count).encode(), count


def hide_unreserved_gpus() -> None:
    """Hide all GPUs from an actor that reserved none. Ray would let it use another trial's."""
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def missing_package(name: str | None, node: str) -> UserError:
    return UserError(
        f"{node} lacks the package '{name}'. "
        "Install it on every node, or add it to the job's runtime environment."
    )


def explained(error: BaseException) -> Exception:
    """Convert an error to one of ours, since a user's exception may not unpickle in the driver."""
    if isinstance(error, UserError | RunError | WorkerFault):
        return error
    missing = error if isinstance(error, ModuleNotFoundError) else error.__cause__
    if isinstance(missing, ModuleNotFoundError):
        return missing_package(missing.name, f"The node {socket.gethostname()}")
    return WorkerFault("".join(traceback.format_exception(error)))
