"""A Ray node as a child process, which can be ended without touching any other."""

import random
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from rl_platform.cluster.janitor import Janitor
from rl_platform.core.errors import RunError

STARTED = "Ray runtime started"
SCRATCH = "RLP_NODE_SCRATCH"  # names a folder that is the node's alone
LONGEST_START_S = 180
GRACE_S = 3
# So that several nodes, or several clusters, can share a machine.
ANY_PORTS = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")
# Below the ephemeral range, whose ports the system could give away before Ray has bound them.
CHOSEN_PORTS = range(20_000, 30_000)


class Node:
    """A running Ray node. Unlike `ray stop`, stopping it ends only its own processes."""

    def __init__(self, program: list[str], environment: Mapping[str, str], log: Path) -> None:
        """Starts a `head_program` or `member_program`. `await_start` waits until it is up."""
        self._log = log
        self._janitor = Janitor(environment.get("RAY_TMPDIR", "/tmp"))  # socket paths are short
        own = self._janitor.environment | {SCRATCH: str(self._janitor.scratch)}
        with log.open("w") as output:
            self.process = psutil.Popen(
                [sys.executable, "-m", *program],
                env={**environment, **own, "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that signals to our group spare it
            )

    def await_start(self) -> None:
        deadline = time.monotonic() + LONGEST_START_S
        while STARTED not in (said := self._log.read_text()):
            if not self.is_running() or time.monotonic() > deadline:
                raise RunError(f"A Ray node did not start on {socket.gethostname()}.\n{said}")
            time.sleep(0.1)

    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self, grace_s: float = GRACE_S) -> None:
        if grace_s and self.is_running():
            self.process.terminate()
            psutil.wait_procs([self.process], grace_s)
        self._janitor.clean_up()
        self.process.wait()


def free_port() -> int:
    for port in random.SystemRandom().sample(CHOSEN_PORTS, len(CHOSEN_PORTS)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RunError(f"No port from {CHOSEN_PORTS[0]} to {CHOSEN_PORTS[-1]} is free.")


def head_program(port: int, cpus: int, dashboard_port: int | None) -> list[str]:
    dashboard = f"--dashboard-port={dashboard_port}" if dashboard_port else "--include-dashboard=0"
    ports = [f"--port={port}", f"--ray-client-server-port={free_port()}", *ANY_PORTS, dashboard]
    return ["ray.scripts.scripts", "start", "--head", "--block", f"--num-cpus={cpus}", *ports]


def member_program(address: str, cpus: int) -> list[str]:
    return ["rl_platform.cluster.launch.member", address, str(cpus)]
