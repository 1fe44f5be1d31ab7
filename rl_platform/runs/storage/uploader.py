"""Uploads in the background, so that a slow or dead store never holds up training."""

import threading
import time
from collections.abc import Callable

from rl_platform.core.errors import RunError

USUAL_UPLOAD_S = 3.0  # which a caller waits for, so that a healthy store is up to date at once
RETRY_EVERY_S = 3.0
LAST_RETRIES_S = 20.0


class Uploader:
    def __init__(self, send: Callable[[], None]) -> None:
        """`send` makes one upload. It raises OSError if a retry may help, or else RunError."""
        self._send = send
        self._thread: threading.Thread | None = None
        self._is_due, self._is_closing = False, threading.Event()
        self._error: OSError | RunError | None = None

    def request(self) -> OSError | None:
        """Start an upload, or queue one behind the last. Returns what is holding them up."""
        self._is_due = True
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._keep_trying, daemon=True)
            self._thread.start()
            self._thread.join(USUAL_UPLOAD_S)
        if isinstance(error := self._error, RunError):
            raise error
        return error

    def finish(self) -> None:
        """Make the last upload, waiting out a short outage."""
        deadline = time.monotonic() + LAST_RETRIES_S
        self._is_closing.set()
        if self._thread:
            self._thread.join()
        while True:
            try:
                return self._send()
            except OSError:
                if time.monotonic() + RETRY_EVERY_S > deadline:
                    raise
            time.sleep(RETRY_EVERY_S)

    def _keep_trying(self) -> None:
        while self._is_due and not self._is_closing.is_set():
            self._is_due = False
            try:
                self._send()
                self._error = None
            except RunError as error:
                self._error = error
            except OSError as error:
                self._error, self._is_due = error, True
                self._is_closing.wait(RETRY_EVERY_S)
