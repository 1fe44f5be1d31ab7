"""Ray workers forked from a server that has done their imports.

Importing torch, numba and Ray takes a worker several seconds and 300 MB. Forked workers share
both. Ray starts `client.py` in place of Python, and that has `server.py` fork the real worker.
"""

import shlex
import socket
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

FOLDER = Path(__file__).parent
SETUP_WORKER = FOLDER / "setup_worker.py"


def start_fork_server(
    private_folder: Path, modules: Iterable[str], environment: Mapping[str, str]
) -> tuple[subprocess.Popen, str]:
    """Returns the server at once, with the `py_executable` for a runtime environment.

    Whoever can reach `private_folder` can have the server run code.
    """
    address = str(private_folder / "forks")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()  # clients queue here while the server imports
        server = subprocess.Popen(
            [sys.executable, "-P", FOLDER / "server.py", str(listener.fileno()), *modules],
            env={"OMP_NUM_THREADS": "1", **environment},  # as Ray sets it for a worker
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the driver, which needs its workers to save
        )
    return server, shlex.join([sys.executable, "-I", "-S", str(FOLDER / "client.py"), address])
