"""Read CSV files as spreadsheets and meter portals save them."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.errors import DatasetError

MAX_MEGABYTES = 100
MAX_TITLE_LINES = 30
LARGEST_NUMBER = 1e12
DELIMITERS = ";,\t|"  # the first wins in a file of one column, where commas are decimal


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
    group = r"[,\s'’]" if decimal_mark == "." else r"[.\s'’]"
    number = rf"[-+]?([1-9]\d?\d?({group}\d{{3}})+|\d*)([{decimal_mark}]\d*)?([eE][-+]?\d+)?"
    text = text.str.normalize("NFKC").str.replace("−", "-")
    digits = text.str.replace(group, "", regex=True).str.replace(decimal_mark, ".")
    values = pd.to_numeric(digits.where(text.str.fullmatch(number)), errors="coerce")
    return values.astype(np.float64)


def read_sheet(path: Path, is_known: Callable[[str], object], expected: str) -> Sheet:
    """Read the table under the line that names most known columns. `expected` describes them."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise DatasetError(f"{path}: is a workbook. Save its sheet as CSV.")
    text = _read_text(path)
    try:
        delimiter, header_line, names = _find_header(text, is_known)
        if not any(map(is_known, names)):
            raise DatasetError(f"{path}: no line names the columns. Expected {expected}.")
        rows = {
            line: cells
            for line, cells in _records(text, delimiter)
            if line > header_line and "".join(cells).strip(DELIMITERS + " ")
        }
    except csv.Error as error:
        raise DatasetError(f"{path}: can't be read as CSV ({error}). Check its quotes.") from error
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


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise DatasetError(f"{path}: is larger than {MAX_MEGABYTES} MB. Use a shorter period.")
        return path.read_bytes()
    except OSError as error:
        raise DatasetError(f"{path}: can't be read ({error.strerror}).") from error


def _read_text(path: Path) -> str:
    content = read_bytes(path)
    is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf_16 else ("utf-8-sig", "cp1252"):
        with suppress(UnicodeDecodeError):
            return content.decode(encoding)
    raise DatasetError(f"{path}: is not a text file. Save it as CSV, in UTF-8.")


def _find_header(text: str, is_known: Callable[[str], object]) -> tuple[str, int, list[str]]:
    candidates = [
        (delimiter, line, [_plain_name(cell) for cell in cells])
        for delimiter in DELIMITERS
        for line, cells in islice(_records(text[:100_000], delimiter), MAX_TITLE_LINES)
    ]
    return max(
        candidates,
        key=lambda each: (sum(bool(is_known(name)) for name in each[2]), -each[1], len(each[2])),
        default=(",", 0, []),
    )


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _plain_name(heading: str) -> str:
    """'Load (kWh)' as 'load_kwh'."""
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
