"""Starting and resuming runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from rl_platform import presets
from rl_platform.config import Settings
from rl_platform.errors import RunError, UserError
from rl_platform.hosting import Host, LocalHost, Role
from rl_platform.models.weights import NamedWeights
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.files import save_json
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules.recipe import Recipe
from rl_platform.tasks.base import Task
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.display import Display
from rl_platform.training.driver import Driver
from rl_platform.training.interruption import deferred_signals
from rl_platform.training.preparation import first_networks, make_recipe

ENDINGS = {"budget": "The budget is spent", "target": "The target is reached", "stopped": "Stopped"}


@dataclass(frozen=True)
class Result:
    """A finished run."""

    path: Path
    evaluation: dict[str, Any]  # what `rlp evaluate --json` prints

    def __fspath__(self) -> str:
        return str(self.path)


def start(settings: Settings, label: str, out: str | Path | None, display: Display) -> Result:
    task = open_task(settings)
    recipe = make_recipe(settings, task)
    networks = first_networks(recipe)
    run = RunDirectory.create(out, label)
    with run.claimed():
        run.begin(settings, task.inputs, task.keep_inputs(run.path))
        return _conduct(run, task, recipe, display, networks)


def resume(path: Path, minutes: float | None, steps: int | None, display: Display) -> Result:
    run = RunDirectory.open(path)
    with run.claimed():
        settings = presets.with_new_budget(run.settings(), minutes, steps)
        task = open_task(run.with_kept_inputs(settings))
        for name, digest in run.record()["inputs"].items():
            if task.inputs.get(name) != digest:
                display.say(f"Note: the {name} has changed since the run began.")
        recipe = make_recipe(settings, task)
        if run.best_policy.exists():
            task.adopt(SavedPolicy.load(run.path).build(recipe.custom_network))
        networks = None if run.latest_policy.exists() else first_networks(recipe)
        run.save_settings(settings)
        return _conduct(run, task, recipe, display, networks)


def _conduct(
    run: RunDirectory, task: Task, recipe: Recipe, display: Display, networks: NamedWeights | None
) -> Result:
    def announce(line: str) -> None:
        run.log_event(line)
        display.say(line)

    settings = recipe.settings
    target = task.solved if settings.stop.target == "solved" else settings.stop.target
    announce(f"Training {settings.algorithm.name} on {task.label}, in {run.path}")
    with _recording_state(run):
        with _host(settings, run.path.name, announce) as host, deferred_signals() as stop_requested:
            driver = Driver(recipe, run, host, display, announce, target, networks)
            ending = driver.train(stop_requested)
            steps, _, seconds = driver.progress
            run.amend(ending=ending, steps=steps, seconds=seconds)
            announce(f"{ENDINGS[ending]} after {steps:,} steps and {seconds:,.0f} s of training.")
            if ending == "stopped":
                announce(f"All is saved. To continue: rlp resume {run.path}")
        policy = SavedPolicy.load(run.path).build(recipe.custom_network)
        table, figures = task.assess(policy, settings.evaluation.episodes, seed=0)
        save_json(run.path / "evaluation.json", figures)
    display.say(f"\n{table}\n\nThe run is in {run.path}")
    return Result(run.path, figures)


@contextmanager
def _recording_state(run: RunDirectory) -> Iterator[None]:
    run.amend(state="running")
    state = "stopped"
    try:
        yield
        state = "finished"
    except Exception as error:
        state = "failed"
        run.log_event(f"Failed: {error}")
        raise
    finally:
        with suppress(RunError):  # a full disk must not hide the first error
            run.amend(state=state)


@contextmanager
def _host(settings: Settings, run_name: str, announce: Callable[[str], None]) -> Iterator[Host]:
    if settings.actors:
        from rl_platform.cluster.connection import connected
        from rl_platform.cluster.host import RayHost

        with connected(settings.resources.dashboard, announce):
            yield RayHost(settings, run_name, announce)
    else:
        yield LocalHost(_roles_with_a_gpu(settings))


def _roles_with_a_gpu(settings: Settings) -> frozenset[Role]:
    actors, learner = settings.resources.actor_gpus, settings.resources.learner_gpus
    if not torch.cuda.is_available():
        if actors or learner:
            raise UserError("resources: a GPU is asked for, but torch finds none. Ask for 0.")
        return frozenset()
    wanted: dict[Role, bool] = {"collector": actors > 0, "trainee": actors > 0}
    wanted["learner"] = learner != 0
    return frozenset(role for role, wants in wanted.items() if wants)
