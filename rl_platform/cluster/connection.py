"""Attach to a cluster, or else start one."""

import logging
import os
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.exceptions import AuthenticationError, RuntimeEnvSetupError

from rl_platform.cluster.embedded import embedded_cluster
from rl_platform.cluster.internals import last_started_address, live_nodes
from rl_platform.cluster.plan import Demand, Labels, free_for
from rl_platform.cluster.shipping import code_roots, user_modules
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import working_in_a_run


@contextmanager
def connected(dashboard: bool, announce: Callable[[str], None]) -> Iterator[bool]:
    """Connect to a cluster, or start one and yield True. An existing connection is left open."""
    if ray.is_initialized():
        yield False
        return
    address = _existing_cluster()
    with ExitStack() as stack:
        # Ray puts the working directory on its workers' path.
        with chdir(Path.cwd().anchor) if working_in_a_run() else nullcontext():
            if address:
                stack.callback(ray.shutdown)
                _attach(address)
                announce(f"Attached to the Ray cluster at {address}.")
            else:
                stack.enter_context(embedded_cluster(dashboard, announce))
        yield not address


def starts_own_cluster() -> bool:
    return not (ray.is_initialized() or _existing_cluster())


def cluster_cores(labels: Labels) -> int | None:
    """The free cores of the nodes with these labels. None if a run would start its own cluster."""
    if starts_own_cluster():
        return None
    with connected(False, lambda line: None):
        return int(sum(free_for([Demand(labels=labels)], live_nodes())))


def _existing_cluster() -> str | None:
    """The address in RAY_ADDRESS, or that of a local `ray start` if it still answers."""
    named = os.environ.get("RAY_ADDRESS", "")
    if named == "local":
        return None
    if "://" in named:
        raise UserError(
            f"RAY_ADDRESS: a run can't be driven through {named}. Start it with 'ray job submit', "
            "or set RAY_ADDRESS=local to train on this machine."
        )
    if named and named != "auto":
        if not answers(named):
            raise UserError(f"RAY_ADDRESS: no Ray cluster answers at {named}. Correct or unset it.")
        return named
    found = last_started_address()
    return found if found and _is_this_machine(found) and answers(found) else named or None


def answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _is_this_machine(address: str) -> bool:
    """Whether an address is this machine's. The one that Ray last recorded may be stale."""
    ours = {each.address for card in psutil.net_if_addrs().values() for each in card}
    return address.rpartition(":")[0].strip("[]") in ours


def _attach(address: str) -> None:
    # Ray refuses a key that the job's own runtime environment has set.
    taken = os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "")
    environment: dict[str, Any] = {}
    if '"PYTHONPATH"' not in taken:
        environment["env_vars"] = {"PYTHONPATH": os.pathsep.join(code_roots())}
    if '"py_modules"' not in taken and (modules := user_modules()):
        environment["py_modules"] = modules
    try:
        ray.init(address, runtime_env=environment, logging_level=logging.ERROR)
    except RuntimeEnvSetupError as error:
        raise UserError(f"Can't send your modules to the cluster: {error}") from error
    except (ConnectionError, AuthenticationError, RuntimeError) as error:
        reason = version_mismatch(error) or error
        raise UserError(f"Can't attach to the Ray cluster at {address}: {reason}") from error


def version_mismatch(error: BaseException) -> str | None:
    """Ray's complaint about versions in one line with a remedy, or None for another error."""
    versions = re.findall(r"Ray: (\S+)\s+Python: (\S+)", f"{error} {error.__cause__}")
    if len(versions) != 2:
        return None
    theirs, ours = (f"Ray {ray} on Python {python}" for ray, python in versions)
    return f"it runs {theirs}, and this process {ours}. Use the same versions on every node."
