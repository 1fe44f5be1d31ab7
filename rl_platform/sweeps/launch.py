"""Starting and resuming sweeps."""

import secrets
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rl_platform.cluster.connection import connected
from rl_platform.cluster.janitor import Janitor
from rl_platform.cluster.reservations import share_among_trials
from rl_platform.cluster.tune.schedulers import Space
from rl_platform.cluster.tune.trainable import DriverNode
from rl_platform.cluster.tune.tuner import random_points, run_trials, search_space
from rl_platform.config.sweep import PARENT, Point, trial_name
from rl_platform.core.errors import RunError, UserError
from rl_platform.core.files import REPORT, save_text
from rl_platform.reports.ranking import ranking_table
from rl_platform.runs.directory import SweepDirectory, as_yaml
from rl_platform.runs.storage.locations import joined
from rl_platform.runs.storage.stores import ArrowStore
from rl_platform.runs.sweep_record import SweepRecord
from rl_platform.runs.trust import note_as_trusted, origin_of, require_trust
from rl_platform.sweeps.checks import InputDigests, require_runnable
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.recorder import Recorder
from rl_platform.sweeps.trial import SweepContext, SweepTrial, shares_to_report_at
from rl_platform.tasks.catalogue import require_plausible_prices
from rl_platform.training.display import where_to_look
from rl_platform.training.hosting import workload
from rl_platform.training.interruption import deferred_signals, immediate_signals

Say = Callable[[str], None]


def start(definition: Definition, out: str | None, say: Say) -> None:
    """Start a sweep, or resume it if `out` holds this very sweep."""
    record = SweepRecord(sweep=definition.sweep, base=definition.base)
    if out and SweepDirectory.find(out):
        stored = SweepRecord.read(folder := SweepDirectory.open(out))
        if not record.is_the_same_sweep(stored):
            raise UserError(
                f"--out: {out} holds a sweep with other settings. Name a new folder, "
                "or continue that sweep with 'rlp resume'."
            )
        has_failures = any(each.state == "failed" for each in stored.outcomes.values())
        if folder.record()["state"] == "finished" and not has_failures:
            require_runnable(definition, InputDigests(folder))
            say(f"The sweep in {folder.location} has finished already.\n\n{ranking_table(stored)}")
        else:
            resume(out, say, trust=True)  # the user's file names the same code
        return
    by_env = {str(each.env): each for each in map(definition.settings, definition.corners())}
    for settings in by_env.values():
        require_plausible_prices(settings)  # a stored sweep goes on with those that it had
    require_runnable(definition, digests := InputDigests())
    folder = SweepDirectory.create(out, Path(definition.source).stem)
    with immediate_signals(), folder.claimed():
        folder.begin_record(**record.model_dump(mode="json"))
        note_as_trusted(origin_of(folder), definition.code_at(definition.corners()))
        try:
            _run(folder, definition, record, digests, say)
        except UserError:
            if not record.points:
                folder.empty()
            raise


def resume(location: str, say: Say, trust: bool = False) -> None:
    folder = SweepDirectory.open(location)
    with immediate_signals(), folder.claimed():
        record = SweepRecord.read(folder)
        definition = Definition.stored(record, location)
        require_trust(folder, definition.code_at(definition.corners() + record.points), trust)
        require_runnable(definition, digests := InputDigests(folder))
        # A failure may have been the machine's, so those trials are tried again.
        record.outcomes = {name: o for name, o in record.outcomes.items() if o.state != "failed"}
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

    announce(f"Sweeping {record.sweep.size * record.sweep.seeds} trials, in {folder.location}")
    say(where_to_look(folder.location, "written at its end"))
    with folder.running():
        # The dashboard costs as much as several short trials, and has no page for Tune.
        resources = definition.settings(definition.corners()[0]).resources
        dashboard = resources.dashboard and "dashboard" in resources.model_fields_set
        with connected(dashboard, announce) as embedded:
            _train(folder, definition, record, digests, embedded, announce)
        _conclude(folder, definition, record, say)


