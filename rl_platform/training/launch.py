"""Starting and resuming runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rl_platform.config import Settings, presets
from rl_platform.core.errors import UserError
from rl_platform.core.files import save_json
from rl_platform.core.progress import Progress
from rl_platform.reports.page import write_report
from rl_platform.reports.results import Study, read_run
from rl_platform.reports.task_summary import TaskSummary
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.recovery import prepare_to_resume
from rl_platform.runs.storage.locations import Location, lasting
from rl_platform.tasks.base import Task
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.display import Display
from rl_platform.training.driver import Driver
from rl_platform.training.hosting import Announce, HostFactory, default_host
from rl_platform.training.preparation import make_factory
from rl_platform.training.warm_start import inherited_settings, warm_start
from rl_platform.workers.host import Host

if TYPE_CHECKING:
    from rl_platform.training.rllib import RLlibDriver

ENDINGS = {"budget": "The budget is spent", "target": "The target is reached", "stopped": "Stopped"}

MakeDriver = Callable[[RunDirectory, Host, Display, Announce], "Driver | RLlibDriver"]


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


def prepare(settings: Settings) -> Prepared:
    """Raises UserError for whatever can be known to be wrong before a run starts."""
    if settings.algorithm.name == "rllib":
        return _prepare_for_rllib(settings)
    task = open_task(settings)
    if inherited := inherited_settings(settings, task):
        settings = presets.changed(settings, inherited)
        task = open_task(settings)
    if cuts := task.cuts(settings):
        settings = presets.changed(settings, cuts)
    target = _target(settings, task)
    factory = make_factory(settings, task)
    driver = partial(Driver, factory, target=target, start=warm_start(factory, task))
    return Prepared(settings, task, driver)


def start(settings: Settings, label: str, out: Location | None, display: Display) -> Result:
    prepared = prepare(settings)
    if cuts := prepared.task.cuts(settings):
        listed = " ".join(f"{key}={size}" for key, size in cuts.items())
        display.say(f"Note: this simulator is slow, so the run has {listed}.")
    return _begin(RunDirectory.create(out, label), prepared, display, default_host)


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
    learners: int | None = None,
) -> Result:
    run = RunDirectory.open(location)
    run.require_saved_weights()
    with run.claimed():
        prepare_to_resume(run, partial(_announce, run, display))
        settings = presets.with_new_budget(run.settings(), minutes, steps)
        done = Progress(run.record().get("steps", 0), 0, run.record().get("seconds", 0))
        if (minutes or steps) and done.share_of(settings.stop) >= 1:
            display.say("Note: that total is spent already. Ask for a higher one to train more.")
            settings = settings if run.record()["state"] != "finished" else run.settings()
        if learners is not None:
            settings = presets.changed(settings, {"learners": learners})
        task = open_task(run.with_kept_inputs(settings))
        for name, digest in run.record()["inputs"].items():
            if task.inputs.get(name) != digest:
                display.say(f"Note: the {name} has changed since the run began.")
        factory = make_factory(settings, task)
        if run.best_policy.exists():
            task.adopt(SavedPolicy.load(run.path).build(factory.custom_network))
        start = None if run.latest_policy.exists() else warm_start(factory, task)
        run.save_settings(settings)
        driver = partial(Driver, factory, target=_target(settings, task), start=start)
        return _conduct(run, Prepared(settings, task, driver), display, default_host)


def _prepare_for_rllib(settings: Settings) -> Prepared:
    from rl_platform.cluster.rllib.algorithm import configure
    from rl_platform.training.rllib import RLlibDriver, rllib_spec

    task = open_task(presets.changed(settings, {"collect.autoreset": False}))  # RLlib resets them
    configure(rllib_spec(settings), task.spaces)
    return Prepared(settings, task, partial(RLlibDriver, settings, task, _target(settings, task)))


def _begin(
    run: RunDirectory, prepared: Prepared, display: Display, host_factory: HostFactory
) -> Result:
    settings, task, _ = prepared
    run.path.mkdir(exist_ok=True)
    with run.claimed():
        run.begin(settings, task.inputs, task.keep_inputs(run.path))
        try:
            return _conduct(run, prepared, display, host_factory)
        except UserError:
            if not (run.checkpoints.exists() or (run.path / "result.json").exists()):
                run.empty()
            raise


def _conduct(
    run: RunDirectory, prepared: Prepared, display: Display, host_factory: HostFactory
) -> Result:
    announce = partial(_announce, run, display)
    settings, task, make_driver = prepared
    announce(f"Training {settings.algorithm.name} on {task.label}, in {run.location}")
    with run.running():
        with host_factory(settings, run.name, announce) as (host, stop_requested):
            driver = make_driver(run, host, display, announce)
            ending = driver.train(stop_requested)
            steps, _, seconds = driver.progress
            run.amend(ending=ending)
            announce(f"{ENDINGS[ending]} after {steps:,} steps and {seconds:,.0f} s of training.")
            if ending == "stopped" and run.checkpoints.exists():
                announce(f"All is saved. To continue: rlp resume {run.location}")
        policy = driver.best_policy()
        table, figures = task.assess(policy, settings.evaluation.episodes, seed=0)
        save_json(run.path / "evaluation.json", figures)
        display.say(f"\n{table}\n")
        TaskSummary(table, task.pictures(policy)).save(run.path)
        write_report(Study([read_run(run, "finished")]), run.path / "report.html")
    display.say(f"The run, with its report.html, is in {run.location}")
    return Result(run.location, figures)


def _announce(run: RunDirectory, display: Display, line: str) -> None:
    run.log_event(line)
    display.say(line)


def _target(settings: Settings, task: Task) -> float | None:
    return task.solved if settings.stop.target == "solved" else settings.stop.target
