"""Starting and resuming sweeps."""

from collections.abc import Callable
from pathlib import Path

from rl_platform.cluster.connection import connected
from rl_platform.cluster.reservations import share_among_trials
from rl_platform.cluster.tune import run_trials
from rl_platform.config import Settings
from rl_platform.config.overrides import validated
from rl_platform.core.errors import RunError, UserError
from rl_platform.core.files import save_text
from rl_platform.runs.directory import SweepDirectory, as_yaml
from rl_platform.runs.locations import joined
from rl_platform.sweeps.agenda import Agenda
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.ledger import Ledger
from rl_platform.sweeps.ranking import ranked, ranking_table
from rl_platform.training import launch
from rl_platform.training.interruption import deferred_signals

Say = Callable[[str], None]


def start(definition: Definition, out: str | None, say: Say) -> None:
    """Resumes instead, if `out` holds this very sweep."""
    ledger = Ledger(sweep=definition.sweep, base=definition.base)
    if out and SweepDirectory.find(out):
        begun = _ledger(SweepDirectory.open(out))
        if (begun.sweep, begun.base) != (ledger.sweep, ledger.base):
            raise UserError(
                f"--out: {out} holds a sweep with other settings. Name a new folder, "
                "or continue that sweep with 'rlp resume'."
            )
        resume(out, say)
        return
    _try_out(definition)
    folder = SweepDirectory.create(out, Path(definition.source).stem)
    with folder.claimed():
        folder.begin_record(**ledger.model_dump(mode="json"))
        try:
            _conduct(folder, definition, ledger, say)
        except UserError:
            if not ledger.points:
                folder.empty()
            raise


def resume(location: str, say: Say) -> None:
    folder = SweepDirectory.open(location)
    with folder.claimed():
        ledger = _ledger(folder)
        definition = Definition(ledger.sweep, ledger.base, location)
        _try_out(definition)
        _conduct(folder, definition, ledger, say)


def _ledger(folder: SweepDirectory) -> Ledger:
    return validated(Ledger, folder.record(), joined(folder.location, "sweep.json"))


def _try_out(definition: Definition) -> None:
    """Refuses a sweep whose every trial would fail. It also imports the modules to be sent."""
    kinds: dict[str, Settings] = {}
    for settings in map(definition.settings, definition.corners()):
        kinds.setdefault(f"{settings.env} {settings.network}", settings)
    errors = []
    for settings in kinds.values():
        try:
            launch.prepare(settings)
        except Exception as error:  # the user's environment may raise anything
            errors.append(error)
    if len(errors) == len(kinds):
        if isinstance(errors[0], UserError):
            raise UserError(f"{definition.source}: {errors[0]}")
        raise errors[0]


def _conduct(folder: SweepDirectory, definition: Definition, ledger: Ledger, say: Say) -> None:
    def announce(line: str) -> None:
        folder.log_event(line)
        say(line)

    sweep, kinds = definition.sweep, list(map(definition.settings, definition.corners()))
    announce(f"Sweeping {sweep.size * sweep.seeds} trials, in {folder.location}")
    with folder.running():
        with connected(kinds[0].resources.dashboard, announce) as embedded:
            at_once, cpus = share_among_trials(kinds, sweep.at_once, embedded, announce)
            agenda = Agenda(definition, ledger, folder, cpus, announce)
            with deferred_signals() as stop_requested:
                experiment = run_trials(agenda, sweep, at_once, stop_requested)
                save_text(folder.path / "experiment_state-latest.json", experiment)
                if stop_requested():
                    announce(f"Stopped. To continue: rlp resume {folder.location}")
        table, best = ranking_table(ledger), ranked(ledger)[0]
        save_text(folder.path / "ranking.txt", f"{table}\n")
        say(f"\n{table}\n")
        if ledger.score(best) is None:
            raise RunError(f"No trial has a score. Their events.log files are in {folder.location}")
        save_text(folder.path / "best.yaml", as_yaml(definition.settings(ledger.points[best])))
    is_local = isinstance(folder.location, Path)
    best_file = joined(folder.location, "best.yaml")
    say(f"To train with the best settings{': rlp train' if is_local else ', fetch'} {best_file}")
