"""Turns the ranks of `mpirun` or `srun` into a Ray cluster, for the length of one command.

`ray symmetric-run` does the like for one rank on each machine, but identifies the head by address,
so it can't put several ranks on one.
"""

import logging
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import ray

from rl_platform.cluster.connection import answers
from rl_platform.cluster.embedded import make_quiet_home, provide_token
from rl_platform.cluster.internals import keep_to_loopback
from rl_platform.cluster.janitor import Janitor
from rl_platform.cluster.launch.nodes import Node, free_port, head_program, member_program
from rl_platform.cluster.launch.ranks import Rank
from rl_platform.core.errors import RunError, UserError

JOIN_TIMEOUT_S = 300


def launch(command: list[str], dashboard_port: int | None) -> int:
    """Every rank is a node, and rank 0 also runs the command. Returns this rank's exit status."""
    rank = Rank.read(os.environ)
    address_file = Path.home() / ".ray" / f"launch-{rank.launch}"  # how the others find the head
    if rank.neighbours == rank.size:
        keep_to_loopback()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    provide_token()
    with Janitor() as janitor:
        if rank.number == 0:
            return _run_head(rank, command, dashboard_port, address_file, janitor.scratch)
        _run_worker(rank, address_file, janitor.scratch)
        return 0


def _run_head(
    rank: Rank, command: list[str], dashboard_port: int | None, address_file: Path, scratch: Path
) -> int:
    make_quiet_home(scratch)
    host = "127.0.0.1" if rank.neighbours == rank.size else ray.util.get_node_ip_address()
    port = free_port()
    program = head_program(port, rank.cpus, dashboard_port)
    with ExitStack() as stack:
        head = Node(program, os.environ | {"HOME": str(scratch)}, scratch / "node.log")
        stack.callback(head.stop)
        head.await_start()
        address = f"{host}:{port}"
        address_file.parent.mkdir(exist_ok=True)
        if address_file.exists() and answers(address_file.read_text()):
            raise UserError(f"Another launch uses {address_file}. Start this one after it.")
        address_file.write_text(address)
        stack.callback(address_file.unlink, missing_ok=True)
        with ray.init(address, logging_level=logging.ERROR):
            _await(lambda: len(ray.nodes()) >= rank.size, f"Not all {rank.size} ranks joined.")
        print(f"A Ray cluster of {rank.size} nodes is up at {address}.", flush=True)
        if dashboard_port:
            print(f"Ray dashboard: http://127.0.0.1:{dashboard_port} on {socket.gethostname()}")
        return _run(command, os.environ | {"RAY_ADDRESS": address})


def _run_worker(rank: Rank, address_file: Path, scratch: Path) -> None:
    message = f"No head answered through {address_file}. All ranks must share a home folder."
    _await(lambda: address_file.exists() and answers(address_file.read_text()), message)
    node = Node(
        member_program(address_file.read_text(), rank.cpus), os.environ, scratch / "node.log"
    )
    try:
        node.await_start()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the command may need this node to save
        while address_file.exists() and node.is_running():
            time.sleep(0.2)
    finally:
        node.stop()


def _run(command: list[str], environment: Mapping[str, str]) -> int:
    process = subprocess.Popen(command, env=environment)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: process.terminate())
    status = process.wait()
    return status if status >= 0 else 128 - status


def _await(condition: Callable[[], bool], message: str) -> None:
    deadline = time.monotonic() + JOIN_TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise RunError(message)
        time.sleep(0.2)
