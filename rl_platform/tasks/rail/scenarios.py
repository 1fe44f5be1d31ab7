"""Open the scenario that a user names."""

import sys
import warnings
from pathlib import Path

from rail_env import Scenario, ScenarioError, load_scenario
from rl_platform.core.errors import as_user_error


def open_scenario(name_or_path: str | Path) -> Scenario:
    """Load a scenario for a command, with the importer's remarks on standard error."""
    with as_user_error(ScenarioError), warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        scenario = load_scenario(name_or_path)
    for remark in remarks:
        print(f"Note: {name_or_path}: {remark.message}", file=sys.stderr)
    return scenario
