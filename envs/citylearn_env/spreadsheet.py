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
LARGEST_NUMBER = 1e12


@dataclass(frozen=True)
class Sheet:
    """Cells as text. Columns have plain names, such as `load_kwh`; the index is the line number."""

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
        """A note for each other column, in case it was meant to be read."""
        others = [name for name in self.cells.columns if name and name not in used]
        return [f"{self.path.name}: ignored the column '{name}'." for name in others]

    def text(self, column: str) -> pd.Series:
        if column not in self:
            raise DatasetError(f"{self.path}: the column '{column}' is missing. Add it.")
        if list(self.cells.columns).count(column) > 1:
            raise DatasetError(f"{self.path}: two columns are named '{column}'. Keep one.")
        return self.cells[column].str.strip()

    def numbers(self, column: str, allow_empty: bool = False) -> pd.Series:
        """The column's values. An empty cell, where allowed, is NaN."""
        text = self.text(column)
        values = self._values(text)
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

    def _values(self, text: pd.Series) -> pd.Series:
        """1.234 and 1,234 can be read two ways. The column decides, or else the whole file."""
        if self.delimiter != ";":
            with suppress(ValueError):  # the usual case, and by far the quickest
                return text.astype(np.float64)
        by_point, by_comma = _parse(text, "."), _parse(text, ",")
        lead = by_point.count() - by_comma.count()
        unclear = text[(by_point - by_comma).abs() > 0]
        if not lead and not unclear.empty:
            cells = pd.Series(self.cells.to_numpy().ravel()).str.strip()
            lead = _parse(cells, ".").count() - _parse(cells, ",").count()
            usual_mark = "," if self.delimiter == ";" else "."
            if not lead and usual_mark not in unclear.iloc[0]:
                raise self.error(
                    unclear.index[0],
                    f"'{unclear.iloc[0]}' could be a fraction or thousands. Write it like 1234.5.",
                )
        return by_comma if lead < 0 or (not lead and self.delimiter == ";") else by_point


def _parse(text: pd.Series, decimal_mark: str) -> pd.Series:
    """NaN for each cell that isn't a number with this decimal mark."""
    codes, distinct = pd.factorize(text)
    values = np.array([NUMBERS.readings(each)[decimal_mark == ","] for each in distinct], float)
    return pd.Series(values[codes], index=text.index)


def read_sheet(path: Path, is_known: Callable[[str], object], expected: str) -> Sheet:
    """Read the table under the line that names most known columns. `expected` describes them."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise DatasetError(f"{path}: is a workbook. Save its sheet as CSV.")
    try:
        file = read_csv(
            read_bytes(path), lambda cells: sum(bool(is_known(plain_name(each))) for each in cells)
        )
        rows = {line: cells for line, cells in file.rows() if line >= file.header_row}
    except FormatError as error:
        raise DatasetError(f"{path}: {error}") from error
    names = [plain_name(heading) for heading in rows.pop(file.header_row, [])]
    if not any(map(is_known, names)):
        raise DatasetError(f"{path}: no line names the columns. Expected {expected}.")
    delimiter = file.delimiter if len(names) > 1 else ";"  # in a lone column, a comma is decimal
    if not rows:
        raise DatasetError(f"{path}: there are no rows under the header.")
    width = len(names)
    for line, cells in rows.items():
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
