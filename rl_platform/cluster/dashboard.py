"""Starts the embedded cluster's dashboard a while after the cluster.

Its dozen processes take as long to start as the rest of Ray, and a short run never needs them.
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping

DELAY_S = 15


def start_later(
    address: str, environment: Mapping[str, str], announce: Callable[[str], None]
) -> None:
    """The janitor that `environment` names ends the processes."""
    starter = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, address, str(DELAY_S)],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C is for the driver
    )

    def announce_when_up() -> None:
        if line := starter.communicate()[0].strip():
            announce(line)

    threading.Thread(target=announce_when_up, daemon=True).start()


def _start(address: str, delay_s: str) -> None:
    time.sleep(float(delay_s))
    from rl_platform.cluster.internals import start_dashboard

    if url := start_dashboard(address):
        print(f"Ray dashboard: http://{url} (its token: ray get-auth-token)")
    else:
        print("Note: Ray's dashboard did not start. The work goes on without it.")


if __name__ == "__main__":
    _start(*sys.argv[1:])
