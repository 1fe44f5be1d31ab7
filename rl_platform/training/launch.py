"""Starting and resuming runs."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rl_platform.config import Settings, presets
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.core.user_code import NEEDS_THE_CODE, is_nameless
from rl_platform.runs.checkpoints import checkpoint_paths
from rl_platform.runs.directory import RunDirectory, source_of
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.recovery import prepare_to_resume
from rl_platform.runs.storage.locations import Location
from rl_platform.runs.trust import code_in, note_as_trusted, origin_of, require_trust
from rl_platform.tasks.catalogue import open_task, require_plausible_prices
from rl_platform.training.device import settle_device, with_device_chosen
from rl_platform.training.display import Display, announce, where_to_look
from rl_platform.training.hosting import default_host
from rl_platform.training.interruption import immediate_signals
from rl_platform.training.resolution import MakeEnv, Prepared, assemble, prepare
from rl_platform.training.run import Run


@dataclass(frozen=True)
class Result:
    """A finished run."""

    path: Path | str  # a URI, if that is where it was written
    evaluation: dict[str, Any]  # what `rlp evaluate --json` prints

    def __fspath__(self) -> str:
        return str(self.path)


def start(
    settings: Settings,
    label: str,
    out: Location | None,
    display: Display,
    env: MakeEnv = None,
    callbacks: CallbackList | None = None,
    given: presets.Data | None = None,
) -> Result:
    """`given` is the settings with `auto` unresolved, which a retry is compared with."""
    require_plausible_prices(settings)
    prepared = prepare(settings, env)
    notes = []  # which follow the lines that say where the results are
    if reduced := prepared.task.reduced_settings(settings):
        listed = " ".join(f"{key}={size}" for key, size in reduced.items())
        notes.append(f"Note: {prepared.task.reduction_reason}, so the run has {listed}.")
    if is_nameless(source_of(settings.env)):
        notes.append(
            f"Note: to resume or evaluate this run, you will need its code. {NEEDS_THE_CODE}"
        )
    note = "\n".join(filter(None, [*notes, prepared.start.note]))
    prepared = replace(prepared, start=prepared.start._replace(note=note))
    return _begin(RunDirectory.create(out, label), prepared, display, callbacks, given)


def resume(
    location: Location,
    minutes: float | None,
    steps: int | None,
    display: Display,
    changes: Mapping[str, Any] = {},
    env: MakeEnv = None,
    callbacks: CallbackList | None = None,
    trust: bool = False,
) -> Result:
    run = RunDirectory.open(location)
    run.require_saved_weights()
    _require_work_for(changes.get("actors", 0), run.settings())
    needed = code_in(presets.changed(run.settings(), changes))
    require_trust(run, code_in(run.settings()), trust, changes, needed)
    with immediate_signals(unless_stuck=True), run.claimed():
        prepare_to_resume(run, partial(announce, run, display))
        settings = presets.with_new_budget(run.settings(), minutes, steps)
        done = Progress(run.record().get("steps", 0), 0, run.record().get("seconds", 0))
        if (minutes or steps) and done.share_of(settings.stop) >= 1:
            display.say("Note: that total is spent already. Ask for a higher one to train more.")
            settings = settings if run.record()["state"] != "finished" else run.settings()
        settings = presets.changed(settings, changes)
        task = open_task(run.with_kept_inputs(settings), env)
        for name, digest in run.record()["inputs"].items():
            if task.inputs.get(name) != digest:
                remedy = "If nobody edited it, it may be cut short: stop and restore it."
                announce(
                    run, display, f"Note: the {name} has changed since the run began. {remedy}"
                )
        has_checkpoint = bool(checkpoint_paths(run.checkpoints))
        prepared = assemble(settings, task, saved_policy(run), has_checkpoint)
        run.save_settings(settings)
        return _train(run, prepared, display, callbacks)


def _require_work_for(actors: int, settings: Settings) -> None:
    """A run keeps its environments and its population, which the actors divide among them."""
    most = settings.collect.envs
    if settings.algorithm.kind == "evolutionary":
        most = min(most, settings.population)
    if not 0 <= actors <= most:
        raise UserError(f"--actors: this run has work for at most {most}. Ask for 0 to {most}.")


def saved_policy(run: RunDirectory) -> SavedPolicy | None:
    """The first of a run's policy files that can be read, or None."""
    for path in (run.best_policy, run.latest_policy, run.start_policy):
        with suppress(UserError):
            return SavedPolicy.load(path)
    return None


def _begin(
    run: RunDirectory,
    prepared: Prepared,
    display: Display,
    callbacks: CallbackList | None,
    given: presets.Data | None,
) -> Result:
    task = prepared.task
    with immediate_signals(unless_stuck=True), run.claimed():
        run.begin(prepared.settings, task.inputs, task.keep_inputs(run.path), given)
        try:
            return _train(run, prepared, display, callbacks)
        except UserError:
            if not (run.checkpoints.exists() or (run.path / "result.json").exists()):
                run.empty()
            raise


@contextmanager
def recording(
    directory: RunDirectory, prepared: Prepared, display: Display, callbacks: CallbackList
) -> Iterator[None]:
    """Mark the run as running, and on exit record how it ended and tell the callbacks."""
    settings, say = prepared.settings, partial(announce, directory, display)
    callbacks.run.path = directory.location
    note_as_trusted(origin_of(directory), code_in(settings))
    say(f"Training {settings.algorithm.name} on {prepared.task.label}, in {directory.location}")
    display.say(where_to_look(directory.location, "rewritten at each checkpoint"))
    if settings.output.mlflow:
        from rl_platform.runs.mlflow_log import MLflowLog

        callbacks.callbacks.append(MLflowLog(directory, say))
    try:
        with directory.running():
            yield
    finally:
        callbacks.tell("on_end", callbacks.evaluation)


def _train(
    directory: RunDirectory,
    prepared: Prepared,
    display: Display,
    callbacks: CallbackList | None = None,
) -> Result:
    settings, spec, callbacks = (
        prepared.settings,
        prepared.factory.spec,
        callbacks or CallbackList(),
    )
    say = partial(announce, directory, display)
    with recording(directory, prepared, display, callbacks):
        hosting = default_host(with_device_chosen(settings, spec), directory.name, say)
        with hosting as (host, stop_requested):
            say(settle_device(host, prepared.factory))
            with closing(Run(prepared, host, directory, display, callbacks, stop_requested)) as run:
                while not run.ending:
                    run.step()
            if run.ending == "stopped":
                say(f"All is saved. To continue: rlp resume {directory.location}")
        return Result(directory.location, run.finish())
