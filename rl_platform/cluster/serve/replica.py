"""One process that answers requests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import ray

from rl_platform.cluster.serve.internals import bind_replica_to_its_node

LARGEST_BATCH = 64


class Service(Protocol):
    """What a replica calls to answer requests. It keeps no state between them."""

    @property
    def version(self) -> str: ...

    def warm_up(self) -> None: ...

    def act(self, bodies: list[bytes]) -> list[Any]:
        """Answer a batch of requests for actions, which takes milliseconds."""

    def plan(self, route: str, body: bytes) -> Any:
        """Answer one request for a plan, which may take seconds."""


class Replica:
    """Answers requests. Each names the service version to use, so replicas can't drift apart."""

    def __init__(self, service: Service) -> None:
        bind_replica_to_its_node()
        service.warm_up()
        self._services = {service.version: service}
        self._planning = ThreadPoolExecutor(1)  # so that actions don't wait behind a plan
        self._batches: dict[Service, list[tuple[bytes, asyncio.Future]]] = {}

    async def __call__(
        self, version: str, route: str, body: bytes, stored: list[ray.ObjectRef] | None = None
    ) -> Any:
        """Answer a request. None means this version is missing: call again with it in `stored`."""
        if (service := self._services.get(version)) is None:
            if stored is None:
                return None
            service = await stored[0]
            # The one before is kept for the requests that are already on their way.
            self._services = dict([*self._services.items()][-1:]) | {version: service}
        if route == "act":
            return await self._act(service, body)
        return await asyncio.wrap_future(self._planning.submit(service.plan, route, body))

    def _act(self, service: Service, body: bytes) -> asyncio.Future:
        """Batch the requests that arrive while the last batch runs, so a lone one never waits."""
        loop = asyncio.get_running_loop()
        if service not in self._batches:
            loop.call_soon(self._answer_batch, service)
        self._batches.setdefault(service, []).append((body, answer := loop.create_future()))
        return answer

    def _answer_batch(self, service: Service) -> None:
        bodies, futures = zip(*self._batches.pop(service), strict=True)
        for future, answer in zip(futures, service.act(list(bodies)), strict=True):
            if not future.cancelled():
                future.set_result(answer)
