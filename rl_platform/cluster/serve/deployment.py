"""Start a service's replicas, and take them down."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from rl_platform.cluster.serve.replica import LARGEST_BATCH, Replica, Service
from rl_platform.cluster.serve.routing import ActorReplicas, Replicas, ServeReplicas
from rl_platform.core.errors import RunError, UserError

REPLICAS_PER_CPU = 2
_QUIET = {"log_level": "ERROR", "enable_access_log": False}


@contextmanager
def deployed(name: str, service: Service, count: int, is_own_cluster: bool) -> Iterator[Replicas]:
    """Deploy the replicas: on Ray Serve, or as plain actors on a shared cluster without Serve.

    Starting Serve fixes its HTTP proxy for the whole cluster, so we start it only on our own.
    """
    if count > REPLICAS_PER_CPU * (cpus := ray.cluster_resources().get("CPU", 0)):
        raise UserError(
            f"--replicas: {count} are too many for a cluster of {cpus:g} CPUs. "
            f"Ask for at most {REPLICAS_PER_CPU * cpus:g}."
        )
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    if is_own_cluster:
        serve.start(proxy_location="Disabled", logging_config=_QUIET)
    elif not ((status := serve.status()).applications or status.proxies):
        with closing(ActorReplicas(service, count)) as actors:
            yield actors
        return
    with _application(name, service, count) as replicas:
        yield replicas


@contextmanager
def _application(name: str, service: Service, count: int) -> Iterator[Replicas]:
    """Run a Serve application, replacing any of that name, such as a killed process left."""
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
    try:
        try:
            handle = serve.run(deployment.bind(service), name=name, route_prefix=None)
        except RuntimeError as error:
            raise RunError(f"The replicas could not start. {error}") from error
        yield ServeReplicas(name, handle, service)
    finally:
        with suppress(RayError, RayServeException):  # the cluster may have gone first
            serve.delete(name)
