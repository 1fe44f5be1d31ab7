"""Read runs and sweeps, and group the runs that differ only in their seed."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from rl_platform.config.overrides import by_dotted_key
from rl_platform.config.sweep import trial_name
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import estimate
from rl_platform.runs.directory import RunDirectory, SweepDirectory, source_of
from rl_platform.runs.rows import Row, read_rows
from rl_platform.runs.storage.locations import joined
from rl_platform.runs.sweep_record import SweepRecord

# These don't decide a run's group. The unit of noise is measured anew with each seed.
UNIMPORTANT = ("seed", "output.", "resources.", "faults.", "algorithm.noise_unit")


@dataclass(frozen=True)
class Run:
    directory: RunDirectory
    state: str  # as in run.json, or a sweep's "pruned"
    settings: dict[str, Any]  # by dotted key
    curves: pd.DataFrame
    evaluation: dict[str, Any]
    source: str  # the environment, scenario or dataset, as the settings name it
    inputs: Mapping[str, str]  # the digest of what that name stood for
    sweep: SweepRecord | None = None  # of which it is a trial
    rank: int = 0  # of its point in that sweep, from 0


class Results(NamedTuple):
    """What `load_results` gives. All three frames have a `setting` column."""

    runs: pd.DataFrame  # a row for each run: its state, final figures and settings
    curves: pd.DataFrame  # every row of every run's metrics
    summary: pd.DataFrame  # a row for each setting, over its training seeds


class Study:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs = _with_differing_inputs(runs)
        keys = dict.fromkeys(key for run in runs for key in run.settings)
        self.differing = [
            key
            for key in keys
            if not key.startswith(UNIMPORTANT)
            and len({shown(run.settings.get(key, "")) for run in runs}) > 1
        ]
        groups: dict[tuple[str, ...], list[Run]] = {}
        for run in runs:
            groups.setdefault(self._values(run, self.differing), []).append(run)
        naming = self._keys_that_tell_apart()
        self.groups = {self._name(each[0], naming): each for each in groups.values()}

    @classmethod
    def read(cls, locations: Sequence[str]) -> "Study":
        if not locations:
            raise UserError("Name at least one run or sweep.")
        runs = {str(run.directory.location): run for each in locations for run in _runs_at(each)}
        if not runs:
            raise UserError(f"{locations[0]}: no trial of this sweep has begun.")
        return cls(list(runs.values()))

    def results(self) -> Results:
        labelled = [
            ({"run": str(run.directory.location), "setting": name}, run)
            for name, runs in self.groups.items()
            for run in runs
        ]
        rows = [
            labels | {"state": run.state} | _numbers(run.evaluation) | run.settings
            for labels, run in labelled
        ]
        curves = [run.curves.assign(**labels) for labels, run in labelled]
        return Results(pd.DataFrame(rows), pd.concat(curves, ignore_index=True), self.summary())

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([{"setting": name} | _over_seeds(r) for name, r in self.groups.items()])

    def _keys_that_tell_apart(self) -> list[str]:
        """A few settings that are enough to name the groups, preferring names and ids."""
        chosen: list[str] = []

        def distinguished(keys: list[str]) -> int:
            return len({self._values(run, keys) for run in self.runs})

        for key in sorted(self.differing, key=lambda key: not key.endswith((".name", ".id"))):
            if distinguished([*chosen, key]) > distinguished(chosen):
                chosen.append(key)
        shared = all(key in run.settings for run in self.runs for key in self.differing)
        return self.differing if shared and len(self.differing) <= 3 else chosen

    @staticmethod
    def _values(run: Run, keys: list[str]) -> tuple[str, ...]:
        return tuple(shown(run.settings.get(key, "")) for key in keys)

    @staticmethod
    def _name(run: Run, keys: list[str]) -> str:
        if parts := [f"{key}={shown(run.settings[key])}" for key in keys if key in run.settings]:
            return " ".join(parts)
        return f"{run.settings['algorithm.name']} on {run.source}"


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _runs_at(location: str) -> Iterator[Run]:
    if not SweepDirectory.find(location):
        yield read_run(RunDirectory.open(location))
        return
    sweep = SweepDirectory.open(location)
    yield from trials_of(sweep, SweepRecord.read(sweep))


def trials_of(sweep: SweepDirectory, record: SweepRecord) -> Iterator[Run]:
    """Those that have begun, in the order of the ranking."""
    for rank, point in enumerate(record.ranked()):
        for name in (trial_name(point, repeat) for repeat in range(record.sweep.seeds)):
            if RunDirectory.find(trial := joined(sweep.location, name)):
                outcome = record.outcomes.get(name)
                run = read_run(RunDirectory.open(trial), outcome.state if outcome else None)
                yield replace(run, sweep=record, rank=rank)


def read_run(
    directory: RunDirectory, state: str | None = None, rows: list[Row] | None = None
) -> Run:
    """`state` and `rows` take the place of those in its files."""
    folder, state = directory.path, state or directory.record()["state"]
    try:
        rows = read_rows(folder) if rows is None else rows
        # A run that was resumed and then interrupted has an outdated evaluation.json.
        scored = state == "finished"
        evaluation = json.loads((folder / "evaluation.json").read_bytes()) if scored else {}
    except (OSError, ValueError) as error:
        raise UserError(f"{directory.location}: its results can't be read ({error}).") from error
    settings, inputs = directory.settings(), directory.record()["inputs"]
    flat = by_dotted_key(settings.model_dump(mode="json"))
    return Run(
        directory, state, flat, pd.DataFrame(rows), evaluation, source_of(settings.env), inputs
    )


def _with_differing_inputs(runs: Sequence[Run]) -> list[Run]:
    """Add input digests to the settings of runs whose same-named inputs had different contents."""
    versions = Counter(source for source, _ in {(run.source, shown(run.inputs)) for run in runs})

    def labelled(run: Run) -> Run:
        digests = {f"inputs.{name}": digest[:8] for name, digest in run.inputs.items()}
        return replace(run, settings=run.settings | digests)

    return [labelled(run) if versions[run.source] > 1 else run for run in runs]


def _numbers(figures: Mapping[str, Any]) -> dict[str, float]:
    return {key: value for key, value in figures.items() if isinstance(value, int | float)}


def _over_seeds(runs: list[Run]) -> dict[str, Any]:
    """Mean return and margin over training seeds. Runs that share a seed count as one sample."""
    finished = [run for run in runs if run.evaluation]
    returns = pd.Series([run.evaluation["return_mean"] for run in finished], dtype=float)
    by_seed = returns.groupby([run.settings["seed"] for run in finished]).mean()
    mean, margin = estimate(by_seed) if finished else (None, None)
    failed = sum(run.state == "failed" for run in runs)
    return {
        "return_mean": mean,
        "return_margin": margin,
        "seeds": len(by_seed),
        "failed": failed,
        "unfinished": len(runs) - len(finished) - failed,
    }
