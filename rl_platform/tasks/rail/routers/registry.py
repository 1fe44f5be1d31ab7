"""Find the router that a user names."""

import math
from collections.abc import Callable
from pathlib import Path

from rail_env import Scenario
from rl_platform.core.errors import UserError, suggest
from rl_platform.tasks.rail.cache import cached
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.results import Results
from rl_platform.tasks.rail.routers import rules
from rl_platform.tasks.rail.routers.base import Router, Scoring, note
from rl_platform.tasks.rail.routers.general import general_router
from rl_platform.tasks.rail.routers.lookahead import Lookahead
from rl_platform.tasks.rail.routers.tuned import can_be_tuned, tuned_router

RULES: dict[str, Callable[[Scenario], Router]] = {
    "dedicated": lambda _: rules.Dedicated(),
    "random": lambda _: rules.Random(),
    "most-behind": lambda _: Scoring(rules.most_behind),
    "earliest": lambda _: Scoring(rules.earliest),
    "least-idle": lambda _: Scoring(rules.least_idle),
    "lp-guided": lambda _: Scoring(rules.lp_guided),
    "tuned": tuned_router,
    "general": lambda _: general_router(),
}


def rule_results(
    name: str,
    scenario: Scenario,
    episodes: int,
    seed: int,
    calm: bool = False,
    fit_on: Scenario | None = None,
) -> Results:
    """The monthly results of one of `RULES`, which are played once and then kept on disk."""

    def play() -> Results:
        return monthly_results(scenario, RULES[name](fit_on or scenario), episodes, seed, calm)

    contents = scenario.content(), (fit_on or scenario).content()
    return cached(play, name, *contents, episodes, seed, calm)


def is_lookahead(name: str) -> bool:
    return name.partition(":")[0] == "lookahead"


def base_name(name: str) -> str:
    """The router that a `lookahead` plays its rollouts with. Any other name is unchanged."""
    return (name.partition(":")[2] or "tuned") if is_lookahead(name) else name


def usable_router(name: str, fit_on: Scenario) -> str:
    """The name, with `general` in place of `tuned` where that can't be fitted."""
    if name not in ("tuned", "lookahead", "lookahead:tuned") or can_be_tuned(fit_on):
        return name
    note(f"'{fit_on.name}' is too large to fit 'tuned' on, so 'general' takes its place.")
    return "general" if name == "tuned" else "lookahead:general"


def open_router(
    name_or_run: str, scenario: Scenario, effort: float = 1.0, fit_on: Scenario | None = None
) -> Router:
    """A router for `scenario`. One that needs fitting is fitted on `fit_on`, if that is given."""
    if name_or_run in RULES:
        return RULES[name_or_run](fit_on or scenario)
    if is_lookahead(name_or_run):
        base = base_name(name_or_run)
        if is_lookahead(base):
            raise UserError(f"{name_or_run}: the base of lookahead is a rule or a run. Name one.")
        if math.isnan(effort):
            raise UserError("--effort: should be a number, such as 10.")
        return Lookahead(open_router(base, scenario, fit_on=fit_on), effort)
    run = Path(name_or_run)
    if len(run.parts) <= 1 and not run.exists():
        remedy = suggest(name_or_run, [*RULES, "lookahead"])
        raise UserError(f"'{name_or_run}' is neither a rule nor a run's folder. {remedy}")
    from rl_platform.tasks.rail.routers.trained import router_from_run  # only a run needs torch

    return router_from_run(run, scenario)
