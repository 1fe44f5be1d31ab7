"""A scenario with its router and its running start, which stay the same when it is changed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rail_env import Scenario
from rl_platform.tasks.rail.overrides import apply_overrides
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.lookahead import Lookahead
from rl_platform.tasks.rail.routers.registry import open_router
from rl_platform.tasks.rail.scenarios import open_scenario


@dataclass(frozen=True)
class Case:
    """A what-if is a difference, and a second fit's luck is larger than most differences."""

    written: Scenario  # as the user gave it, with any overrides
    original: Scenario  # without them
    router_name: str
    effort: float = 1.0
    refit: bool = False

    def with_overrides(self, overrides: Sequence[str]) -> "Case":
        return self.with_scenario(apply_overrides(self.written, overrides))

    def with_scenario(self, scenario: Scenario) -> "Case":
        return replace(self, written=scenario)

    @cached_property
    def scenario(self) -> Scenario:
        """What is played. Closures that are over would still sway the routers' features."""
        given = self.written.as_variant_of(self.original)
        to_come = [
            each
            for each in given.maintenance
            if each.every_h or given.hour_of(each.start_h) + each.hours > given.now_h
        ]
        return given.model_copy(update={"maintenance": tuple(to_come)}) if given.state else given

    @property
    def fit_on(self) -> Scenario:
        """Without what a planner edits from day to day, so that one fit serves the month."""
        scenario = self.written if self.refit else self.original
        if scenario.state is None:
            return scenario
        repeating = tuple(each for each in scenario.maintenance if each.every_h)
        return scenario.model_copy(update={"maintenance": repeating})

    @cached_property
    def router(self) -> Router:
        return open_router(self.router_name, self.scenario, self.effort, self.fit_on)

    @property
    def quick_router(self) -> Router:
        """The router for side questions, each of which would take `lookahead` minutes."""
        return self.router.base if isinstance(self.router, Lookahead) else self.router

    @property
    def notes(self) -> list[str]:
        is_tuned = self.router_name in ("tuned", "lookahead", "lookahead:tuned")
        if is_tuned and not self.refit and self.original != self.written:
            return ["'tuned' is fitted to the scenario without the changes. --refit fits it again."]
        return []


def open_case(
    source: str | os.PathLike[str] | Scenario,
    router_name: str,
    overrides: Sequence[str] | None = None,
    effort: float = 1.0,
    refit: bool = False,
) -> Case:
    original = source if isinstance(source, Scenario) else open_scenario(os.fspath(source))
    case = Case(original, original, router_name, effort, refit)
    return case.with_overrides(overrides or [])
