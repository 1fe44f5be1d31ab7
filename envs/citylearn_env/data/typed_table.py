"""A small table that someone typed in a spreadsheet, such as a tariff or a list of batteries."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from citylearn_env.data.spreadsheet import read_sheet
from citylearn_env.data.units import spelling, split_unit
from citylearn_env.errors import DatasetError

_TOTAL = r"(?i)\W*(grand )?(totaa?l|sum|summe|gesamt|average|mean)s?\W*"
_NOTHING = ("-", "–", "—")


class TypedTable:
    """Its units may be in the headings, in a row beneath them, or beside the numbers.

    `headings` has a pattern for each key, and `amounts` lists the keys of the columns of numbers.
    `found` has the column of each key that is there. `totals` lists the lines that hold totals.
    """

    def __init__(
        self, path: Path, headings: Mapping[str, str], amounts: Collection[str], expected: str
    ) -> None:
        is_known = re.compile("|".join(headings.values())).fullmatch
        sheet = read_sheet(path, is_known, expected, spelling)
        self.found = sheet.find(headings)
        numeric = [self.found[key] for key in amounts if key in self.found]
        sheet = replace(sheet, cells=sheet.cells[~sheet.cells.apply(_is_footnote, axis=1)])
        if sheet.cells.empty:
            raise DatasetError(f"{path}: there are no rows under the header.")
        cells = sheet.cells.copy()
        top = {column: sheet.text(column).iloc[0].strip("[]() ") for column in numeric}
        has_unit_row = len(cells) > 1 and any(top.values()) and all(map(_is_unit, top.values()))
        self._units = {}
        for column in numeric:
            parts = sheet.text(column).map(split_unit)
            cells[column] = parts.str[0].mask(parts.str[0].isin(_NOTHING), "")
            written = f"{column} {top[column] if has_unit_row else ''} " + parts.str[1]
            self._units[column] = written.map(spelling)
        self.sheet = replace(sheet, cells=cells.iloc[int(has_unit_row) :])
        is_total = self.sheet.cells.apply(lambda column: column.str.fullmatch(_TOTAL)).any(axis=1)
        self.totals = list(is_total.index[is_total])

    def drop(self, lines: Iterable[int]) -> None:
        self.sheet = replace(self.sheet, cells=self.sheet.cells.drop(list(lines)))

    def text(self, key: str) -> pd.Series:
        return self.sheet.text(self.found[key])

    def numbers(self, key: str, allow_empty: bool = False) -> pd.Series:
        return self.sheet.numbers(self.found[key], allow_empty)

    def units(self, key: str) -> pd.Series:
        """For each line, the column's name followed by the unit that is written for that cell."""
        return self._units[self.found[key]][self.sheet.cells.index]


def _is_footnote(row: pd.Series) -> bool:
    return row.iloc[0].startswith(("*", "#", "`")) and not "".join(row.iloc[1:]).strip()


def _is_unit(cell: str) -> bool:
    return cell in _NOTHING or split_unit(f"1 {cell}")[0] == "1"
