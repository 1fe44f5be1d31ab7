"""The HTTP server: uvicorn, with the time limit on a request's headers that it lacks."""

import asyncio
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.auto import AutoHTTPProtocol

HEADERS_TIMEOUT_S = 10


def http_server(app: ASGIApp) -> uvicorn.Server:
    quiet: dict[str, Any] = {"log_level": "error", "access_log": False}
    config = uvicorn.Config(app, http=TimedHTTPProtocol, lifespan="off", ws="none", **quiet)
    return uvicorn.Server(config)


class TimedHTTPProtocol(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
    """Closes a connection that brings no whole headers in time, from its start or last answer."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._deadline = self.loop.call_later(HEADERS_TIMEOUT_S, self._close_unless_answering)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._deadline.cancel()
        self._deadline = self.loop.call_later(HEADERS_TIMEOUT_S, self._close_unless_answering)

    def connection_lost(self, error: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(error)

    def _close_unless_answering(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
