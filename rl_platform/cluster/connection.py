"""Attach to a cluster, or start one that keeps to loopback."""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray._private import ray_constants
from ray._private.utils import read_ray_address
from ray.exceptions import AuthenticationError, RuntimeEnvSetupError

from rl_platform.cluster.shipping import code_roots, user_modules
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import working_in_a_run


@contextmanager
def connected(dashboard: bool, announce: Callable[[str], None]) -> Iterator[bool]:
    """Yields whether the cluster was started for the purpose. Leaves Ray as it found it."""
    embedded = False
    with ExitStack() as stack:
        if not ray.is_initialized():
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rlp-")))
            stack.callback(ray.shutdown)
            # Ray puts the working directory on its workers' path.
            with chdir(Path.cwd().anchor) if working_in_a_run() else nullcontext():
                if address := _existing_cluster():
                    _attach(address)
                    announce(f"Attached to the Ray cluster at {address}.")
                else:
                    embedded = True
                    if url := _start_embedded(dashboard, scratch):
                        announce(f"Ray dashboard: http://{url} (its token: ray get-auth-token)")
        yield embedded


def _existing_cluster() -> str | None:
    """The one that RAY_ADDRESS names, or that of a `ray start` here, if it still answers."""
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
    found = read_ray_address()
    return found if found and _is_this_machine(found) and answers(found) else named or None


def answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _is_this_machine(address: str) -> bool:
    """Ray's note of its last cluster may be old, and its address now someone else's."""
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
    except (ConnectionError, AuthenticationError) as error:
        raise UserError(f"Can't attach to the Ray cluster at {address}: {error}") from error
    except RuntimeEnvSetupError as error:
        raise UserError(f"Can't send your modules to the cluster: {error}") from error


def _start_embedded(dashboard: bool, scratch: Path) -> str | None:
    """Returns the dashboard's address."""
    provide_token()
    workers = {"env_vars": {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(code_roots())}}
    with keeping_to_loopback(scratch):
        return ray.init(
            "local", include_dashboard=dashboard, runtime_env=workers, logging_level=logging.ERROR
        ).dashboard_url


@contextmanager
def keeping_to_loopback(scratch: Path) -> Iterator[None]:
    """Ray processes started inside keep to loopback. `scratch` must outlive them."""
    make_quiet_home(scratch)
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False  # it read that variable as it was imported
    home, os.environ["HOME"] = str(Path.home()), str(scratch)
    try:
        yield
    finally:
        os.environ["HOME"] = home


def make_quiet_home(folder: Path) -> None:
    """A HOME for a head node, with a cluster's config in it.

    Without one it asks cloud metadata services where it runs, even with usage statistics off.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")


def provide_token() -> None:
    """From where `ray get-auth-token` looks, which another HOME would hide from the cluster."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        return
    path = Path.home() / ".ray" / "auth_token"
    try:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # for its owner alone
                draft.write(secrets.token_hex(32))
                draft.flush()
                with suppress(FileExistsError):  # another run came first
                    path.hardlink_to(draft.name)
    except OSError as error:
        raise UserError(
            f"Can't write Ray's token to {path}: {error.strerror}. Set RAY_AUTH_TOKEN to a secret."
        ) from error
    os.environ["RAY_AUTH_TOKEN_PATH"] = str(path)
