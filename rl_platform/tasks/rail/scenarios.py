"""Open and save the scenarios that a user names."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from rail_env import Scenario, ScenarioError, load_scenario, save_scenario
from rail_env.generator import generate_scenario
from rl_platform.core.errors import as_user_error
from rl_platform.tasks.rail.overrides import apply_overrides


def open_scenario(name_or_path: str | Path, changes: Sequence[str] | None = None) -> Scenario:
    """Load a scenario for a command, with the importer's remarks on standard error."""
    with as_user_error(ScenarioError), warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        scenario = load_scenario(name_or_path)
    for remark in remarks:
        print(f"Note: {name_or_path}: {remark.message}", file=sys.stderr)
    return apply_overrides(scenario, changes or [])


def store_scenario(scenario: Scenario, target: Path) -> None:
    with as_user_error(ScenarioError):
        save_scenario(scenario, target)


def store_generated(kind: str, seed: int, target: Path) -> None:
    store_scenario(generate_scenario(kind, seed), target)
