"""Turns Ctrl-C and SIGTERM into a request to save and stop."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from rl_platform.core import heartbeat

SIGNALS = (signal.SIGINT, signal.SIGTERM)
STUCK_AFTER_S = 10.0


@contextmanager
def deferred_signals(
    unless_stuck: bool = False, once_polled: bool = False
) -> Iterator[Callable[[], bool]]:
    """Defer Ctrl-C and SIGTERM to the block's end. Yields a function that says if one has come.

    A second Ctrl-C takes effect at once. With `unless_stuck`, so does SIGTERM once this process's
    heartbeat has stopped. With `once_polled`, so does any signal before the function is first
    called, as there is nothing to save during start-up.
    Enter after Ray has started, which sets a handler of its own.
    """
    received: list[int] = []
    stuck, is_deferring = threading.Event(), not once_polled

    def has_come() -> bool:
        nonlocal is_deferring
        is_deferring = True
        return bool(received)

    def note(number: int, frame: Any) -> None:
        received.append(number)
        # A repeated SIGTERM, as srun and `rlp launch` both send one, must not cut the exit short.
        is_urgent = number == signal.SIGINT if len(received) > 1 else not is_deferring
        if is_urgent or stuck.is_set():
            raise KeyboardInterrupt  # a wait in Ray would lose the status of a SystemExit
        if number == signal.SIGINT:
            _say("\nSaving before stopping. Press Ctrl-C again to stop at once.")

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, note) or signal.SIG_DFL)
            if unless_stuck:
                stack.enter_context(_watching_after_sigterm(stuck))
        try:
            yield has_come
        except KeyboardInterrupt:
            if not received:
                raise
    if received:
        raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])


def immediate_signals(unless_stuck: bool = False) -> AbstractContextManager[object]:
    """Make SIGTERM end the block with an exception, as Ctrl-C does, so that it cleans up."""
    return deferred_signals(unless_stuck, once_polled=True)


@contextmanager
def _watching_after_sigterm(stuck: threading.Event) -> Iterator[None]:
    """A thread hears of signals through a socket, as native code holds up Python's handlers."""
    (signals, writer), done = socket.socketpair(), threading.Event()
    writer.setblocking(False)
    previous = signal.set_wakeup_fd(writer.fileno())
    threading.Thread(target=_end_if_stuck, args=[signals, stuck, done], daemon=True).start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(previous)
        writer.close()


def _end_if_stuck(signals: socket.socket, stuck: threading.Event, done: threading.Event) -> None:
    with signals:
        while (numbers := signals.recv(64)) and signal.SIGTERM not in numbers:
            pass
        if _stalls(done):
            _say("The run is stuck, so it stops without saving. Its last checkpoint stands.")
            stuck.set()
            os.kill(os.getpid(), signal.SIGTERM)
            if _stalls(done):
                os._exit(128 + signal.SIGTERM)


def _stalls(done: threading.Event) -> bool:
    """Wait until the run has ended, or has made no progress for STUCK_AFTER_S."""
    count, silent_checks = heartbeat.read(), 0
    while silent_checks < 10 and not done.wait(STUCK_AFTER_S / 10):
        before, count = count, heartbeat.read()
        silent_checks = silent_checks + 1 if count == before else 0
    return not done.is_set()


def _say(line: str) -> None:
    with suppress(OSError):  # print may be what the signal interrupted
        os.write(2, f"{line}\n".encode())
