"""How the runs and sweeps at a location stand now, read as plain data while they are written."""

import json
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from rl_platform.config.overrides import by_dotted_key
from rl_platform.config.sweep import trial_name
from rl_platform.core.errors import UserError
from rl_platform.reports.bottleneck import Bottleneck, bottleneck, recent_change
from rl_platform.reports.listing import Entry, baseline_in, entry_at, list_runs
from rl_platform.runs.rows import RESULTS, Row, sampled_rows
from rl_platform.runs.storage.folder import EVENTS, reaching
from rl_platform.runs.storage.locations import last_part, persistent_location
from rl_platform.runs.storage.stores import ArrowStore, Store
from rl_platform.runs.sweep_record import SweepRecord

# Each limit of the budget, with the total that it bounds and the size of its unit.
BUDGETS = {
    "stop.steps": ("timesteps_total", 1),
    "stop.episodes": ("episodes_total", 1),
    "stop.minutes": ("time_total_s", 60),
}
LARGEST_FIGURE = 1e100
# What files of the wrong shape can raise. They may be damaged, or a stranger's.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Status:
    """A run or a sweep. A figure that is not known is None."""

    name: str
    kind: str
    state: str
    done: float | None = None  # the spent share of its budget
    seconds_left: float | None = None
    steps_per_s: float | None = None
    bottleneck: Bottleneck | None = None
    restarts: float | None = None
    best: float | None = None
    baseline: tuple[str, float] | None = None
    rows: list[Row] = field(default_factory=list)
    note: str = ""  # why it failed, or how many of a sweep's trials have ended

    @property
    def is_live(self) -> bool:
        return self.state in ("starting", "running", "evaluating")

    @property
    def age_s(self) -> float:
        """Of its last row. That of a run in a store is as old as its last checkpoint."""
        return time.time() - self.rows[-1].get("timestamp", time.time()) if self.rows else 0


class Snapshot(NamedTuple):
    own: Status | None  # None for a folder that is neither a run nor a sweep
    members: list[Status]  # a folder's runs and sweeps, or a sweep's trials
    left_out: int = 0


class Watcher:
    def __init__(self, location: str) -> None:
        self.location = location
        self._stores: dict[str, Store] = {}
        self._cache: dict[str, tuple[object, Status]] = {}

    def snapshot(self, most: int | None = None) -> Snapshot:
        """With at most `most` members: running ones, then the newest runs or the best trials."""
        place = persistent_location(self.location)
        folder = place if isinstance(place, Path) else None
        with reaching(self.location):
            entry = entry_at(last_part(str(place)), str(place), self._store(str(place)), folder)
            if entry and entry["kind"] == "run":
                return Snapshot(self._status(entry), [])
            own = self._status(entry) if entry else None
            if own and own.state == "unreadable":
                return Snapshot(own, [])
            entries = self._trials(entry)[1] if entry else list_runs(self.location)[::-1]
            entries.sort(key=lambda each: each["state"] != "running")
            members = list(map(self._status, entries[:most]))
        return Snapshot(own, members, len(entries) - len(members))

    def _store(self, location: str) -> Store:
        if location not in self._stores:
            self._stores[location] = ArrowStore.at(location)
        return self._stores[location]

    def _status(self, entry: Entry) -> Status:
        """Rows are read again only if they may have changed, as a store's come with a download."""
        location, bare = entry["location"], Status(entry["name"], entry["kind"], entry["state"])
        is_growing = entry["state"] == "running" and (
            entry["kind"] == "sweep" or "://" not in location
        )
        if is_growing or self._cache.get(location, [None])[0] != entry:
            try:
                is_run = entry["kind"] == "run"
                status = _run(bare, self._store(location)) if is_run else self._sweep(bare, entry)
            except (UserError, *DAMAGE):
                status = replace(bare, state="unreadable")
            self._cache[location] = entry, status
        return self._cache[location][1]

    def _trials(self, sweep: Entry) -> tuple[SweepRecord, list[Entry]]:
        """A sweep's record, and the trials that have begun, in the order of its ranking."""
        record = SweepRecord.model_validate(_read(self._store(sweep["location"]), "sweep.json"))
        begun = {entry["name"]: entry for entry in list_runs(sweep["location"])}
        ended = {name: {"state": outcome.state} for name, outcome in record.outcomes.items()}
        names = (
            trial_name(point, n) for point in record.ranked() for n in range(record.sweep.seeds)
        )
        return record, [begun[name] | ended.get(name, {}) for name in names if name in begun]

    def _sweep(self, bare: Status, entry: Entry) -> Status:
        record, trials = self._trials(entry)
        total, ended = record.sweep.size * record.sweep.seeds, len(record.outcomes)
        under_way = [self._status(each) for each in trials if each["name"] not in record.outcomes]
        done = ended + sum(each.done or 0 for each in under_way)
        live = [each for each in under_way if each.is_live]
        durations = [
            each.rows[-1]["time_total_s"] + each.seconds_left
            for each in live
            if each.seconds_left is not None
        ]
        leader = self._status(trials[0]) if trials else bare
        return replace(
            bare,
            done=done / total,
            seconds_left=(total - done) * fmean(durations) / len(live) if durations else None,
            steps_per_s=sum(each.steps_per_s or 0 for each in live) or None,
            best=_number(entry["best_score"]),
            baseline=leader.baseline if record.sweep.metric.endswith("validation_return") else None,
            rows=leader.rows,
            note=f"{ended} of {total} trials have ended.",
        )


def _run(bare: Status, store: Store) -> Status:
    record = _read(store, "run.json")
    numbers = map(_numbers, sampled_rows(store.read(RESULTS) or b""))
    rows = [row for row in numbers if row.keys() >= {"timesteps_total", "time_total_s"}]
    status = replace(
        bare,
        rows=rows,
        best=_number(record.get("best_score")),
        baseline=baseline_in(record),
        note=_last_event(store) if bare.state == "failed" else "",
    )
    if not rows:
        return replace(status, state="starting") if status.is_live else status
    settings, last = by_dotted_key(_read(store, "params.json")), rows[-1]
    limits = {key: settings[at] * unit for at, (key, unit) in BUDGETS.items() if settings.get(at)}
    shares = [min(1.0, last.get(key, 0) / limit) for key, limit in limits.items()]
    elapsed = recent_change(rows, "time_total_s")
    status = replace(
        status,
        done=1.0 if last.get("done") else _number(max(shares, default=None)),
        steps_per_s=_number(recent_change(rows, "timesteps_total") / elapsed) if elapsed else None,
        bottleneck=bottleneck(rows, settings),
        restarts=last.get("restarts"),
        best=last.get("best_validation_return", status.best),
    )
    if not status.is_live:
        return status
    if last.get("done"):
        return replace(status, state="evaluating")
    waits = [
        max(0, limit - last[key]) * elapsed / gained
        for key, limit in limits.items()
        if (gained := recent_change(rows, key)) > 0
    ]
    return replace(status, seconds_left=_number(min(waits, default=None)))


def _read(store: Store, name: str) -> dict[str, Any]:
    return json.loads(store.read(name) or b"{}")


def _last_event(store: Store) -> str:
    return (store.read(EVENTS) or b"").decode(errors="replace").strip().rpartition("\n")[2]


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and abs(value) < LARGEST_FIGURE else None


def _numbers(row: Row) -> Row:
    return {key: value for key, value in row.items() if _number(value) is not None}
