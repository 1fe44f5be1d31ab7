"""What is checked before a sweep's trials begin, beyond their settings."""

import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from rl_platform.config import Settings, presets
from rl_platform.config.env import EnvSettings
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError, suggest
from rl_platform.runs.directory import RunDirectory, SweepDirectory, source_of
from rl_platform.sweeps.definition import Definition
from rl_platform.training.display import Display
from rl_platform.training.resolution import Prepared, prepare
from rl_platform.training.run import Run
from rl_platform.workers.host import LocalHost

VALIDATED = ("best_validation_return", "validation_return")
IN_EVERY_RUN = ("episode_return_mean", "episode_len_mean", "time_total_s", "steps_per_s")
SHORTEST_PROBE_S, LONGEST_PROBE_S = 2, 30


class InputDigests:
    """The content of each scenario, dataset or environment that a sweep's trials have used."""

    def __init__(self, folder: SweepDirectory | None = None) -> None:
        self._first: dict[str, Mapping[str, str]] = {}
        for place in map(folder.place_of, folder.trial_names()) if folder else ():
            with suppress(UserError):  # it has not begun, or will say itself what is wrong
                run = RunDirectory.open(place)
                self._first.setdefault(_key(run.settings().env), run.record()["inputs"])

    def require_unchanged(self, prepared: Prepared) -> None:
        source, inputs = source_of(prepared.settings.env), prepared.task.inputs
        first = self._first.setdefault(_key(prepared.settings.env), inputs)
        if changed := [name for name in first if inputs.get(name) != first[name]]:
            raise UserError(
                f"{source}: the {changed[0]} has changed since the sweep began, so its trials "
                "would not be comparable. Undo the edit, or start a new sweep."
            )


def _key(env: EnvSettings) -> str:
    """A key that identifies an environment, including its arguments."""
    return f"{source_of(env)} {getattr(env, 'args', '')}"


def require_runnable(definition: Definition, digests: InputDigests) -> None:
    """Refuse a sweep whose every trial would fail. This also imports the modules to be sent."""
    kinds: dict[str, Settings] = {}
    for settings in map(definition.settings, definition.corners()):
        names = settings.algorithm.name, settings.schedule.name, settings.cost_limit is None
        kinds.setdefault(f"{settings.env} {settings.network} {names}", settings)
    prepared, errors = [], []
    for settings in kinds.values():
        try:
            prepared.append(prepare(settings))
        except Exception as error:  # the user's environment may raise anything
            errors.append(error)
    if not prepared and not isinstance(errors[0], UserError):
        raise errors[0]
    try:
        if not prepared:
            raise errors[0]
        for each in prepared:
            digests.require_unchanged(each)
        _require_metric(definition.sweep.metric, [each.settings for each in prepared])
    except UserError as error:
        raise UserError(f"{definition.source}: {error}") from error


def _require_metric(metric: str, kinds: list[Settings]) -> None:
    """Refuse a metric that no trial would report, finding the columns by a short run."""
    columns = {*VALIDATED, *IN_EVERY_RUN}
    for settings in kinds:
        if metric in columns or settings.algorithm.name == "rllib":  # which needs a cluster
            return
        try:
            columns |= _columns_of_a_short_run(settings, metric)
        except Exception:  # the trials will fail too, and say why
            return
    if metric not in columns:
        hint = suggest(metric, sorted(columns))
        raise UserError(f"metric: no figure is called '{metric}'. {hint}")


def _columns_of_a_short_run(settings: Settings, metric: str) -> set[str]:
    """The metric columns of a short run, which stops as soon as `metric` appears."""
    here = {"actors": 0, "learners": 1, "stop.target": None, "output.metrics_every_s": 0.05}
    settings = presets.changed(settings, here | {"evaluation.validation_episodes": 1})
    prepared = prepare(presets.with_new_budget(settings, LONGEST_PROBE_S / 60, None))
    with tempfile.TemporaryDirectory(prefix="rlp-") as scratch:
        (directory := RunDirectory(Path(scratch))).begin(prepared.settings, {}, {})
        with closing(Run(prepared, LocalHost(), directory, Display(), CallbackList())) as run:
            while not run.ending:
                row = run.step()
                has_learned = row["episodes_total"] and row["updates_total"]
                if metric in row or (has_learned and row["time_total_s"] >= SHORTEST_PROBE_S):
                    return {key for key, value in row.items() if isinstance(value, int | float)}
    return {metric}  # it may yet come
