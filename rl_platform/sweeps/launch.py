"""Starting and resuming sweeps."""

import shlex
from collections.abc import Callable
from pathlib import Path

from rl_platform.cluster.connection import connected
from rl_platform.cluster.reservations import share_among_trials
from rl_platform.cluster.tune.tuner import run_trials
from rl_platform.core.errors import RunError, UserError
from rl_platform.core.files import save_text
from rl_platform.reports.ranking import ranking_table
from rl_platform.runs.directory import SweepDirectory, as_yaml, trial_name
from rl_platform.runs.storage.locations import joined
from rl_platform.runs.sweep_record import SweepRecord
from rl_platform.sweeps.checks import InputDigests, require_runnable
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.trial_queue import TrialQueue
from rl_platform.training.hosting import workload
from rl_platform.training.interruption import deferred_signals

Say = Callable[[str], None]


def start(definition: Definition, out: str | None, say: Say) -> None:
    """Start a sweep, or resume it if `out` holds this very sweep."""
    record = SweepRecord(sweep=definition.sweep, base=definition.base)
    if out and SweepDirectory.find(out):
        begun = SweepRecord.read(SweepDirectory.open(out))
        if (begun.sweep, begun.base) != (record.sweep, record.base):
            raise UserError(
                f"--out: {out} holds a sweep with other settings. Name a new folder, "
                "or continue that sweep with 'rlp resume'."
            )
        resume(out, say)
        return
    require_runnable(definition, digests := InputDigests())
    folder = SweepDirectory.create(out, Path(definition.source).stem)
    with folder.claimed():
        folder.begin_record(**record.model_dump(mode="json"))
        try:
            _run(folder, definition, record, digests, say)
        except UserError:
            if not record.points:
                folder.empty()
            raise


def resume(location: str, say: Say) -> None:
    folder = SweepDirectory.open(location)
    with folder.claimed():
        record = SweepRecord.read(folder)
        definition = Definition(record.sweep, record.base, location)
        require_runnable(definition, digests := InputDigests(folder))
        _run(folder, definition, record, digests, say)


def _run(
    folder: SweepDirectory,
    definition: Definition,
    record: SweepRecord,
    digests: InputDigests,
    say: Say,
) -> None:
    def announce(line: str) -> None:
        folder.log_event(line)
        say(line)

    sweep, kinds = definition.sweep, list(map(definition.settings, definition.corners()))
    announce(f"Sweeping {sweep.size * sweep.seeds} trials, in {folder.location}")
    with folder.running():
        with connected(kinds[0].resources.dashboard, announce) as embedded:
            at_once, cpus = share_among_trials(
                list(map(workload, kinds)), sweep.at_once, embedded, announce
            )
            trials = TrialQueue(definition, record, digests, folder, cpus, announce)
            with deferred_signals() as stop_requested:
                experiment = run_trials(trials, sweep, at_once, stop_requested)
                save_text(folder.path / "experiment_state-latest.json", experiment)
                if stop_requested():
                    announce(
                        f"Stopped. To continue: rlp resume {shlex.quote(str(folder.location))}"
                    )
        table, best = ranking_table(record), record.ranked()[0]
        save_text(folder.path / "ranking.txt", f"{table}\n")
        say(f"\n{table}\n")
        if record.score(best) is None:
            raise RunError(f"No trial has a score. Their events.log files are in {folder.location}")
        save_text(folder.path / "best.yaml", as_yaml(definition.settings(record.points[best])))
    if sweep.pbt:  # its settings changed on the way, so training with the last won't repeat it
        say(f"The best policy is in {folder.place_of(trial_name(best, 0))}")
        return
    is_local = isinstance(folder.location, Path)
    best_file = shlex.quote(joined(folder.location, "best.yaml"))
    say(f"To train with the best settings{': rlp train' if is_local else ', fetch'} {best_file}")
