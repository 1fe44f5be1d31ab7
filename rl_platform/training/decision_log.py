"""Reads a CSV log of past decisions."""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from rl_platform.algorithms.imitation import Decisions
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.columns import column_names, from_columns
from rl_platform.core.spaces.conformance import checker
from rl_platform.core.spaces.masks import find_mask
from rl_platform.experience.rules import flat_action
from rlp_common.errors import FormatError
from rlp_common.notations import NUMBERS
from rlp_common.tables import read_csv

MOST_BYTES, MOST_VALUES = 100_000_000, 200_000_000
DECISION, CHOSEN = "decision", "chosen"
TRUTHS = {"true": 1.0, "false": 0.0}


class Log:
    """A CSV log. Headings are matched in any letter case, and other columns are ignored."""

    def __init__(self, path: Path, expected: Sequence[str]) -> None:
        self.path, known = path, {name.casefold() for name in expected}
        try:
            if path.stat().st_size > MOST_BYTES:
                raise FormatError(f"is over the limit of {MOST_BYTES:,} bytes. Keep fewer rows.")
            file = read_csv(
                path.read_bytes(), lambda cells: sum(c.strip().casefold() in known for c in cells)
            )
            (_, header), *self.rows = (row for row in file.rows() if row[0] >= file.header_row)
        except OSError as error:
            raise self.fault(f"can't be read ({error.strerror}). Name a CSV file.") from error
        except FormatError as error:
            raise self.fault(str(error)) from error
        except ValueError as error:
            raise self.fault("has no header. Name its columns in its first row.") from error
        self.delimiter = file.delimiter
        self.headings = [cell.strip().casefold() for cell in header]
        for line, cells in self.rows:
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise self.fault(f"row {line} has {len(cells)} cells. Give it {len(header)}.")

    def has(self, name: str) -> bool:
        return name.casefold() in self.headings

    def texts(self, name: str) -> list[str]:
        if not self.has(name):
            raise self.fault(f"has no column '{name}'. Add it. {suggest(name, self.headings)}")
        if self.headings.count(name.casefold()) > 1:
            raise self.fault(f"has two columns '{name}'. Remove one.")
        column = self.headings.index(name.casefold())
        return [cells[column].strip() for _, cells in self.rows]

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """The named columns as numbers, `[row, name]`. The whole file has one decimal mark."""
        columns = [self.texts(name) for name in names]
        readings = {text: NUMBERS.readings(text) for text in set(chain(*columns))}
        convention = 0 if self.delimiter == "," else NUMBERS.convention(readings)
        values = {text: _value(text, pair, convention) for text, pair in readings.items()}
        table = np.array([[values[text] for text in column] for column in columns], float).T
        for row, column in np.argwhere(~(np.abs(table) <= np.finfo(np.float32).max))[:1]:
            text = columns[column][row]
            remedy = NUMBERS.advice if None not in readings[text] else "Give a finite number."
            raise self.fault(f"row {self.rows[row][0]}: {names[column]} is {text!r:.40}. {remedy}")
        return table.reshape(len(self.rows), len(names))

    def fault(self, what: str) -> UserError:
        return UserError(f"{self.path}: {what}")


def _value(
    text: str, pair: tuple[float | None, float | None], convention: int | None
) -> float | None:
    if text.casefold() in TRUTHS:
        return TRUTHS[text.casefold()]
    if convention is not None:
        return pair[convention]
    readings = {each for each in pair if each is not None}
    return readings.pop() if len(readings) == 1 else None


def choices_in(log: Log, features: Sequence[str]) -> Decisions:
    """Read a log with a row per candidate. A decision's rows are adjacent, and one is chosen."""
    table, chosen = log.numbers(features), log.numbers([CHOSEN])[:, 0]
    sizes = [len(list(rows)) for _, rows in groupby(log.texts(DECISION))]
    if len(sizes) * (most := max(sizes, default=1)) * (len(features) + 1) > MOST_VALUES:
        raise log.fault(f"has too many decisions for {most:,} candidates in one. Keep fewer.")
    mask = np.arange(most) < np.array(sizes, int)[:, None]
    observation, marks = (
        np.zeros((*mask.shape, len(features) + 1), np.float32),
        np.zeros(mask.shape),
    )
    observation[mask], marks[mask] = np.column_stack([table, mask.nonzero()[1]]), chosen
    for decision in np.flatnonzero((np.count_nonzero(marks, axis=1) != 1) | (marks.sum(1) != 1))[
        :1
    ]:
        raise log.fault(
            f"row {log.rows[sum(sizes[:decision])][0]}: this decision needs one row with "
            f"{CHOSEN} 1, and 0 in its others. Keep a decision's rows together."
        )
    action, active = marks.argmax(1).reshape(-1, 1, 1), np.ones((len(sizes), 1), bool)
    return Decisions(observation[:, None], action, active, mask[:, None])


def actions_in(log: Log, spaces: Spaces, names: Sequence[str]) -> Decisions:
    """Read a log with a row per decision, which has observation and action columns."""
    (seen_space,), (action_space,), count = spaces.observations, spaces.actions, len(log.rows)
    seen, done = log.numbers(names), log.numbers(column_names(action_space, "action"))
    observation: Any = np.zeros((count, 1, *spaces.observation_shape), spaces.observation_dtype)
    mask = None if spaces.full_mask is None else np.tile(spaces.full_mask, (count, 1, 1))
    action, check = np.zeros((count, 1, spaces.action_size)), checker(seen_space)
    for row, (line, _) in enumerate(log.rows):
        if fault := check(value := from_columns(seen_space, seen[row])):
            raise log.fault(f"row {line} has {fault.rstrip(',')}. Correct it.")
        spaces.encode_observation(0, value, observation[row, 0])
        if mask is not None:
            spaces.encode_mask(0, find_mask(value, {}), mask[row, 0])
        try:
            action[row, 0] = flat_action(spaces, 0, from_columns(action_space, done[row]))
        except ValueError:
            raise log.fault(
                f"row {line}: its action is not in {action_space}. Correct it."
            ) from None
    return Decisions(observation, action, np.ones((count, 1), bool), mask)
