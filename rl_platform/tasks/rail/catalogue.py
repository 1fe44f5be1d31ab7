"""Find the scenarios and routers that a user names."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from rail_env import Scenario, ScenarioError, load_scenario, save_scenario
from rl_platform.errors import UserError, as_user_error, suggest
from rl_platform.tasks.rail import routers
from rl_platform.tasks.rail.routers import Router
from rl_platform.tasks.rail.tuned import tuned_router

RULES: dict[str, Callable[[Scenario], Router]] = {
    "dedicated": lambda _: routers.Dedicated(),
    "random": lambda _: routers.Random(),
    "most-behind": lambda _: routers.Scoring(routers.most_behind),
    "earliest": lambda _: routers.Scoring(routers.earliest),
    "least-idle": lambda _: routers.Scoring(routers.least_idle),
    "lp-guided": lambda _: routers.Scoring(routers.lp_guided),
    "tuned": tuned_router,
}


def open_scenario(name_or_path: str | Path) -> Scenario:
    """Load a scenario for a command, with the importer's remarks on standard error."""
    with as_user_error(ScenarioError), warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        scenario = load_scenario(name_or_path)
    for remark in remarks:
        print(f"Note: {name_or_path}: {remark.message}", file=sys.stderr)
    return scenario


def convert_scenario(source: str, target: Path) -> None:
    if Path(source).is_file() and target.exists() and target.samefile(source):
        raise UserError(f"{target}: is the file being read. Give OUT another name.")
    with as_user_error(ScenarioError):
        save_scenario(open_scenario(source), target)


def open_router(name_or_run: str, scenario: Scenario) -> Router:
    if name_or_run in RULES:
        return RULES[name_or_run](scenario)
    run = Path(name_or_run)
    if len(run.parts) <= 1 and not run.is_dir():
        raise UserError(
            f"'{name_or_run}' is neither a rule nor a run's folder. {suggest(name_or_run, RULES)}"
        )
    from rl_platform.tasks.rail.adoption import router_from_run  # only a run needs torch

    return router_from_run(run, scenario)