def _train(
    folder: SweepDirectory,
    definition: Definition,
    record: SweepRecord,
    digests: InputDigests,
    embedded: bool,
    announce: Say,
) -> None:
    sweep, driver = definition.sweep, DriverNode(is_the_only_node=embedded)
    workloads = [workload(definition.settings(point)) for point in definition.corners()]
    at_once, cpus = share_among_trials(workloads, sweep.at_once, embedded, announce)
    origin, report_at = origin_of(folder), shares_to_report_at(sweep)
    trial = SweepTrial.bound_to(definition, origin=origin, cpus=cpus, report_at=report_at)
    space = search_space(sweep, definition.takes_whole_numbers)
    with deferred_signals() as stopping:
        for points in points_to_try(definition, record, space):
            recorder = Recorder(definition, record, folder, announce)
            context = SweepContext(folder.location, driver, digests, recorder.ended)
            with _storage_for_tune(folder, is_shared=bool(sweep.pbt)) as storage:
                run_trials(trial, context, space, points, recorder, at_once, storage, stopping)
            if stopping():
                announce(f"Stopped. To continue: rlp resume {shlex.quote(str(folder.location))}")
                break


def points_to_try(
    definition: Definition, record: SweepRecord, space: Space
) -> Iterator[list[Point]]:
    """A list for each Tuner, with the recorded points first. Optuna adds its own.

    There is one, but for pbt of format 1, where each round was a new trial for every member.
    """
    sweep = definition.sweep
    if sweep.search == "optuna" and space:
        yield record.points
        return
    count = sweep.points or sweep.size
    drawn = random_points(space, count, sweep.search_seed) if sweep.points else definition.corners()
    for end in range(count, sweep.size + 1, count):
        points = record.points[:end]
        points += drawn[len(points) :]
        points += [points[n] | {PARENT: n + 1} for n in range(len(points) - count, end - count)]
        if end == sweep.size or any(len(record.outcomes_at(n)) < sweep.seeds for n in range(end)):
            yield points


@contextmanager
def _storage_for_tune(folder: SweepDirectory, is_shared: bool) -> Iterator[tuple[str, str]]:
    """A parent folder and a name in it. Only PBT has Tune keep checkpoints, which nodes share."""
    with Janitor() as janitor:
        parent = folder.location if is_shared else janitor.scratch
        store = ArrowStore.at(parent).below(name := f".tune-{secrets.token_hex(4)}")
        if isinstance(parent, Path):
            janitor.remove(parent / name)
        yield str(parent), name
        with suppress(OSError):  # a store that is out of reach must not cost the ranking
            for file in store.names(deep=False):
                if file.startswith("experiment_state-") and (state := store.read(file)):
                    save_text(folder.path / "experiment_state-latest.json", state.decode())
            store.files.delete_dir(store.root)


def _conclude(
    folder: SweepDirectory, definition: Definition, record: SweepRecord, say: Say
) -> None:
    table = ranking_table(record)
    save_text(folder.path / "ranking.txt", f"{table}\n")
    say(f"\n{table}\n")
    _write_report(folder, record, say)
    if not record.points or record.score(best := record.ranked()[0]) is None:
        raise RunError(f"No trial has a score. Their events.log files are in {folder.location}")
    save_text(folder.path / "best.yaml", as_yaml(definition.settings(record.points[best])))
    if record.sweep.pbt:  # its settings changed on the way, so the last ones won't repeat it
        say(f"The best policy is in {folder.place_of(trial_name(best, 0))}")
        return
    is_local = isinstance(folder.location, Path)
    best_file = shlex.quote(joined(folder.location, "best.yaml"))
    say(f"To train with the best settings{': rlp train' if is_local else ', fetch'} {best_file}")


def _write_report(folder: SweepDirectory, record: SweepRecord, say: Say) -> None:
    from rl_platform.reports.report import write_report  # which loads pandas and plotly
    from rl_platform.reports.results import Study, trials_of

    try:
        if trials := list(trials_of(folder, record)):
            write_report(Study(trials), folder.path / REPORT)
            say(f"The sweep's report is {joined(folder.location, REPORT)}")
    except UserError as error:  # one damaged trial must not cost the sweep its best settings
        say(f"Note: the sweep's report was not written. {error}")
