"""Deploy a service's replicas, call them, and take them down."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from rl_platform.cluster.serve.replica import LARGEST_BATCH, Replica, Service
from rl_platform.core.errors import RunError, UserError

REPLICAS_PER_CPU = 2
_QUIET = {"log_level": "ERROR", "enable_access_log": False}


class Replicas:
    def __init__(self, name: str, handle: DeploymentHandle, service: Service) -> None:
        self._name, self._handle = name, handle
        self.switch_to(service)

    def switch_to(self, service: Service) -> None:
        """It answers every request from now on."""
        self._current = service.version, ray.put(service)

    async def ask(self, route: str, body: bytes) -> Any:
        """Raises ConnectionError if no replica could answer."""
        try:
            with suppress(RayActorError):  # a request changes nothing, so it may be sent again
                return await self._ask_once(route, body)
            return await self._ask_once(route, body)
        except (RayError, RayServeException) as error:
            raise ConnectionError(type(error).__name__) from error

    def running(self) -> int:
        with suppress(RayError, RayServeException, KeyError):
            (deployment,) = serve.status().applications[self._name].deployments.values()
            return deployment.replica_states["RUNNING"]  # type: ignore[index]
        return 0

    async def _ask_once(self, route: str, body: bytes) -> Any:
        version, stored = self._current
        answer = await self._call(version, route, body)
        return await self._call(version, route, body, [stored]) if answer is None else answer

    async def _call(self, *arguments: Any) -> Any:
        response: Any = self._handle.remote(*arguments)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()  # or it would stay in Serve's queue
            raise


@contextmanager
def deployed(name: str, service: Service, count: int) -> Iterator[Replicas]:
    """An application of that name, as one left by a killed process, is replaced."""
    if count > REPLICAS_PER_CPU * (cpus := ray.cluster_resources().get("CPU", 0)):
        raise UserError(
            f"--replicas: {count} are too many for a cluster of {cpus:g} CPUs. "
            f"Ask for at most {REPLICAS_PER_CPU * cpus:g}."
        )
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    deployment = serve.deployment(
        Replica,
        name="policy",
        num_replicas=count,
        ray_actor_options={"num_cpus": 0},  # the run that it follows may hold them all
        max_ongoing_requests=LARGEST_BATCH,
        max_constructor_retry_count=3,
        health_check_period_s=1,
        graceful_shutdown_wait_loop_s=0.05,
        graceful_shutdown_timeout_s=1,  # by then every caller has had its answer
        logging_config=_QUIET,
    )
    serve.start(proxy_location="Disabled", logging_config=_QUIET)
    try:
        try:
            handle = serve.run(deployment.bind(service), name=name, route_prefix=None)
        except RuntimeError as error:
            raise RunError(f"The replicas could not start. {error}") from error
        yield Replicas(name, handle, service)
    finally:
        with suppress(RayError, RayServeException):  # the cluster may have gone first
            serve.delete(name)
            if not serve.status().applications and not serve.status().proxies:
                serve.shutdown()  # with proxies, it is someone else's
