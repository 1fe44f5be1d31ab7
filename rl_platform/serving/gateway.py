"""The HTTP side: the token, the limits and the metrics. Replicas do the answering."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import prometheus_client as prometheus
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from rl_platform.core.errors import TooLargeError
from rl_platform.serving.messages import MOST_BYTES, Answer, answer, refusal
from rl_platform.serving.openapi import describe
from rl_platform.serving.service import Service

UPLOAD_TIMEOUT_S = 30
_LATENCY_BUCKETS_S = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 30)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Limits(NamedTuple):
    in_flight: int  # for each replica
    timeout_s: float


ACTING, PLANNING = Limits(256, 30), Limits(8, 600)


class Gateway:
    """An ASGI application. Its owner keeps `service` and `running` up to date."""

    def __init__(
        self,
        service: Service,
        ask: Callable[[str, bytes], Awaitable[Answer]],
        token: str,
        replicas: int,
    ) -> None:
        self.service, self.running = service, replicas
        self._ask, self._token, self._replicas = ask, token.encode(), replicas
        posts = [*service.planners, *(["act"] if service.acting else [])]
        self._methods = dict.fromkeys(posts, "POST") | dict.fromkeys(
            ("health", "metrics", "openapi.json"), "GET"
        )
        self._in_flight: Counter[str] = Counter()
        self._registry = prometheus.CollectorRegistry()
        self._latency = prometheus.Histogram(
            "rlp_request_seconds",
            "Time from a request's arrival to its answer",
            ("route", "status"),
            buckets=_LATENCY_BUCKETS_S,
            registry=self._registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, route = time.perf_counter(), scope["path"].strip("/")
        response = await self._respond(route, Request(scope, receive))
        await response(scope, receive, send)
        label = route if route in self._methods else "other"  # or callers could add labels at will
        self._latency.labels(label, response.status_code).observe(time.perf_counter() - started)

    async def _respond(self, route: str, request: Request) -> Response:
        if route != "health" and not self._has_token(request):
            return self._refusal("Authorization: send 'Bearer ' and the service's token.", 401)
        if (method := self._methods.get(route)) is None:
            routes = ", ".join(f"{method} /{name}" for name, method in self._methods.items())
            return self._refusal(f"There is no such route. This service has {routes}.", 404)
        if request.method != method:
            response = self._refusal(f"/{route} takes {method}.", 405)
            response.headers["Allow"] = method
            return response
        match route:
            case "health":
                health = {"status": "ok" if self.running else "down", "replicas": self.running}
                return _response(answer(self.service.version, health, 200 if self.running else 503))
            case "metrics":
                text = prometheus.generate_latest(self._registry)
                return Response(text, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)
            case "openapi.json":
                return JSONResponse(describe(self.service))
        return await self._forward(route, request)

    def _has_token(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(token.strip().encode("latin-1"), self._token)
        return is_right and scheme.lower() == "bearer"

    async def _forward(self, route: str, request: Request) -> Response:
        """Pass a request to a replica. It counts as in flight before its body is read."""
        limits = ACTING if route in ("act", "choose") else PLANNING
        if self._in_flight[route] >= limits.in_flight * self._replicas:
            return self._refusal("The service is overloaded. Try again shortly.", 503)
        self._in_flight[route] += 1
        try:
            body = await _read_body(request)
            async with asyncio.timeout(limits.timeout_s):
                return _response(await self._ask(route, body))
        except TooLargeError as error:
            return self._refusal(error, 413)
        except ClientDisconnect:
            return self._refusal(f"body: did not arrive whole within {UPLOAD_TIMEOUT_S} s.", 408)
        except TimeoutError:
            return self._refusal(f"No replica answered within {limits.timeout_s} s.", 503)
        except ConnectionError as error:
            return self._refusal(f"No replica could answer ({error}). Try again shortly.", 503)
        finally:
            self._in_flight[route] -= 1

    def _refusal(self, error: object, status: int) -> Response:
        return _response(refusal(self.service.version, error, status))


async def _read_body(request: Request) -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= MOST_BYTES:
        try:
            async with asyncio.timeout(UPLOAD_TIMEOUT_S):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MOST_BYTES:
                        break
        except TimeoutError:
            raise ClientDisconnect from None
    if max(declared, len(body)) > MOST_BYTES:
        raise TooLargeError(f"body: is over the limit of {MOST_BYTES:,} bytes. Send less at once.")
    return bytes(body)


def _response(given: Answer) -> Response:
    return Response(given.body, given.status, _HEADERS.get(given.status), "application/json")
