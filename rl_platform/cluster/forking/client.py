"""Ray runs `client.py SOCKET SCRIPT [ARGUMENT...]` in place of Python, to start a forked worker.

The client exits when the forked worker does, and the worker when the client does.
"""

import json
import os
import socket
import sys


def main(address: str, *arguments: str) -> None:
    request = {"arguments": arguments, "environment": dict(os.environ), "folder": os.getcwd()}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
            socket.send_fds(server, [b"\n"], [0, 1, 2])
            server.sendall(f"{json.dumps(request)}\n".encode())
            forked = server.recv(1)
        except OSError:
            forked = b""
        if not forked:  # the server has died, and a run must still be able to replace a worker
            os.execv(sys.executable, [sys.executable, *arguments])
        server.recv(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
