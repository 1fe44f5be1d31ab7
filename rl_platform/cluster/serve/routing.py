"""Send each request to one of a service's replicas."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from rl_platform.cluster.serve.replica import Replica, Service
from rl_platform.core.errors import RunError

HEALTH_CHECK_S = 2.0


class Replicas(ABC):
    def switch_to(self, service: Service) -> None:
        """Have this service answer every request from now on."""
        self._current = service.version, ray.put(service)

    async def ask(self, route: str, body: bytes) -> Any:
        """Send a request to a replica. Raises ConnectionError if none could answer."""
        try:
            with suppress(RayActorError):  # a request changes nothing, so it may be sent again
                return await self._ask_once(route, body)
            return await self._ask_once(route, body)
        except (RayError, RayServeException) as error:
            raise ConnectionError(type(error).__name__) from error

    @abstractmethod
    def running(self) -> int:
        """The number of replicas that are up."""

    async def _ask_once(self, route: str, body: bytes) -> Any:
        version, stored = self._current
        answer = await self._call(version, route, body)
        return await self._call(version, route, body, [stored]) if answer is None else answer

    @abstractmethod
    async def _call(self, *arguments: Any) -> Any: ...


class ServeReplicas(Replicas):
    """An application on Ray Serve."""

    def __init__(self, name: str, handle: DeploymentHandle, service: Service) -> None:
        self._name, self._handle = name, handle
        self.switch_to(service)

    def running(self) -> int:
        with suppress(RayError, RayServeException, KeyError):
            (deployment,) = serve.status().applications[self._name].deployments.values()
            return deployment.replica_states["RUNNING"]  # type: ignore[index]
        return 0

    async def _call(self, *arguments: Any) -> Any:
        response: Any = self._handle.remote(*arguments)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()  # or it would stay in Serve's queue
            raise


class ActorReplicas(Replicas):
    """Plain actors, which Ray restarts. A request goes to the one that is up and least busy."""

    def __init__(self, service: Service, count: int) -> None:
        self.switch_to(service)
        self._first = self._current[1]  # held, as a replica that restarts is built from it
        options: Any = {"num_cpus": 0, "max_restarts": -1, "scheduling_strategy": "SPREAD"}
        options["enable_task_events"] = False  # or the head keeps a record of every call
        actor_class: Any = ray.remote(**options)(Replica)
        self._actors = [actor_class.remote(self._first) for _ in range(count)]
        self._in_flight: Counter[Any] = Counter()
        self._down: set[Any] = set()
        try:
            ray.get([actor.__ray_ready__.remote() for actor in self._actors])
        except RayError as error:
            raise RunError(f"The replicas could not start. {error}") from error

    def running(self) -> int:
        for actor in self._actors:
            try:
                ray.get(actor.__ray_ready__.remote(), timeout=HEALTH_CHECK_S)
                self._down.discard(actor)
            except RayError:
                self._down.add(actor)
        return len(self._actors) - len(self._down)

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    async def _call(self, *arguments: Any) -> Any:
        actor = min(self._actors, key=lambda each: (each in self._down, self._in_flight[each]))
        self._in_flight[actor] += 1
        try:
            return await actor.__call__.remote(*arguments)
        except RayActorError:
            self._down.add(actor)
            raise
        finally:
            self._in_flight[actor] -= 1
