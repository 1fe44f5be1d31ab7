"""One version of what is served. It turns a request's bytes into an answer's, with no Ray."""

import logging
from collections.abc import Mapping
from typing import Any, Protocol

from pydantic import BaseModel

from rl_platform.config.overrides import validated
from rl_platform.core.errors import UserError
from rl_platform.policies.policy import Policy
from rl_platform.serving.acting import Acting
from rl_platform.serving.messages import Answer, answer, read_request, refusal

log = logging.getLogger(__name__)


class Planner(Protocol):
    """A task's own route. Its docstring and its request's are shown in the OpenAPI description."""

    @property
    def request(self) -> type[BaseModel]: ...

    def warm_up(self) -> None:
        """Compile and fit what a first request would wait for."""

    def __call__(self, request: Any) -> dict[str, Any]: ...


class Service:
    def __init__(
        self, version: str, policy: Policy | None, planners: Mapping[str, Planner] | None = None
    ) -> None:
        self.version, self.planners = version, planners or {}
        self.acting = None if policy is None else Acting(policy, version)

    def warm_up(self) -> None:
        for planner in self.planners.values():
            planner.warm_up()

    def act(self, bodies: list[bytes]) -> list[Answer]:
        assert self.acting
        try:
            return self.acting.answers(bodies)
        except Exception:  # as from a user's own network
            if len(bodies) == 1:
                return [self._failure("act")]
            return [each for body in bodies for each in self.act([body])]

    def plan(self, route: str, body: bytes) -> Answer:
        planner = self.planners[route]
        try:
            fields = read_request(body, planner.request.model_fields)
            return answer(self.version, planner(validated(planner.request, fields, "body")))
        except UserError as error:
            return refusal(self.version, error)
        except Exception:
            return self._failure(route)

    def _failure(self, route: str) -> Answer:
        log.exception("A request to /%s failed.", route)
        return refusal(self.version, "The service failed on this request. See its log.", 500)
