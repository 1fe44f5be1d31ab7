"""A cluster of one node that keeps to loopback, and ends with the process that started it."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray

from rl_platform.cluster.dashboard import start_later
from rl_platform.cluster.forking import start_fork_server
from rl_platform.cluster.internals import keep_to_loopback, lean_head
from rl_platform.cluster.janitor import Janitor
from rl_platform.cluster.shipping import code_roots
from rl_platform.core.errors import RunError, UserError

# Ray would start a worker for each CPU, none of which suits our runtime environment.
NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


class Groundwork(NamedTuple):
    """What a cluster's workers need, which can start before the cluster does."""

    janitor: Janitor
    executable: str | None  # that forks a worker
    stack: ExitStack


_laid_early: list[Groundwork] = []


@contextmanager
def preloading_workers(modules: Iterable[str]) -> Iterator[None]:
    """Import these for the next embedded cluster's workers, while this process does its own."""
    groundwork = _lay_groundwork(modules)
    with groundwork.stack:
        _laid_early.append(groundwork)
        groundwork.stack.callback(_laid_early.clear)
        yield


@contextmanager
def embedded_cluster(dashboard: bool, announce: Callable[[str], None]) -> Iterator[None]:
    """Ray's logs are kept only if the work inside fails."""
    ours = [name for name in sys.modules if name.startswith("rl_platform.")]
    janitor, executable, stack = _laid_early.pop() if _laid_early else _lay_groundwork(ours)
    with stack:
        provide_token()
        workers: dict[str, Any] = {"env_vars": _worker_variables()}
        workers |= {"py_executable": executable} if executable else {}
        stack.callback(ray.shutdown)
        make_quiet_home(janitor.scratch)
        quiet = janitor.environment | NO_SPARE_WORKERS | {"HOME": str(janitor.scratch)}
        with _environment(quiet):
            addresses = _start_ray(workers).address_info
        janitor.remove(session := Path(addresses["session_dir"]))
        if dashboard:
            variables = os.environ | workers["env_vars"] | quiet
            start_later(addresses["gcs_address"], variables, announce)
        try:
            yield
        except RunError:
            janitor.keep(session)
            raise


def _lay_groundwork(modules: Iterable[str]) -> Groundwork:
    keep_to_loopback()
    with ExitStack() as stack:
        janitor, executable = stack.enter_context(Janitor(os.environ.get("RAY_TMPDIR"))), None
        if sys.platform == "linux":  # macOS's own libraries don't survive a fork
            variables = os.environ | _worker_variables() | janitor.environment
            server, executable = start_fork_server(janitor.scratch, modules, variables)
            stack.callback(server.wait)
            stack.callback(server.kill)
        return Groundwork(janitor, executable, stack.pop_all())


def _worker_variables() -> dict[str, str]:
    return {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(code_roots())}


def _start_ray(workers: dict[str, Any]) -> Any:
    try:
        with lean_head():
            return ray.init("local", runtime_env=workers, logging_level=logging.ERROR)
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
