"""`POST /choose`: which of a simulator's candidates the policy takes."""

from typing import Any

from pydantic import BaseModel

from rl_platform.policies.policy import Policy


class ChoiceRequest(BaseModel):
    """What the simulator passes to `choose`."""

    candidates: list[dict[str, Any]]
    context: dict[str, Any] | None = None
    now: Any = None
    total: Any = None


class Choosing:
    """The index of the best candidate."""

    request = ChoiceRequest

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def warm_up(self) -> None:
        pass

    def __call__(self, request: ChoiceRequest) -> dict[str, Any]:
        return {"index": self.policy.choose(request.candidates, request.context)}
