"""Starting and resuming runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rl_platform.config import Settings, presets
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError
from rl_platform.core.files import save_json
from rl_platform.core.progress import Progress
from rl_platform.core.user_code import NEEDS_THE_CODE, is_nameless
from rl_platform.policies.spec import PolicySpec
from rl_platform.runs.directory import RunDirectory, source_of
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.recovery import prepare_to_resume, require_kept_inputs
from rl_platform.runs.storage.locations import Location, lasting
from rl_platform.tasks.base import Task
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.device import choice_in_words, with_device_chosen
from rl_platform.training.display import Display
from rl_platform.training.driver import Driver
from rl_platform.training.hosting import Announce, HostFactory, default_host
from rl_platform.training.preparation import make_factory
from rl_platform.training.warm_start import WarmStart, inherited_settings, warm_start
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.host import Host

if TYPE_CHECKING:
    from rl_platform.training.rllib import RLlibDriver

ENDINGS = {
    "budget": "The budget is spent",
    "target": "The target is reached",
    "callback": "A callback ended the run",
    "stopped": "Stopped",
}

MakeDriver = Callable[[RunDirectory, Host, Display, Announce, CallbackList], "Driver | RLlibDriver"]
MakeEnv = Callable[..., Any] | None  # given in place of what `env.id` names


@dataclass(frozen=True)
class Result:
    """A finished run."""

    path: Path | str  # a URI, if that is where it was written
    evaluation: dict[str, Any]  # what `rlp evaluate --json` prints

    def __fspath__(self) -> str:
        return str(self.path)


class Prepared(NamedTuple):
    """Holds all that was read from files, so it can be trained on any machine."""

    settings: Settings
    task: Task
    make_driver: MakeDriver
    spec: PolicySpec | None = None  # RLlib builds its own networks


def prepare(settings: Settings, env: MakeEnv = None) -> Prepared:
    """Raises UserError for whatever can be known to be wrong before a run starts."""
    if settings.algorithm.name == "rllib":
        return _prepare_for_rllib(settings, env)
    task = open_task(settings, env)
    if inherited := inherited_settings(settings, task):
        settings = presets.changed(settings, inherited)
        task = open_task(settings, env)
    if cuts := task.cuts(settings):
        settings = presets.changed(settings, cuts)
    factory = make_factory(settings, task)
    return _prepared(factory, task, warm_start(factory, task))


def start(
    settings: Settings,
    label: str,
    out: Location | None,
    display: Display,
    env: MakeEnv = None,
    callbacks: CallbackList | None = None,
) -> Result:
    prepared = prepare(settings, env)
    if cuts := prepared.task.cuts(settings):
        listed = " ".join(f"{key}={size}" for key, size in cuts.items())
        display.say(f"Note: {prepared.task.cut_reason}, so the run has {listed}.")
    if is_nameless(source_of(settings.env)):
        display.say(
            f"Note: to resume or evaluate this run, you will need its code. {NEEDS_THE_CODE}"
        )
    return _begin(RunDirectory.create(out, label), prepared, display, default_host, callbacks)


def start_or_resume(
    prepared: Prepared, location: Location, display: Display, host_factory: HostFactory
) -> Result:
    if not RunDirectory.find(location):
        return _begin(RunDirectory(lasting(location)), prepared, display, host_factory)
    run = RunDirectory.open(location)
    with run.claimed():
        prepare_to_resume(run, partial(_announce, run, display))
        return _conduct(run, prepared, display, host_factory)


def resume(
    location: Location,
    minutes: float | None,
    steps: int | None,
    display: Display,
    changes: Mapping[str, Any] = {},
    env: MakeEnv = None,
    callbacks: CallbackList | None = None,
) -> Result:
    run = RunDirectory.open(location)
    run.require_saved_weights()
    require_kept_inputs(run)
    with run.claimed():
        prepare_to_resume(run, partial(_announce, run, display))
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
                _announce(
                    run, display, f"Note: the {name} has changed since the run began. {remedy}"
                )
        factory = make_factory(settings, task)
        if run.best_policy.exists():
            task.adopt(SavedPolicy.load(run.path).build(factory.custom_network))
        start = None if run.latest_policy.exists() else warm_start(factory, task)
        run.save_settings(settings)
        return _conduct(run, _prepared(factory, task, start), display, default_host, callbacks)


def _prepared(factory: WorkerFactory, task: Task, start: WarmStart | None) -> Prepared:
    target = _target(factory.settings, task)
    driver = partial(Driver, factory, target=target, start=start, sharing=task.sharing)
    return Prepared(factory.settings, task, driver, factory.spec)


def _prepare_for_rllib(settings: Settings, env: MakeEnv) -> Prepared:
    from rl_platform.cluster.rllib.algorithm import configure
    from rl_platform.training.rllib import RLlibDriver, rllib_spec

    task = open_task(presets.changed(settings, {"collect.autoreset": False}), env)  # RLlib resets
    configure(rllib_spec(settings), task.spaces)
    return Prepared(settings, task, partial(RLlibDriver, settings, task, _target(settings, task)))


def _begin(
    run: RunDirectory,
    prepared: Prepared,
    display: Display,
    host_factory: HostFactory,
    callbacks: CallbackList | None = None,
) -> Result:
    run.path.mkdir(exist_ok=True)
    with run.claimed():
        run.begin(prepared.settings, prepared.task.inputs, prepared.task.keep_inputs(run.path))
        try:
            return _conduct(run, prepared, display, host_factory, callbacks)
        except UserError:
            if not (run.checkpoints.exists() or (run.path / "result.json").exists()):
                run.empty()
            raise


def _conduct(
    run: RunDirectory,
    prepared: Prepared,
    display: Display,
    host_factory: HostFactory,
    callbacks: CallbackList | None = None,
) -> Result:
    settings, callbacks, figures = prepared.settings, callbacks or CallbackList(), None
    announce, callbacks.run.path = partial(_announce, run, display), run.location
    announce(f"Training {settings.algorithm.name} on {prepared.task.label}, in {run.location}")
    if settings.output.mlflow:
        from rl_platform.runs.mlflow_log import MLflowLog

        callbacks.callbacks.append(MLflowLog(run, announce))
    try:
        with run.running():
            driver = _train(run, prepared, display, host_factory, callbacks)
            figures = _evaluate(run, prepared, driver, display)
    finally:
        callbacks.tell("on_end", figures)
    display.say(f"The run, with its report.html, is in {run.location}")
    return Result(run.location, figures)


def _train(
    run: RunDirectory,
    prepared: Prepared,
    display: Display,
    host_factory: HostFactory,
    callbacks: CallbackList,
) -> "Driver | RLlibDriver":
    announce, (settings, _, make_driver, spec) = partial(_announce, run, display), prepared
    hosted = with_device_chosen(settings, spec) if spec else settings
    with host_factory(hosted, run.name, announce) as (host, stop_requested):
        if spec:
            has_gpu = host.has_gpu("learner") or host.has_gpu("merge_worker")
            announce(choice_in_words(settings, spec, has_gpu))
        driver = make_driver(run, host, display, announce, callbacks)
        ending = driver.train(stop_requested)
        steps, _, seconds = driver.progress
        run.amend(ending=ending)
        announce(f"{ENDINGS[ending]} after {steps:,} steps and {seconds:,.0f} s of training.")
        if ending == "stopped" and run.checkpoints.exists():
            announce(f"All is saved. To continue: rlp resume {run.location}")
    return driver


def _evaluate(
    run: RunDirectory, prepared: Prepared, driver: "Driver | RLlibDriver", display: Display
) -> dict[str, Any]:
    # These load pandas, which neither the first update nor the workers should wait for.
    from rl_platform.reports.page import write_report
    from rl_platform.reports.results import Study, read_run
    from rl_platform.reports.task_summary import TaskSummary

    policy, task = driver.best_policy(), prepared.task
    table, figures = task.assess(policy, prepared.settings.evaluation.episodes, seed=0)
    table = replace(table, notes=[*table.notes, *driver.notes()])
    save_json(run.path / "evaluation.json", figures)
    display.say(f"\n{table}\n")
    TaskSummary(table, task.pictures(policy)).save(run.path)
    write_report(Study([read_run(run, "finished")]), run.path / "report.html")
    return figures


def _announce(run: RunDirectory, display: Display, line: str) -> None:
    run.log_event(line)
    display.say(line)


def _target(settings: Settings, task: Task) -> float | None:
    return task.solved if settings.stop.target == "solved" else settings.stop.target
