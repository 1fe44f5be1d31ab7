"""The `/dispatch` route of a service. Nothing in a request is ever treated as a file's name."""

import dataclasses
import math
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

from pydantic import ConfigDict, Field, SkipValidation

from rail_env import Scenario, ScenarioError
from rail_env.network import build_network
from rail_env.schema import StateTable
from rail_env.validation import validate_scenario
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.dispatch import make_dispatch
from rl_platform.apps.rail.planning.orders import dispatch_data
from rl_platform.config.section import Section
from rl_platform.core import seeds
from rl_platform.core.errors import TooLargeError, as_user_error
from rl_platform.policies.policy import Policy
from rl_platform.tasks.rail.episodes import work_per_trip
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.lookahead import Lookahead
from rl_platform.tasks.rail.routers.registry import RULES, base_name, is_lookahead
from rl_platform.tasks.rail.routers.trained import moved_to, router_from_policy

_ANY_DAY = datetime(2026, 1, 1)
_MOST_TRIPS, _MOST_WORK = 50_000, 600_000_000  # see `affordable_months` for the unit of work
_ROUTED_MONTHS = 10  # that any dispatch plays with its router
_REPLAY_COST = 0.25  # of a month that only replays the plan, against one with the router


class DispatchRequest(Section):
    model_config = ConfigDict(strict=True)

    state: SkipValidation[StateTable | None] = None  # the scenario's own checks explain it better
    """The railway now, as in a scenario's file. Without it, the served scenario's own."""
    changes: list[Annotated[str, Field(max_length=10_000)]] = Field(default=[], max_length=200)
    """Changes to the scenario, such as flows.3.demand_t=+20%."""
    previous: dict[str, Any] | None = None
    """An earlier answer, whose orders are kept where they can be."""
    threshold_t: float | None = Field(default=None, ge=0)
    """What a change to one of those orders must gain."""
    episodes: int = Field(default=100, ge=1, le=2000)
    """Disturbed months behind P10 and P90."""
    seed: int = Field(default=0, ge=0, le=seeds.EVALUATION[-1])


class Dispatcher:
    """Each train's next order, as `rlp rail dispatch --json` gives it."""

    request = DispatchRequest

    def __init__(self, scenario: Scenario, router_name: str, policy: Policy | None) -> None:
        self.scenario, self.router_name, self.policy = scenario, router_name, policy

    def warm_up(self) -> None:
        """Dispatch with and without a state, since `tuned` may have a separate fit for each."""
        self(DispatchRequest(episodes=1))
        if self.scenario.state is None:
            now: Any = {"now": self.scenario.hour_zero or _ANY_DAY}
            self(DispatchRequest(state=now, episodes=1))

    def __call__(self, request: DispatchRequest) -> dict[str, Any]:
        scenario = self.scenario
        if request.state is not None:
            with as_user_error(ScenarioError):
                tables = scenario.without_state().as_data()
                scenario = validate_scenario(tables | {"state": request.state})
        case: Case = _ServedCase(scenario, scenario, self.router_name, policy=self.policy)
        case = case.with_overrides(request.changes)
        self._check_size(case.written, request.episodes)
        case.check_state("body", gives_orders=True)
        dispatch = make_dispatch(
            case, request.episodes, request.seed, request.previous, request.threshold_t
        )
        return dispatch_data(dispatch)

    def _check_size(self, scenario: Scenario, episodes: int) -> None:
        """Refuse a request much larger than a usual one, since it can't be cancelled."""
        trips, work = _size(scenario, episodes)
        usual_trips, usual_work = _size(self.scenario, DispatchRequest().episodes)
        if trips > max(_MOST_TRIPS, 2 * usual_trips) or work > max(_MOST_WORK, 2 * usual_work):
            raise TooLargeError(
                f"body: up to {trips:,} trips in each of {episodes:,} episodes is too much for one "
                "request. Ask for fewer episodes, days or trains, or run 'rlp rail dispatch'."
            )


def _size(scenario: Scenario, episodes: int) -> tuple[int, float]:
    """The most trips that a month can have, and the most work that dispatching it can take."""
    quickest_h = build_network(scenario).trip_h.min()
    trips = len(scenario.trains) * math.ceil(scenario.horizon_h / quickest_h)
    return trips, trips * work_per_trip(scenario) * (_ROUTED_MONTHS + episodes * _REPLAY_COST)


@dataclasses.dataclass(frozen=True)
class _ServedCase(Case):
    """A case whose policy is already loaded, since a replica may not see the run's folder."""

    policy: Policy | None = None

    @cached_property
    def router(self) -> Router:
        if self.policy is None:
            return super().router
        router = router_from_policy(moved_to(self.scenario, self.policy))
        return Lookahead(router) if is_lookahead(self.router_name) else router


def run_behind(router_name: str) -> str | None:
    """The run that a router's name refers to, or None for a rule."""
    base = base_name(router_name)
    return None if base in RULES else base
