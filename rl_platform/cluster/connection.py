"""Attach to a cluster, or start one that keeps to loopback."""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants
from ray._private.utils import read_ray_address
from ray.exceptions import AuthenticationError

from rl_platform.cluster.shipping import code_roots, user_modules
from rl_platform.errors import UserError
from rl_platform.user_code import working_in_a_run


@contextmanager
def connected(dashboard: bool, announce: Callable[[str], None]) -> Iterator[None]:
    """Leaves Ray as it found it."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rlp-")))
            stack.callback(ray.shutdown)
            # Ray puts the working directory on its workers' path.
            with chdir(Path.cwd().anchor) if working_in_a_run() else nullcontext():
                if address := _existing_cluster():
                    _attach(address)
                    announce(f"Attached to the Ray cluster at {address}.")
                elif url := _start_embedded(dashboard, scratch):
                    announce(f"Ray dashboard: http://{url} ('ray get-auth-token' prints its token)")
        yield


def _existing_cluster() -> str | None:
    """The one that RAY_ADDRESS names, or that of a `ray start` here, if it still answers."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    if address := read_ray_address():
        host, _, port = address.rpartition(":")
        try:
            with socket.socket() as ours:
                ours.bind((host, 0))  # only an address of this machine can be bound
            socket.create_connection((host, int(port)), timeout=1).close()
        except (OSError, ValueError):
            return None
    return address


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
    except (ConnectionError, AuthenticationError) as error:
        raise UserError(f"Can't attach to the Ray cluster at {address}: {error}") from error


def _start_embedded(dashboard: bool, scratch: Path) -> str | None:
    """Returns the dashboard's address."""
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(_token_file())
    workers = {"env_vars": {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(code_roots())}}
    with keeping_to_loopback(scratch):
        return ray.init(
            "local", include_dashboard=dashboard, runtime_env=workers, logging_level=logging.ERROR
        ).dashboard_url


@contextmanager
def keeping_to_loopback(scratch: Path) -> Iterator[None]:
    """Ray processes started inside bind to loopback, and ask nothing of the outside.

    A head node asks cloud metadata services where it runs, even with usage statistics off,
    unless HOME holds a cluster's config. So it gets a HOME that does, which must outlive it.
    """
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False  # it read that variable as it was imported
    home, os.environ["HOME"] = str(Path.home()), str(scratch)
    try:
        yield
    finally:
        os.environ["HOME"] = home


def _token_file() -> Path:
    """Where `ray get-auth-token` looks, which the private HOME would hide from the cluster."""
    path = Path.home() / ".ray" / "auth_token"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(32))
    return path
