"""A run as a Ray Tune trainable."""

import math
import secrets
import tempfile
import time
import zlib
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rl_platform.cluster.plan import Workload
from rl_platform.cluster.tune.schedulers import Result
from rl_platform.cluster.tune.session import as_result
from rl_platform.cluster.tune.trainable import Trainable, TrialHost, placement_group
from rl_platform.config import Settings, presets
from rl_platform.config.operation import ResourceSettings
from rl_platform.config.overrides import validated
from rl_platform.config.sizing import AUTO
from rl_platform.config.sweep import Point, SweepSettings
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.recovery import prepare_to_resume
from rl_platform.runs.storage.locations import Location, persistent_location
from rl_platform.runs.trust import code_in, note_as_trusted
from rl_platform.sweeps.definition import Definition
from rl_platform.training.display import Display, announce
from rl_platform.training.hosting import local_host, workload
from rl_platform.training.launch import recording
from rl_platform.training.resolution import MakeEnv, Prepared, prepare
from rl_platform.training.run import Run
from rl_platform.workers.host import Host

TWENTIETHS = [number / 20 for number in range(1, 21)]
QUARTERS = [0.25, 0.5, 0.75]
SMALL_CHECKPOINT_BYTES = 10_000_000  # Tune keeps every checkpoint, unless told otherwise
REPEAT = "__trial_index__"  # in the config, from Tune's Repeater
UNSEEN_RETURN, UNSEEN_MARGIN = "unseen_return", "unseen_return_margin"


class RunTrainable(Trainable):
    """Each `step` trains for a twentieth of the budget. A checkpoint is a run's folder."""

    definition: ClassVar[Definition]
    origin: ClassVar[str]  # by which the driver notes that this user trusts the trials' code
    env: ClassVar[MakeEnv] = None
    cpus: ClassVar[float | None] = None  # the most that a trial reserves, unless its settings say
    report_at: ClassVar[list[float]] = TWENTIETHS

    @classmethod
    def bound_to(cls, definition: Definition, **attributes: Any) -> Any:
        """A subclass, which Ray sends to each trial together with these values."""
        attributes |= {"definition": definition, "working_directory": Path.cwd()}
        return type("rl_platform", (cls,), attributes)

    @classmethod
    def settings_for(cls, config: Point) -> Settings:
        point = {key: value for key, value in config.items() if key != REPEAT}
        return cls.definition.settings(point, config.get(REPEAT, 0))

    @classmethod
    def default_resource_request(cls, config: Point) -> Any:
        """Tune calls this in the driver, for each trial."""
        try:
            settings = cls.settings_for(config)
        except UserError:  # the trial will raise it, and the others go on
            return placement_group(Workload(0, ResourceSettings()), cls.cpus)
        note_as_trusted(cls.origin, code_in(settings))
        return placement_group(workload(settings), cls.cpus)

    def setup(self, config: Point) -> None:
        super().setup(config)
        self._opened, self._is_open = ExitStack(), False
        self._save_after = -math.inf

    def reset_config(self, new_config: Point) -> bool:
        self.cleanup()
        self._save_after = -math.inf
        return super().reset_config(new_config)

    def step(self) -> Result:
        if not self._is_open:
            self._open(None)
        # A scheduler needs a score from the start, and a fresh one from time to time.
        has_score = "validation_return" in self.run.selection.metrics()
        result = self._train(self._next(QUARTERS if has_score else self.report_at))
        return result | {"should_checkpoint": result["done"] or time.time() >= self._save_after}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self.run.save(folder := Path(checkpoint_dir))
        if sum(file.stat().st_size for file in folder.rglob("*")) > SMALL_CHECKPOINT_BYTES:
            self._save_after = time.time() + self.run.settings.output.checkpoint_every_s

    def load_checkpoint(self, checkpoint: Any) -> None:
        self.cleanup()
        self._open(RunDirectory(Path(checkpoint)))

    def cleanup(self) -> None:
        self._close(KeyboardInterrupt())  # which a run's record calls stopped
        self._scratch: Any = None  # a temporary directory is removed with its last reference

    def _prepare(self, saved: RunDirectory | None) -> tuple[Prepared, Location]:
        """The run, and the folder in which it trains."""
        settings = self.settings_for(self.config)
        if saved:  # PBT copies a leader's whole config, so the member needs a seed of its own
            is_own = saved.record().get("saved_by") == self.trial_id
            seed = saved.settings().seed if is_own else zlib.crc32(self.trial_id.encode())
            settings = presets.changed(settings, {"seed": seed})
        self._scratch = tempfile.TemporaryDirectory(dir=self.logdir)
        return prepare(settings, type(self).env), Path(self._scratch.name, self.trial_id)

    def _open(self, saved: RunDirectory | None) -> None:
        """Start the workers. This waits for the first step, since a checkpoint may come first."""
        prepared, place = self._prepare(saved)
        settings, task, display = prepared.settings, prepared.task, Display()
        callbacks, enter = CallbackList(), self._opened.enter_context
        is_new = not RunDirectory.find(place)
        directory = RunDirectory(persistent_location(place)) if is_new else RunDirectory.open(place)
        directory.path.mkdir(exist_ok=True)
        say = partial(announce, directory, display)
        enter(directory.claimed())
        if is_new:
            directory.begin(settings, task.inputs, task.keep_inputs(directory.path))
        else:
            prepare_to_resume(directory, say)
        directory.amend(origin=self.origin)
        enter(recording(directory, prepared, display, callbacks))
        if settings.actors or settings.algorithm.name == "rllib":
            host: Host = TrialHost(workload(settings), directory.name, say)
        else:
            host = local_host(settings)
        self.run = enter(closing(Run(prepared, host, directory, display, callbacks)))
        if saved:
            self.run.restore(saved.path)
        self.run.step(until=0)
        self._is_open = True

    def _train(self, validate_at: float, longest_s: float = math.inf) -> Result:
        row = self.run.step(self._next(self.report_at), validate_at, longest_s)
        result = as_result(row) | {"budget_spent": self.run.budget_spent, "done": False}
        result.pop("time_this_iter_s", None)  # that of the last row, where Tune wants the step's
        if self.run.ending:
            figures = self.run.finish()
            result |= {UNSEEN_RETURN: figures["return_mean"], "done": True}
            if (margin := figures.get("return_margin")) is not None:
                result[UNSEEN_MARGIN] = margin
            self._close(None)
        return result

    def _next(self, shares: list[float]) -> float:
        return next((share for share in shares if share > self.run.budget_spent), 1.0)

    def _close(self, error: BaseException | None) -> None:
        """End the workers, and record the error that ended the run, if any."""
        self._is_open = False
        self._opened.__exit__(type(error) if error else None, error, None)


def trainable_for(
    preset: str, changes: Point, minutes: float | None, steps: int | None, env: MakeEnv
) -> type[RunTrainable]:
    base = presets.combined(presets.read(preset), changes, minutes, steps)
    settings = validated(Settings, base, preset)
    # A trial's node may have other cores than this one, where its bundles are counted.
    base |= {key: getattr(settings, key) for key in base if base[key] == AUTO}
    definition = Definition(SweepSettings(preset=preset), base, preset)
    return RunTrainable.bound_to(definition, env=env, origin=secrets.token_hex(8))
