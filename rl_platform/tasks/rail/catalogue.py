"""Find the scenarios and routers that a user names."""

import math
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from rail_env import Scenario, ScenarioError, load_scenario, save_scenario
from rail_env.generator import generate_scenario
from rl_platform.core.errors import UserError, as_user_error, suggest
from rl_platform.tasks.rail import routers
from rl_platform.tasks.rail.lookahead import Lookahead
from rl_platform.tasks.rail.routers import Router
from rl_platform.tasks.rail.tuned import tuned_router
from rl_platform.tasks.rail.what_if import changed

RULES: dict[str, Callable[[Scenario], Router]] = {
    "dedicated": lambda _: routers.Dedicated(),
    "random": lambda _: routers.Random(),
    "most-behind": lambda _: routers.Scoring(routers.most_behind),
    "earliest": lambda _: routers.Scoring(routers.earliest),
    "least-idle": lambda _: routers.Scoring(routers.least_idle),
    "lp-guided": lambda _: routers.Scoring(routers.lp_guided),
    "tuned": tuned_router,
}


def open_scenario(name_or_path: str | Path, changes: Sequence[str] | None = None) -> Scenario:
    """Load a scenario for a command, with the importer's remarks on standard error."""
    with as_user_error(ScenarioError), warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        scenario = load_scenario(name_or_path)
    for remark in remarks:
        print(f"Note: {name_or_path}: {remark.message}", file=sys.stderr)
    return changed(scenario, changes or [])


def store_scenario(scenario: Scenario, target: Path) -> None:
    with as_user_error(ScenarioError):
        save_scenario(scenario, target)


def store_generated(kind: str, seed: int, target: Path) -> None:
    store_scenario(generate_scenario(kind, seed), target)


def is_lookahead(name: str) -> bool:
    return name.partition(":")[0] == "lookahead"


def is_change(argument: str) -> bool:
    """As against a router's name: a run's folder may have '=' in it too."""
    return "=" in argument and not is_lookahead(argument) and not Path(argument[:255]).is_dir()


def open_router(name_or_run: str, scenario: Scenario, effort: float = 1.0) -> Router:
    if name_or_run in RULES:
        return RULES[name_or_run](scenario)
    if is_lookahead(name_or_run):
        base = name_or_run.partition(":")[2] or "tuned"
        if is_lookahead(base):
            raise UserError(f"{name_or_run}: the base of lookahead is a rule or a run. Name one.")
        if math.isnan(effort):
            raise UserError("--effort: should be a number, such as 10.")
        return Lookahead(open_router(base, scenario), effort)
    run = Path(name_or_run)
    if len(run.parts) <= 1 and not run.exists():
        remedy = suggest(name_or_run, [*RULES, "lookahead"])
        raise UserError(f"'{name_or_run}' is neither a rule nor a run's folder. {remedy}")
    from rl_platform.tasks.rail.adoption import router_from_run  # only a run needs torch

    return router_from_run(run, scenario)
