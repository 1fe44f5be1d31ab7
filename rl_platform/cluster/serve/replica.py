"""One process that answers requests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import ray
from ray import serve

from rl_platform.cluster.serve.internals import bind_replica_to_its_node

LARGEST_BATCH = 64


class Service(Protocol):
    """All that a replica knows of its work. Answers are made from the request alone."""

    @property
    def version(self) -> str: ...

    def warm_up(self) -> None: ...

    def act(self, bodies: list[bytes]) -> list[Any]:
        """Quick, and quicker for several at once."""

    def plan(self, route: str, body: bytes) -> Any:
        """May take seconds."""


class Replica:
    """Each call names the version that must answer it, so replicas can't drift apart."""

    def __init__(self, service: Service) -> None:
        bind_replica_to_its_node()
        service.warm_up()
        self._services = {service.version: service}
        self._planning = ThreadPoolExecutor(1)  # so that actions don't wait behind a plan

    async def __call__(
        self, version: str, route: str, body: bytes, stored: list[ray.ObjectRef] | None = None
    ) -> Any:
        """None if that version isn't here: call again with it in `stored`."""
        if (service := self._services.get(version)) is None:
            if stored is None:
                return None
            service = await stored[0]
            # The one before is kept for the requests that are already on their way.
            self._services = dict([*self._services.items()][-1:]) | {version: service}
        if route == "act":
            return await self._act(service, body)  # type: ignore[misc, call-arg]
        return await asyncio.wrap_future(self._planning.submit(service.plan, route, body))

    # A batch is whatever came in during the one before, so a lone request never waits.
    @serve.batch(max_batch_size=LARGEST_BATCH, batch_wait_timeout_s=0)  # type: ignore[arg-type]
    async def _act(self, services: list[Service], bodies: list[bytes]) -> list[Any]:  # type: ignore[misc]
        answers: dict[int, Any] = {}
        for service in set(services):
            places = [place for place, each in enumerate(services) if each is service]
            answers |= dict(zip(places, service.act([bodies[n] for n in places]), strict=True))
        return [answers[place] for place in range(len(bodies))]
