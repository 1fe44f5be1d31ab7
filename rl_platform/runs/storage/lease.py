"""A lock for object stores, which have none: a file that expires unless its holder renews it."""

import json
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self

import psutil

from rl_platform.core.errors import RunError, UserError
from rl_platform.runs.storage.stores import Store

LEASE = ".lease"
RENEWAL_S = 5.0
EXPIRY_S = 30.0
RELEASE_S = 5.0
RACE_WINDOW_S = 0.3  # lets a simultaneous writer's lease arrive before we check ours


class Lease:
    def __init__(self, store: Store) -> None:
        self._store, self._id = store, secrets.token_hex(8)
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        await_expiry(self._store)
        self._renew()
        time.sleep(RACE_WINDOW_S)
        if self._taken_over():
            raise _in_use(self._store)
        self._renewer.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._released.set()
        self._renewer.join(RELEASE_S)  # a lease that can't be deleted expires anyway

    def require_held(self) -> None:
        if self._taken_over():
            raise RunError(f"Another run took {self._store} over while it was out of reach.")

    def _taken_over(self) -> bool:
        return _read_lease(self._store).get("id", self._id) != self._id

    def _renew(self) -> None:
        holder = {"id": self._id, "host": _host(), "pid": os.getpid()}
        lease = {"format_version": 1, **holder, "renewed": time.time()}
        self._store.write(LEASE, json.dumps(lease).encode())

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEWAL_S):
            with suppress(OSError, RunError):
                self.require_held()
                self._renew()
        with suppress(OSError):
            if not self._taken_over():
                self._store.delete(LEASE)


def is_leased(store: Store) -> bool:
    return _is_live(_read_lease(store))


def await_expiry(store: Store) -> None:
    """Wait out a killed holder's lease. Raises UserError if the holder proves to be running."""
    first = _read_lease(store)
    deadline = time.monotonic() + EXPIRY_S
    while _is_live(lease := _read_lease(store)) and time.monotonic() < deadline:
        if lease != first or lease["host"] == _host():
            raise _in_use(store)
        time.sleep(0.5)


def _read_lease(store: Store) -> dict[str, Any]:
    try:
        lease = json.loads(store.read(LEASE) or b"{}")
        return {key: lease[key] for key in ("id", "host", "pid", "renewed")}
    except (ValueError, KeyError, TypeError):
        return {}


def _is_live(lease: dict[str, Any]) -> bool:
    if not lease or time.time() > lease["renewed"] + EXPIRY_S:
        return False
    return lease["host"] != _host() or psutil.pid_exists(lease["pid"])


def _host() -> str:
    """Where process ids can be compared. A container that restarts keeps only its hostname."""
    return f"{socket.gethostname()} {psutil.Process(min(psutil.pids())).create_time():.0f}"


def _in_use(store: Store) -> UserError:
    return UserError(f"{store}: a run is writing here. Stop it first.")
