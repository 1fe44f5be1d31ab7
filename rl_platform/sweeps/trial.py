"""A sweep's trial: the trainable, with an ordinary run's folder in the sweep's own."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rl_platform.cluster.actors import explained
from rl_platform.cluster.tune.schedulers import FAILURE, MILESTONE, MILESTONES_PASSED, SCORE, Result
from rl_platform.cluster.tune.trainable import DriverNode, silence_tune
from rl_platform.config.sweep import Point, SweepSettings
from rl_platform.core.errors import UserError, suggest
from rl_platform.runs.directory import RunDirectory, SweepDirectory
from rl_platform.runs.storage.locations import Location, joined
from rl_platform.runs.storage.stores import ArrowStore
from rl_platform.sweeps.checks import VALIDATED, InputDigests
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.trainable import TWENTIETHS, RunTrainable
from rl_platform.training.launch import saved_policy
from rl_platform.training.resolution import Prepared, prepare

LONGEST_STEP_S = 1.0  # Tune can stop a trial only between steps
PREPARING = threading.Lock()  # it seeds torch's one generator, and the driver's node has threads


@dataclass(frozen=True)
class SweepContext:
    location: str | Path
    driver: DriverNode
    digests: InputDigests
    ended: dict[str, Result]  # before a resume. Each repeats its result, for Optuna and for Tune


class SweepTrial(RunTrainable):
    def setup(self, config: Point, context: Any = None) -> None:
        super().setup(config)
        silence_tune()
        self.context: SweepContext = context
        self._final_result = self.context.ended.get(self.trial_name, {})

    def reset_config(self, new_config: Point) -> bool:
        super().reset_config(new_config)
        self._final_result = self.context.ended.get(self.trial_name, {})
        return True

    def step(self) -> Result:
        if not self._final_result:
            with self._reporting_failure():
                return self._train_towards_milestone()
        return self._final_result

    def load_checkpoint(self, checkpoint: Any) -> None:
        with self._reporting_failure():
            if RunDirectory(Path(checkpoint)).record()["saved_by"] != self.trial_name:
                super().load_checkpoint(checkpoint)  # its own state is in its folder already

    def cleanup(self) -> None:
        with self._reporting_failure():
            if self._is_open:
                self.run.stop()
            super().cleanup()

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """Report an error as a result, since Tune tells its callbacks only that a trial failed."""
        try:
            yield
        except Exception as error:
            self._close(error)
            self._final_result = {FAILURE: str(explained(error)), "done": True}

    def _prepare(self, saved: RunDirectory | None) -> tuple[Prepared, Location]:
        location, driver, name = self.context.location, self.context.driver, self.trial_name
        arguments = self.definition, self.context.digests, location, name, self.config
        prepared, place = driver.call(partial(_prepare, *arguments)), joined(location, name)
        if self.definition.sweep.pbt and not SweepDirectory.find(location):
            raise UserError(f"--out: pbt needs a folder or URI that every node reaches: {location}")
        if isinstance(location, Path) and not driver.is_here():
            return prepared, RelayedStore(driver, ArrowStore.at(location / name))
        return prepared, place

    def _train_towards_milestone(self) -> Result:
        sweep, deadline = self.definition.sweep, time.monotonic() + LONGEST_STEP_S
        if not self._is_open:
            self._open(None)
        milestone = self._next(sweep.milestones)
        validate_at = milestone if sweep.metric in VALIDATED else math.inf
        while True:
            result = self._train(validate_at, LONGEST_STEP_S)
            is_there = self.run.budget_spent >= milestone
            if is_there or result["done"] or time.monotonic() >= deadline:
                break
        if result["done"] and not isinstance(result.get(sweep.metric), int | float):
            hint = suggest(sweep.metric, result)
            raise UserError(f"metric: no figure is called '{sweep.metric}'. {hint}")
        if is_there and sweep.pbt:
            self.cleanup()  # it may go on in another process, which needs its folder
        result[SCORE] = result.get(sweep.metric, math.nan)
        return result | milestone_at(sweep, self.run.budget_spent) if is_there else result


def milestone_at(sweep: SweepSettings, budget_spent: float) -> Result:
    passed = [share for share in sweep.milestones if share <= budget_spent]
    return {MILESTONE: passed[-1], MILESTONES_PASSED: len(passed)} if passed else {}


def shares_to_report_at(sweep: SweepSettings) -> list[float]:
    """Without a twentieth just before a milestone, whose means would then cover few episodes."""
    kept = (t for t in TWENTIETHS if not any(0 <= m - t < 0.04 for m in sweep.milestones))
    return sorted([*kept, *sweep.milestones])


def _prepare(
    definition: Definition, digests: InputDigests, location: str | Path, name: str, point: Point
) -> Prepared:
    place = joined(location, name)
    saved = saved_policy(RunDirectory.open(place)) if RunDirectory.find(place) else None
    settings = definition.trial_settings(point, name, location)
    with PREPARING:
        prepared = prepare(settings, saved=saved)
    digests.require_unchanged(prepared)
    return prepared


@dataclass(frozen=True)
class RelayedStore:
    """A folder of the driver's machine, as a trial on another node reaches it."""

    driver: DriverNode
    store: ArrowStore

    def __str__(self) -> str:
        return str(self.store)

    def names(self, deep: bool = True) -> list[str]:
        return self.driver.call(partial(self.store.names, deep))

    def read(self, name: str) -> bytes | None:
        return self.driver.call(partial(self.store.read, name))

    def write(self, name: str, content: bytes) -> None:
        self.driver.call(partial(self.store.write, name, content))

    def delete(self, name: str) -> None:
        self.driver.call(partial(self.store.delete, name))
