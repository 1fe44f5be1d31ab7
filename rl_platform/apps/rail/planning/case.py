"""A scenario together with its router."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rail_env import Scenario, ScenarioError
from rail_env.state_gaps import missing_stocks, require_complete_state, with_extreme_stocks
from rl_platform.apps.rail.overrides import apply_overrides
from rl_platform.core.errors import UserError
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.lookahead import Lookahead
from rl_platform.tasks.rail.routers.registry import base_name, open_router, usable_router
from rl_platform.tasks.rail.scenarios import open_scenario

_PROBE_MONTHS = 12


@dataclass(frozen=True)
class Case:
    """A scenario and its router. To compare fairly, variants reuse its fit and warm-up."""

    written: Scenario  # as the user gave it, with any overrides
    original: Scenario  # without them
    requested_router: str
    effort: float = 1.0
    refit: bool = False
    overrides: tuple[str, ...] = ()

    def with_overrides(self, overrides: Sequence[str]) -> "Case":
        written = apply_overrides(self.written, overrides)
        return replace(self, written=written, overrides=(*self.overrides, *overrides))

    def with_scenario(self, scenario: Scenario) -> "Case":
        return replace(self, written=scenario)

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario to simulate, without past closures, which would affect the features."""
        given = self.written.as_variant_of(self.original)
        to_come = [
            each
            for each in given.maintenance
            if each.every_h or given.hour_of(each.start_h) + each.hours > given.now_h
        ]
        return given.model_copy(update={"maintenance": tuple(to_come)}) if given.state else given

    @property
    def fit_on(self) -> Scenario:
        """The scenario to fit `tuned` on. Daily edits are left out, so one fit serves a month."""
        scenario = self.written if self.refit else self.original
        if scenario.state is None:
            return scenario
        repeating = tuple(each for each in scenario.maintenance if each.every_h)
        return scenario.model_copy(update={"maintenance": repeating})

    @cached_property
    def router_name(self) -> str:
        return usable_router(self.requested_router, self.fit_on)

    @cached_property
    def router(self) -> Router:
        return open_router(self.router_name, self.scenario, self.effort, self.fit_on)

    @property
    def dispatching_router(self) -> Router:
        """The router for today's plan. `lookahead` spends all its effort on the next orders."""
        router = self.router
        if isinstance(router, Lookahead):
            return Lookahead(router.base, router.effort, next_orders_only=True)
        return router

    @property
    def base_router_name(self) -> str:
        return base_name(self.router_name)

    @property
    def base_router(self) -> Router:
        """The router without `lookahead`, which is too slow for playing many months."""
        return self.router.base if isinstance(self.router, Lookahead) else self.router

    @property
    def notes(self) -> list[str]:
        if self.base_router_name == "tuned" and not self.refit and self.original != self.written:
            return ["'tuned' is fitted to the scenario without the changes. --refit fits it again."]
        return []

    def check_state(self, label: str, gives_orders: bool) -> None:
        """Refuse a state that lacks what the answer depends on.

        Orders depend on every stock. A month's totals don't depend on one that never binds.
        """
        try:
            require_complete_state(self.written, self.original, check_stocks=gives_orders)
            if missing_stocks(self.written) and self._depends_on_missing_stocks():
                require_complete_state(self.written, self.original)
        except ScenarioError as error:
            raise UserError(f"{label}: {error}") from error

    def _depends_on_missing_stocks(self) -> bool:
        worst, best = (
            monthly_results(each, self.base_router, _PROBE_MONTHS, 0)["value_t"]
            for each in with_extreme_stocks(self.scenario)
        )
        return bool((worst != best).any())


def open_case(
    source: str | os.PathLike[str] | Scenario,
    router_name: str,
    overrides: Sequence[str] | None = None,
    effort: float = 1.0,
    refit: bool = False,
    gives_orders: bool = False,
) -> Case:
    original = source if isinstance(source, Scenario) else open_scenario(os.fspath(source))
    case = Case(original, original, router_name, effort, refit).with_overrides(overrides or [])
    label = source.name if isinstance(source, Scenario) else os.fspath(source)
    case.check_state(label, gives_orders)
    return case
