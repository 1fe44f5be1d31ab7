"""Keeps a view of runs and sweeps up to date in a terminal."""

import sys
import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from rl_platform.core.errors import UserError
from rl_platform.reports.screen import room_for_members, screen
from rl_platform.reports.status import Watcher
from rl_platform.reports.tables import printable

REFRESH_S = 2.0
READING_SHARE = 0.1  # of the time at most, so a large folder or a slow store is read less often
UNBOUNDED = 10_000  # the width and height of a view that is printed


def show(location: str, once: bool) -> None:
    """Follow a location until Ctrl-C, or until the run or sweep there has finished."""
    watcher = Watcher(location)
    if not sys.stdout.isatty():
        view = screen(location, watcher.snapshot(), UNBOUNDED, UNBOUNDED)
        text = "\n".join(line.rstrip() for line in view.plain.split("\n"))
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding))
        return
    console = Console()
    if once or console.is_dumb_terminal:
        console.print(screen(location, watcher.snapshot(), console.width, UNBOUNDED))
        return
    with suppress(KeyboardInterrupt):
        follow(watcher, console)


def follow(watcher: Watcher, console: Console) -> None:
    snapshot, outage = watcher.snapshot(room_for_members(*console.size)), Text()
    with Live(console=console, auto_refresh=False) as live:
        reading_s = 0.0
        while True:
            live.update(outage + screen(watcher.location, snapshot, *console.size), refresh=True)
            if snapshot.own and snapshot.own.state == "finished":
                return
            time.sleep(max(REFRESH_S, reading_s / READING_SHARE))
            started = time.monotonic()
            try:
                snapshot, outage = watcher.snapshot(room_for_members(*console.size)), Text()
                reading_s = time.monotonic() - started
            except UserError as error:  # the last view stays until the location is back
                outage = Text(f"{printable(str(error))}\n")
