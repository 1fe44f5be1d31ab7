"""What a trial does, on whichever node Tune gives it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rl_platform.cluster.plan import Plan
from rl_platform.cluster.tune.trainable import BUDGET_SPENT, Report, TrialContext
from rl_platform.config import Settings
from rl_platform.core.errors import UserError, suggest
from rl_platform.runs.rows import Row
from rl_platform.runs.storage.locations import Location
from rl_platform.runs.storage.stores import ArrowStore
from rl_platform.training import launch
from rl_platform.training.display import Display
from rl_platform.training.hosting import Announce, Hosting, local_host


class Reporter(Display):
    def __init__(self, context: TrialContext) -> None:
        self.context = context
        self.latest: Row = {}

    def show(self, row: Row, budget_spent: float) -> None:
        self.latest = row | {BUDGET_SPENT: budget_spent}
        if not row["done"]:
            self.context.report(self.latest)


@dataclass(frozen=True)
class RelayedStore:
    """A folder of the driver's machine, as a trial on another node reaches it."""

    context: TrialContext
    store: ArrowStore

    def __str__(self) -> str:
        return str(self.store)

    def names(self, deep: bool = True) -> list[str]:
        return self.context.run_on_drivers_node(partial(self.store.names, deep))

    def read(self, name: str) -> bytes | None:
        return self.context.run_on_drivers_node(partial(self.store.read, name))

    def write(self, name: str, content: bytes) -> None:
        self.context.run_on_drivers_node(partial(self.store.write, name, content))

    def delete(self, name: str) -> None:
        self.context.run_on_drivers_node(partial(self.store.delete, name))


def train(
    prepared: launch.Prepared, plan: Plan, location: str | Path, metric: str, context: TrialContext
) -> Report:
    """Train a trial, from its last checkpoint if it has one."""

    @contextmanager
    def host_factory(settings: Settings, run_name: str, announce: Announce) -> Iterator[Hosting]:
        on_ray = settings.actors or settings.algorithm.name == "rllib"
        host = context.host(plan, run_name, announce) if on_ray else local_host(settings)
        yield host, context.stop_requested
        context.raise_if_stopped()

    reporter = Reporter(context)
    place: Location = location
    if isinstance(location, Path) and not context.is_on_drivers_node():
        place = RelayedStore(context, ArrowStore.at(location))
    result = launch.start_or_resume(prepared, place, reporter, host_factory)
    if not isinstance(reporter.latest.get(metric), int | float):
        raise UserError(
            f"metric: no figure is called '{metric}'. {suggest(metric, reporter.latest)}"
        )
    return reporter.latest | {"unseen_return": result.evaluation["return_mean"]}
