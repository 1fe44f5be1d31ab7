"""The scenario files that a command names: tell them from other arguments, and save them."""

from pathlib import Path

from rail_env import Scenario, ScenarioError, save_scenario
from rail_env.files import SHIPPED, files_in
from rail_env.formats.tables import COLUMNS
from rail_env.generator import generate_scenario
from rl_platform.core.errors import UserError, as_user_error
from rl_platform.core.files import refuse_overwrite
from rlp_common.tables import plain_name


def is_override(argument: str) -> bool:
    """Whether an argument is a KEY=VALUE change, and not a path that contains '='."""
    return (
        "=" in argument
        and not argument.startswith("lookahead:")
        and not Path(argument[:255]).exists()
    )


def is_scenario(argument: str) -> bool:
    """Whether an argument names a scenario. A run's folder may have a shipped one's name."""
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


def check_target(target: Path, force: bool, source: str | None = None) -> None:
    """Refuse to save a scenario over a file that exists, before any work is done."""
    if (
        source
        and not force
        and Path(source).exists()
        and target.exists()
        and target.samefile(source)
    ):
        raise UserError(f"{target}: is the file being read. Give OUT another name, or --force.")
    if not target.is_dir():
        refuse_overwrite(target, force)
        return
    copied = (
        {path.name for path in files_in(Path(source))} if source and Path(source).is_dir() else ()
    )
    for path in files_in(target):
        if path.name in copied or plain_name(path.name) in (f"{table}_csv" for table in COLUMNS):
            refuse_overwrite(path, force)


def store_scenario(scenario: Scenario, target: Path, like: str | None = None) -> None:
    with as_user_error(ScenarioError):
        save_scenario(scenario, target, like)


def store_generated(kind: str, seed: int, target: Path) -> None:
    store_scenario(generate_scenario(kind, seed), target)
