"""Open and save the scenarios that a user names."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from rail_env import Scenario, ScenarioError, load_scenario, save_scenario
from rail_env.files import SHIPPED
from rail_env.generator import generate_scenario
from rl_platform.core.errors import as_user_error
from rl_platform.tasks.rail.overrides import apply_overrides
from rlp_common.tables import plain_name


def open_scenario(name_or_path: str | Path, changes: Sequence[str] | None = None) -> Scenario:
    """Load a scenario for a command, with the importer's remarks on standard error."""
    with as_user_error(ScenarioError), warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        scenario = load_scenario(name_or_path)
    for remark in remarks:
        print(f"Note: {name_or_path}: {remark.message}", file=sys.stderr)
    return apply_overrides(scenario, changes or [])


def is_override(argument: str) -> bool:
    """As against a router's or a scenario's name: a path may have '=' in it too."""
    return (
        "=" in argument
        and not argument.startswith("lookahead:")
        and not Path(argument[:255]).exists()
    )


def is_scenario(argument: str) -> bool:
    """As against a router's name. A run's folder may be named like a shipped scenario."""
    path = Path(argument[:255])
    if path.is_dir():
        return any(plain_name(each.name) == "flows_csv" for each in path.iterdir())
    return argument in SHIPPED or path.suffix.lower() in (
        ".yaml",
        ".yml",
        ".json",
        ".xlsx",
        ".dill",
    )


def store_scenario(scenario: Scenario, target: Path) -> None:
    with as_user_error(ScenarioError):
        save_scenario(scenario, target)


def store_generated(kind: str, seed: int, target: Path) -> None:
    store_scenario(generate_scenario(kind, seed), target)
