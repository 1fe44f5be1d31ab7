"""Start a service, keep it up to date, and stop it."""

import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from rl_platform.cluster.connection import connected
from rl_platform.cluster.serve.deployment import deployed
from rl_platform.cluster.serve.routing import Replicas
from rl_platform.core.errors import UserError
from rl_platform.serving.gateway import Gateway
from rl_platform.serving.server import http_server
from rl_platform.serving.source import Source

WATCH_PERIOD_S = 0.5


def serve(source: Source, host: str, port: int, count: int, follow: bool, dashboard: bool) -> None:
    """Serve until Ctrl-C or SIGTERM, and then finish the requests in flight."""
    if follow and source.run is None:
        raise UserError(f"--follow: '{source.name}' is a rule, which never changes. Name a run.")
    token, is_new = _take_token()
    with closing(_bind(host, port)) as listener, suppress(KeyboardInterrupt):
        port = listener.getsockname()[1]
        _stop_on_sigterm()
        if follow and source.is_awaited():
            _say("Waiting for the run's first policy.")
            while source.is_awaited():
                time.sleep(2)
        service = source.load()
        service.warm_up()  # a mistake shows before the cluster starts, and replicas find caches
        with connected(dashboard, _say) as is_own_cluster:
            _stop_on_sigterm()  # Ray has set a handler of its own
            name = f"rlp-{socket.gethostname()}-{port}"
            with deployed(name, service, count, is_own_cluster) as replicas:
                gateway = Gateway(service, replicas.ask, token, count)
                with _address_errors(host, port):
                    listener.listen()  # only now, so that callers aren't kept waiting
                if is_new:
                    _say(f"Token, shown only this once: {token}")
                place = f"[{host}]" if ":" in host else host
                _say(f"Serving {source.name}, version {service.version}, at http://{place}:{port}")
                with _watching(gateway, replicas, source if follow else None):
                    http_server(gateway).run([listener])


def _take_token() -> tuple[str, bool]:
    """Returns the token and whether it is new. Unsets RLP_TOKEN, so Ray can't inherit it."""
    if token := os.environ.pop("RLP_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UserError("RLP_TOKEN: a header can't carry it. Use ASCII letters and digits.")
        return token, False
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        raise UserError(
            "RLP_TOKEN: set it on the head node. A new one would land in the job's log."
        )
    return secrets.token_urlsafe(32), True


def _bind(host: str, port: int) -> socket.socket:
    if not host.strip():  # as from an unset variable; it would mean every interface
        raise UserError("--host: is blank. Give an address, such as 127.0.0.1.")
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    with _address_errors(host, port):
        listener.bind((host, port))
    return listener


@contextmanager
def _address_errors(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError) as error:
        raise UserError(
            f"Can't listen on {host}, port {port} ({error}). Choose another --port or --host."
        ) from error


@contextmanager
def _watching(gateway: Gateway, replicas: Replicas, followed: Source | None) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(WATCH_PERIOD_S):
            gateway.running = replicas.running()
            if followed:
                _load_newer_policy(followed, gateway, replicas)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(timeout=5)  # a call into Ray as it shuts down would crash the process


def _load_newer_policy(source: Source, gateway: Gateway, replicas: Replicas) -> None:
    try:
        if service := source.successor(gateway.service):
            replicas.switch_to(service)
            gateway.service = service
            _say(f"Now serving version {service.version}.")
    except Exception as error:  # whatever is wrong with one file, the next may be good
        _say(f"Refused a new policy, and kept version {gateway.service.version}. {error}")


def _stop_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _say(text: str) -> None:
    print(text, flush=True)
