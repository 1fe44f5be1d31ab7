"""Read CSV files as spreadsheets and meter portals save them."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.errors import DatasetError
from rlp_common.errors import FormatError
from rlp_common.notations import NUMBERS
from rlp_common.tables import plain_name, read_csv

MAX_MEGABYTES = 100
MAX_TITLE_LINES = 60
LARGEST_NUMBER = 1e12
_GROUPED = re.compile(r"[-+]?[1-9]\d?\d?\.\d{3}")

Rows = dict[int, list[str]]  # by line number, without the empty ones


@dataclass(frozen=True)
class Sheet:
    """Cells as text, under their columns' names. The index is the line number."""

    path: Path
    cells: pd.DataFrame
    delimiter: str

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def error(self, line: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.path}, line {line}: {problem}")

    def find(self, patterns: Mapping[str, str]) -> dict[str, str]:
        """For each key, the column whose name fits its pattern, if there is one."""
        found = {}
        for key, pattern in patterns.items():
            names = [name for name in self.cells.columns if re.fullmatch(pattern, name)]
            if len(names) > 1:
                raise DatasetError(
                    f"{self.path}: '{names[0]}' and '{names[1]}' name the same thing. Keep one."
                )
            if names:
                found[key] = names[0]
        return found

    def unused(self, used: Collection[str]) -> list[str]:
        """A note for each column that was not used, in case the user meant it to be read."""
        others = [name for name in self.cells.columns if name and name not in used]
        return [f"{self.path.name}: ignored the column '{name}'." for name in others]

    def text(self, column: str) -> pd.Series:
        if column not in self:
            raise DatasetError(f"{self.path}: the column '{column}' is missing. Add it.")
        if list(self.cells.columns).count(column) > 1:
            raise DatasetError(f"{self.path}: two columns are named '{column}'. Keep one.")
        return self.cells[column].str.strip()

    def numbers(self, column: str, allow_empty: bool = False, large: bool = False) -> pd.Series:
        """The column's values. An empty cell, where allowed, is NaN.

        `large` says that thousands are likelier than thousandths, as in a column of Wh.
        """
        text = self.text(column)
        values = self._values(text, large)
        for line, cell in text[~(values.abs() < LARGEST_NUMBER)].items():
            if cell:
                raise self.error(
                    line,
                    f"'{cell:.40}' under '{column}' is not a usable number. "
                    "Write it like 1234.5, with no unit.",
                )
            if not allow_empty:
                raise self.error(line, f"there is a gap: '{column}' is empty. Fill it in.")
        return values

    def _values(self, text: pd.Series, large: bool) -> pd.Series:
        """Parse a column. Its other cells, or else the file's, show what 1.234 or 1,234 means."""
        if self.delimiter != ";" and any("." in c and not _GROUPED.fullmatch(c) for c in text):
            with suppress(ValueError):  # the usual case, and by far the quickest
                return text.mask(text == "").astype(np.float64)
        by_point, by_comma = _parse(text, "."), _parse(text, ",")
        point_advantage = by_point.count() - by_comma.count()
        unclear = (by_point - by_comma).abs() > 0
        if not point_advantage and unclear.any():
            line = unclear.idxmax()
            mark = self._decimal_mark(text[line], by_point, by_comma, large)
            if mark is None:
                raise self.error(
                    line, f"'{text[line]}' could be a fraction or thousands. Write it like 1234.5."
                )
            point_advantage = 1 if mark == "." else -1
        return by_comma if point_advantage < 0 else by_point

    def _decimal_mark(
        self, unclear: str, by_point: pd.Series, by_comma: pd.Series, large: bool
    ) -> str | None:
        """Infer the decimal mark from the whole file, where the column is ambiguous."""
        mark, other = (".", ",") if "." in unclear else (",", ".")
        cells = pd.Series(self.cells.iloc[:2000].to_numpy().ravel()).str.strip()
        mark_advantage = _parse(cells, mark).count() - _parse(cells, other).count()
        hundreds = by_point[(by_point == by_comma) & (by_point.abs() >= 100)]
        fractions = np.minimum(by_point.abs(), by_comma.abs())[by_point != by_comma]
        if hundreds.nunique() >= (1 if large else 2) and fractions.max() < 100:
            return None if mark_advantage > 0 else other  # as with 1.074 among 800 and 937
        if mark_advantage:
            return mark if mark_advantage > 0 else other
        if large and self.delimiter not in ";,":
            return None
        if large and mark == self.delimiter:
            return other
        return mark if mark == ("," if self.delimiter == ";" else ".") else None


def _parse(text: pd.Series, decimal_mark: str) -> pd.Series:
    """NaN for each cell that isn't a number with this decimal mark."""
    codes, distinct = pd.factorize(text)
    values = np.array([NUMBERS.readings(each)[decimal_mark == ","] for each in distinct], float)
    return pd.Series(values[codes], index=text.index)


def read_sheet(
    path: Path,
    is_known: Callable[[str], object],
    expected: str,
    name_of: Callable[[str], str] = plain_name,
) -> Sheet:
    """Read the table under the line that names most known columns. `expected` describes them."""

    def known_in(cells: list[str]) -> int:
        return sum(bool(is_known(name_of(each))) for each in cells)

    rows, delimiter, header_line = read_rows(path, known_in)
    if not known_in(header := rows.get(header_line, [])):
        raise DatasetError(f"{path}: no line names the columns. Expected {expected}.")
    body = {line: cells for line, cells in rows.items() if line > header_line}
    delimiter = delimiter if len(header) > 1 else ";"  # in a lone column, a comma is decimal
    return sheet_of(path, [name_of(heading) for heading in header], body, delimiter)


def read_rows(path: Path, score: Callable[[list[str]], int]) -> tuple[Rows, str, int]:
    """The rows, the delimiter, and the header's line: the one near the top with the best score."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise DatasetError(f"{path}: is a workbook. Save its sheet as CSV.")
    try:
        file = read_csv(read_bytes(path), score, MAX_TITLE_LINES)
        return dict(file.rows()), file.delimiter, file.header_row
    except FormatError as error:
        raise DatasetError(f"{path}: {error}") from error


def sheet_of(path: Path, names: list[str], rows: Rows, delimiter: str) -> Sheet:
    if not rows:
        raise DatasetError(f"{path}: there are no rows under the header.")
    width = len(names)
    for line, cells in rows.items():
        if len(cells) == width:
            continue
        if any(map(str.strip, cells[width:])):
            raise DatasetError(
                f"{path}, line {line}: {len(cells)} cells under {width} column names. "
                f"Put quotes round any cell that holds a '{delimiter}'."
            )
        cells[:] = cells[:width] + [""] * (width - len(cells))
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)
    return Sheet(path, table, delimiter)


def read_bytes(path: Path, megabytes: int = MAX_MEGABYTES) -> bytes:
    try:
        if path.stat().st_size > megabytes * 1e6:
            raise DatasetError(f"{path}: is larger than {megabytes} MB. Use a shorter period.")
        return path.read_bytes()
    except OSError as error:
        raise DatasetError(f"{path}: can't be read ({error.strerror}).") from error
