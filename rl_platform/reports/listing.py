"""The runs and sweeps in a folder of results, with the state of each."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rl_platform.core.errors import UserError
from rl_platform.reports.tables import Table, score_text
from rl_platform.runs.storage.folder import is_locked, reaching
from rl_platform.runs.storage.lease import is_leased
from rl_platform.runs.storage.locations import joined, persistent_location
from rl_platform.runs.storage.stores import ArrowStore, Store

Entry = dict[str, Any]
FIGURES: dict[str, Callable[[float], str]] = {
    "steps": "{:,}".format,
    "seconds": "{:,.0f}".format,
    "best_score": score_text,
}


def list_runs(root: str) -> list[Entry]:
    """An entry for each run and sweep, oldest first."""
    place = persistent_location(root)
    if isinstance(place, Path) and not place.is_dir():
        raise UserError(f"{root}: there is no such folder. Train something, or check the path.")
    store = ArrowStore.at(place) if isinstance(place, Path) else place
    assert isinstance(store, ArrowStore)
    with reaching(root):
        names = store.names(deep=False)
    folders = {name: place / name if isinstance(place, Path) else None for name in names}
    entries = (
        entry_at(name, joined(str(place), name), store.below(name), path)
        for name, path in folders.items()
    )
    return sorted(filter(None, entries), key=lambda entry: (entry["started"], entry["name"]))


def as_table(root: str, entries: list[Entry]) -> Table:
    def row(entry: Entry) -> list[str]:
        figures = ["" if entry[k] is None else write(entry[k]) for k, write in FIGURES.items()]
        started = entry["started"][:16].replace("T", " ")
        return [entry["name"], entry["kind"], entry["state"], started, *figures]

    columns = ["name", "kind", "state", "started", "steps", "seconds", "best score"]
    unfinished = any(entry["state"] in ("stopped", "killed", "failed") for entry in entries)
    notes = ["'rlp resume' continues one that was stopped or killed, or failed."] * unfinished
    return Table(f"Runs in {root}", columns, list(map(row, entries)), notes)


def baseline_in(record: dict[str, Any]) -> tuple[str, float] | None:
    """The best baseline in a run's record, with its return on the best policy's episodes."""
    match record.get("baseline"):
        case [str(name), float(score)] if math.isfinite(score):
            return name, score
    return None


def entry_at(name: str, location: str, store: Store, path: Path | None) -> Entry | None:
    """None if the folder is neither a run nor a sweep."""
    entry: Entry = {"name": name, "location": location, "kind": "run", "started": ""}
    entry |= {"state": "unreadable"} | dict.fromkeys(FIGURES)
    try:
        records = ((kind, store.read(f"{kind}.json")) for kind in ("run", "sweep"))
        kind, content = next((each for each in records if each[1] is not None), (None, None))
        if content is None:
            return None
        record = json.loads(content)
        state = str(record["state"])
        if state == "running" and not ((path and is_locked(path)) or is_leased(store)):
            state = "killed"
        figures = {key: record[key] + 0 for key in FIGURES if record.get(key) is not None}
        return entry | figures | {"kind": kind, "state": state, "started": str(record["started"])}
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return entry
