"""SIGTERM waits for a run that makes progress, and ends one that is stuck."""

import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, os, signal, time
from rl_platform.core import heartbeat
from rl_platform.training import interruption

def slow():
    for _ in range(40):
        time.sleep(0.02)
        heartbeat.beat()

def asleep():
    time.sleep(60)

def in_native_code():
    mutex = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).pthread_mutex_init(mutex, None)
    for _ in range(2):
        ctypes.CDLL(None).pthread_mutex_lock(mutex)

interruption.STUCK_AFTER_S = 0.4
try:
    with interruption.deferred_signals(unless_stuck=True):
        os.kill(os.getpid(), signal.SIGTERM)
        {}()
        print("saved", flush=True)
finally:
    print("cleaned up", flush=True)
"""


@pytest.mark.parametrize(
    ("work", "output"),
    [("slow", "saved\ncleaned up\n"), ("asleep", "cleaned up\n"), ("in_native_code", "")],
)
def test_sigterm_takes_effect(work, output):
    words = [sys.executable, "-c", SCRIPT.format(work)]
    ended = subprocess.run(words, capture_output=True, text=True, timeout=50, check=False)
    assert (ended.returncode, ended.stdout) == (143, output)
    assert ("The run is stuck" in ended.stderr) == (work != "slow")
