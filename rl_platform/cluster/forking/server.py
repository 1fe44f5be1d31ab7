"""The fork server: `server.py LISTENING_DESCRIPTOR [MODULE...]`."""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import threading

import numba
import numpy as np
import torch


def preload(modules: list[str]) -> None:
    """Import modules before forking. Nothing here may start a thread or touch a GPU."""
    gc.disable()
    for name in modules:
        importlib.import_module(name)
    numba.njit(lambda: 0)()  # numba loads most of itself on first use
    gc.freeze()  # or each fork's collections would copy the pages that they share
    gc.enable()


def fork_for_each_client(listener: socket.socket) -> socket.socket:
    """Fork for each client that connects. Returns only in the child, with its client."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # forks that end need no waiting for
    while True:
        client, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return client
        client.close()


def run_as(client: socket.socket) -> None:
    """Take on the client's streams, environment and folder, and run its script."""
    os.setpgid(0, 0)  # Ray kills a worker's whole group
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    with client.makefile() as lines:
        request = json.loads(lines.readline())
    client.sendall(b"\n")
    threading.Thread(target=_die_with, args=[client], daemon=True).start()

    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    roots = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:0] = map(os.path.abspath, roots)
    np.random.seed()  # or environments that use the global generators would repeat each other
    torch.default_generator.seed()
    sys.argv = request["arguments"]
    runpy.run_path(sys.argv[0], run_name="__main__")


def _die_with(client: socket.socket) -> None:
    client.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    preload(sys.argv[2:])
    run_as(fork_for_each_client(socket.socket(fileno=int(sys.argv[1]))))
