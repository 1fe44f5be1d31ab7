"""Starting and resuming runs."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rl_platform.config import Settings, presets
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.core.user_code import NEEDS_THE_CODE, is_nameless
from rl_platform.runs.directory import RunDirectory, source_of
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.recovery import prepare_to_resume
from rl_platform.runs.storage.locations import Location
from rl_platform.runs.trust import code_in, note_as_trusted, origin_of, require_trust
from rl_platform.tasks.catalogue import open_task, require_plausible_prices
from rl_platform.training.device import settle_device, with_device_chosen
from rl_platform.training.display import Display, announce
from rl_platform.training.hosting import default_host
from rl_platform.training.preparation import make_factory
from rl_platform.training.resolution import MakeEnv, Prepared, prepare
from rl_platform.training.run import Run
from rl_platform.training.warm_start import WarmStart, warm_start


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
) -> Result:
    require_plausible_prices(settings)
    prepared = prepare(settings, env)
    if reduced := prepared.task.reduced_settings(settings):
        listed = " ".join(f"{key}={size}" for key, size in reduced.items())
        display.say(f"Note: {prepared.task.reduction_reason}, so the run has {listed}.")
    if is_nameless(source_of(settings.env)):
        display.say(
            f"Note: to resume or evaluate this run, you will need its code. {NEEDS_THE_CODE}"
        )
    return _begin(RunDirectory.create(out, label), prepared, display, callbacks)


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
    needed = code_in(presets.changed(run.settings(), changes))
    require_trust(run, code_in(run.settings()), trust, changes, needed)
    with run.claimed():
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
        saved = saved_policy(run)
        factory = make_factory(settings, task, resumed=saved and saved.spec)
        if saved:
            task.adopt(saved.build(factory.custom_network))
        start = WarmStart() if run.latest_policy.exists() else warm_start(factory, task)
        run.save_settings(settings)
        return _train(run, Prepared(task, factory, start), display, callbacks)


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
    callbacks: CallbackList | None = None,
) -> Result:
    with run.claimed():
        run.begin(prepared.settings, prepared.task.inputs, prepared.task.keep_inputs(run.path))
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
