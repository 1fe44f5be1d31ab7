"""Check a run's folder before a resume, so that damage to it costs as little as it can."""

import shlex
import shutil
from collections.abc import Callable

from rl_platform.core.errors import UserError
from rl_platform.core.files import writing
from rl_platform.runs.checkpoints import checkpoint_paths
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.files import DamagedFileError, load_tree
from rl_platform.runs.rows import read_rows
from rl_platform.runs.storage.locations import joined

REPLACEMENT = "The checkpoint's policy takes its place."


def prepare_to_resume(run: RunDirectory, announce: Callable[[str], None]) -> None:
    """Check a run's folder. Raises UserError, changing nothing, if resuming would lose data."""
    run.require_whole()
    if not checkpoint_paths(run.checkpoints):
        _require_no_history(run)
    elif not run.best_policy.exists():
        announce(f"Note: {run.best_policy.name} is missing. {REPLACEMENT}")
    try:
        if run.best_policy.exists():
            load_tree(run.best_policy, "policy")
    except DamagedFileError:
        aside = run.best_policy.with_suffix(".damaged")
        with writing(aside):
            shutil.move(run.best_policy, aside)
        announce(f"Note: {run.best_policy.name} is damaged, and is now {aside.name}. {REPLACEMENT}")


def _require_no_history(run: RunDirectory) -> None:
    if run.settings().algorithm.name == "rllib" and not run.start_policy.exists():
        return  # earlier releases saved no checkpoint for it, so a sweep starts the trial again
    if run.record().get("steps") or read_rows(run.path):
        settings, policy = joined(run.location, "settings.yaml"), f"init_from={run.location}"
        raise UserError(
            f"{run.location}: its checkpoints are gone, so it can't be resumed. Nothing was "
            "changed. Restore the folder 'checkpoints', or train a new run from its policy: "
            f"rlp train {shlex.join([settings, policy])}"
        )
