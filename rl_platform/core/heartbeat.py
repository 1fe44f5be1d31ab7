"""A count of this process's progress, which tells work that is slow from work that has hung."""

import sys
import threading
import traceback

# Time spent in these modules counts as progress: they can be slow, but always finish.
COMPILING_OR_SAVING = {"numba.core.dispatcher", "rl_platform.runs.files"}

_beats = 0


def beat() -> None:
    """Record progress, such as a step of the environments or of an optimiser."""
    global _beats
    _beats += 1


def read() -> int:
    """A number that grows while the main thread works or imports. Call it from another thread."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    modules = {each.f_globals.get("__name__") for each, _ in traceback.walk_stack(frame)}
    if modules & COMPILING_OR_SAVING:
        beat()
    return _beats + len(sys.modules)
