"""A cluster of one node that keeps to loopback, and ends with the process that started it."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import ray

from rl_platform.cluster.forking import start_fork_server
from rl_platform.cluster.internals import keep_to_loopback
from rl_platform.cluster.janitor import Janitor
from rl_platform.cluster.shipping import code_roots
from rl_platform.core.errors import RunError, UserError

# Ray would start a worker for each CPU, none of which suits our runtime environment.
NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


@contextmanager
def embedded_cluster(dashboard: bool) -> Iterator[str | None]:
    """Yields the dashboard's address. Ray's logs are kept only if the work inside fails."""
    provide_token()
    keep_to_loopback()
    with ExitStack() as stack:
        janitor = stack.enter_context(Janitor(os.environ.get("RAY_TMPDIR")))
        variables = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(code_roots())}
        workers: dict[str, Any] = {"env_vars": variables}
        if sys.platform == "linux":  # macOS's own libraries don't survive a fork
            ours = [name for name in sys.modules if name.startswith("rl_platform.")]
            server, workers["py_executable"] = start_fork_server(
                janitor.scratch, ours, os.environ | variables | janitor.environment
            )
            stack.callback(server.wait)
            stack.callback(server.kill)
        stack.callback(ray.shutdown)
        make_quiet_home(janitor.scratch)
        with _environment(janitor.environment | NO_SPARE_WORKERS | {"HOME": str(janitor.scratch)}):
            context = _start_ray(dashboard, workers)
        janitor.remove(session := Path(context.address_info["session_dir"]))
        try:
            yield context.dashboard_url
        except RunError:
            janitor.keep(session)
            raise


def _start_ray(dashboard: bool, workers: dict[str, Any]) -> Any:
    try:
        return ray.init(
            "local", include_dashboard=dashboard, runtime_env=workers, logging_level=logging.ERROR
        )
    except Exception as error:  # a bare one, when an overloaded machine takes too long
        raise RunError(f"Ray did not start. {error} Try again.") from error


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def make_quiet_home(folder: Path) -> None:
    """Prepare a HOME for a head node, by writing a cluster config in it.

    Without one it asks cloud metadata services where it runs, even with usage statistics off.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")


def provide_token() -> None:
    """Point Ray at the user's token, creating it if needed, since the cluster gets another HOME."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        return
    path = Path.home() / ".ray" / "auth_token"
    try:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # with mode 0600
                draft.write(secrets.token_hex(32))
                draft.flush()
                with suppress(FileExistsError):  # another run came first
                    path.hardlink_to(draft.name)
    except OSError as error:
        raise UserError(
            f"Can't write Ray's token to {path}: {error.strerror}. Set RAY_AUTH_TOKEN to a secret."
        ) from error
    os.environ["RAY_AUTH_TOKEN_PATH"] = str(path)
