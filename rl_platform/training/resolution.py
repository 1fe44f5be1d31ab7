"""Resolves settings once, into all that a run needs. No later step changes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rl_platform.config import Settings, presets
from rl_platform.config.learning import DQNSettings
from rl_platform.core.errors import UserError
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules import SCHEDULES
from rl_platform.schedules.base import Schedule
from rl_platform.tasks.base import Task
from rl_platform.tasks.catalogue import open_task, with_dataset_defaults
from rl_platform.training import improve
from rl_platform.training.preparation import make_factory
from rl_platform.training.warm_start import WarmStart, inherited_settings, warm_start
from rl_platform.workers.factory import WorkerFactory

MakeEnv = Callable[..., Any] | None  # given in place of what `env.id` names


@dataclass(frozen=True)
class Prepared:
    """Holds all that was read from files, so it can be trained on any machine."""

    task: Task
    factory: WorkerFactory
    start: WarmStart

    @property
    def settings(self) -> Settings:
        return self.factory.settings

    @property
    def target(self) -> float | None:
        target = self.settings.stop.target
        return self.task.solved if target == "solved" else target

    @property
    def schedule_class(self) -> type[Schedule]:
        if self.settings.algorithm.name == "rllib":
            from rl_platform.training.rllib import RLlibSchedule

            return RLlibSchedule
        return SCHEDULES[self.settings.schedule.name]

    @property
    def waits_for_validation(self) -> bool:
        """Whether training pauses to validate: to be repeatable, or as they share a simulator."""
        return self.factory.is_repeatable or self.task.sharing != "nothing"


def prepare(settings: Settings, env: MakeEnv = None, saved: SavedPolicy | None = None) -> Prepared:
    """Open the task and resolve the settings. Raises UserError for any mistake it can find."""
    noise_is_open = getattr(settings.algorithm, "noise_unit", 0) is None
    settings, task, choice = resolve(settings, env)
    prepared = assemble(settings, task, saved)
    factory, start = prepared.factory, prepared.start
    if noise_is_open and start.networks and settings.schedule.name == "evolution":
        factory = improve.with_noise_calibrated(factory, start.networks)
    note = " ".join(filter(None, [choice, start.note]))
    return Prepared(task, factory, start._replace(note=note))


def assemble(
    settings: Settings, task: Task, saved: SavedPolicy | None, has_checkpoint: bool = False
) -> Prepared:
    """Build a run from settings that are resolved already. `saved` is a resumed run's policy."""
    factory = make_factory(settings, task, saved.spec if saved else None)
    if saved:
        task.adopt(saved.build(factory.custom_network))
    if settings.algorithm.name == "rllib":
        from rl_platform.cluster.rllib.algorithm import configure

        configure(factory)
    return Prepared(task, factory, WarmStart() if has_checkpoint else warm_start(factory, task))


def resolve(settings: Settings, env: MakeEnv = None) -> tuple[Settings, Task, str | None]:
    """The settings as they suit their task, and a note of any choice that was made."""
    settings = with_dataset_defaults(settings)
    task = open_task(settings, env)
    choice = None
    if settings.algorithm.name == "improve":
        chosen, choice = improve.settings_for(settings, task)
        task = open_task(settings := presets.changed(settings, chosen), env)
    if isinstance(settings.algorithm, DQNSettings) and (unused := settings.algorithm.unused):
        choice = f"Note: anchored Q-learning doesn't use algorithm.{', '.join(unused)}."
    if inherited := inherited_settings(settings, task):
        settings = presets.changed(settings, inherited)
        task = open_task(settings, env)
    if settings.algorithm.name == "rllib" and task.sharing == "instance":
        raise UserError("env.single_instance: RLlib can't share it with validation. Use ppo.")
    if reduced := task.reduced_settings(settings):
        settings = presets.changed(settings, reduced)
    return settings, task, choice
