"""Read a run's rows of metrics, which it keeps twice: in result.json and in progress.csv."""

import csv
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

Row = dict[str, Any]

RESULTS, TABLE = "result.json", "progress.csv"
ITERATION = "training_iteration"
TEXT_COLUMNS = ("date", "trial_id")
SAMPLED_ROWS = 200


def read_rows(folder: Path) -> list[Row]:
    """The rows in order. One that result.json has lost to damage comes from progress.csv."""
    rows = {row[ITERATION]: row for row in _json_rows(_whole_lines(folder / RESULTS))}
    for cells in csv.DictReader(_whole_lines(folder / TABLE)):
        with suppress(KeyError, TypeError, ValueError):  # a damaged header or line
            if int(cells[ITERATION]) not in rows:
                rows[int(cells[ITERATION])] = _typed(cells)
    return [rows[iteration] for iteration in sorted(rows)]


def sampled_rows(results: bytes) -> list[Row]:
    """Evenly spaced rows from the content of a result.json, with its first and last whole ones."""
    if not (size := results.rfind(b"\n") + 1):
        return []
    offsets = range(0, size, max(1, size // SAMPLED_ROWS))
    starts = sorted({results.rfind(b"\n", 0, offset) + 1 for offset in (*offsets, size - 1)})
    return list(_json_rows(results[start : results.index(b"\n", start)] for start in starts))


def _json_rows(lines: Iterable[str | bytes]) -> Iterator[Row]:
    for line in lines:
        with suppress(ValueError):
            if isinstance(row := json.loads(line), dict) and isinstance(row.get(ITERATION), int):
                yield row


def _whole_lines(path: Path) -> list[str]:
    text = path.read_text("utf-8", errors="replace") if path.exists() else ""
    return [line for line in text.split("\n")[:-1] if "\0" not in line]


def _typed(cells: dict[str, str]) -> Row:
    def value(text: str) -> float:
        if text in ("True", "False"):
            return text == "True"
        return int(text) if text.lstrip("-").isdecimal() else float(text)

    if None in cells or None in cells.values():
        raise ValueError("The line doesn't fit the header.")
    return {k: text if k in TEXT_COLUMNS else value(text) for k, text in cells.items() if text}
