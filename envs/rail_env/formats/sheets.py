"""Read and write grids of cells in CSV files and workbooks. `tables` interprets them."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from rail_env import limits
from rail_env.errors import ScenarioError
from rlp_common import tables
from rlp_common.errors import FormatError

Cells = Sequence[Any]

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})"')
_HAS_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")


class Sheet(NamedTuple):
    label: str  # as a message names it
    rows: dict[int, list[Any]]  # by row number, without empty rows; a blank cell is None
    delimiter: str | None = None


class Unreadable(NamedTuple):
    """Marks a cell whose value can't be read, such as an Excel error."""

    reason: str


class Example(str):
    """Text that is written greyed, to show what a cell may hold."""


def _kept_rows(label: str, numbered: Iterable[tuple[int, Cells]]) -> dict[int, list[Any]]:
    rows, count = {}, 0
    for number, cells in numbered:
        count += len(cells)
        tidy = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]
        if tidy.count(None) < len(tidy):
            rows[number] = tidy
        if len(rows) > limits.SHEET_ROWS or count > limits.SHEET_CELLS:
            raise ScenarioError(
                f"{label}: over the limit of {limits.SHEET_ROWS:,} rows or {limits.SHEET_CELLS:,} "
                "cells, empty ones included. Delete what the scenario doesn't need."
            )
    return rows


def read_csv(label: str, content: bytes, headings_in: Callable[[Cells], int]) -> Sheet:
    try:
        file = tables.read_csv(content, headings_in, limits.TITLE_ROWS)
        numbered = ((number, list(map(tables.unescaped, cells))) for number, cells in file.rows())
        return Sheet(label, _kept_rows(label, numbered), file.delimiter)
    except FormatError as error:
        raise ScenarioError(f"{label}: {error}") from error


def read_workbook(content: bytes, pick: Callable[[list[str]], dict[str, str]]) -> dict[str, Sheet]:
    """Read the sheets that `pick` chooses. It gets all titles, and returns {key: title}."""
    import openpyxl  # slow to import, and most scenarios do without it

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise ScenarioError(
                f"unpacks to over the limit of {limits.WORKBOOK_BYTES:,} bytes. Copy the "
                "scenario's sheets to a new workbook."
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
                for data_only in (True, False)
            )
            titles = pick([sheet.title for sheet in values.worksheets])
            return {
                key: _read_sheet(archive, values[title], formulas[title])
                for key, title in titles.items()
            }
    except ScenarioError:
        raise
    except Exception as error:  # a damaged workbook can raise nearly anything
        raise ScenarioError(
            "is damaged, cut short, locked by a password or not a workbook. Save it again as .xlsx."
        ) from error


def _read_sheet(archive: zipfile.ZipFile, values: Any, formulas: Any) -> Sheet:
    label, source = f"sheet '{values.title}'", archive.read(values._worksheet_path)
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # a sheet may misstate its size
    pairs: Iterable[tuple[Cells, Cells]]
    if _HAS_FORMULA.search(source):
        pairs = zip(values.iter_rows(), formulas.iter_rows(), strict=True)
    else:
        pairs = ((row, row) for row in values.iter_rows())
    rows = _kept_rows(label, enumerate((list(map(_value, *pair)) for pair in pairs), 1))
    _fill_merged(rows, source)
    return Sheet(label, rows)


def _value(cell: Any, as_typed: Any) -> Any:
    if cell.data_type == "e":
        return Unreadable(f"holds the error {cell.value}. Mend its formula.")
    if as_typed.data_type == "f" and cell.value is None and cell.data_type != "str":
        return Unreadable("its formula has no saved result. Open the workbook and save it again.")
    return cell.value


def _fill_merged(rows: dict[int, list[Any]], source: bytes) -> None:
    """A cell that is merged down over several rows stands for each of them."""
    from openpyxl.utils import column_index_from_string

    for letters, first, last in _MERGED.findall(source):
        column, top = column_index_from_string(letters.decode()) - 1, rows.get(int(first), [])
        number = int(first) + 1
        while column < len(top) and number <= int(last) and number in rows:
            rows[number] += [None] * (column + 1 - len(rows[number]))
            if rows[number][column] is not None:
                break
            rows[number][column] = top[column]
            number += 1


def add_sheet(book: Any, title: str, rows: Sequence[Cells], notes: Sequence[str]) -> None:
    """Add a sheet whose first row is the header. `notes` holds a comment for each heading."""
    import openpyxl

    sheet = book.create_sheet(title)
    for number, cells in enumerate(rows, 1):
        for column, value in enumerate(cells, 1):
            _fill(sheet.cell(number, column), value)
    for heading, note, cells in zip(sheet[1], notes, zip(*rows, strict=True), strict=True):
        heading.font = openpyxl.styles.Font(bold=True)
        heading.comment = openpyxl.comments.Comment(note, "", height=130, width=280)
        width = max(len(str(value)) for value in cells)
        sheet.column_dimensions[heading.column_letter].width = min(width + 3, 50)
    sheet.freeze_panes = "A2"


def edit_sheet(sheet: Any, values: Mapping[tuple[int, int], Any]) -> None:
    """Set cells by row and column. A merged range that holds one of them is split first."""
    from openpyxl.styles import Font

    for merged in list(sheet.merged_cells):
        if not values.keys().isdisjoint(merged.cells):
            sheet.unmerge_cells(merged.coord)
            top, *below = (sheet.cell(*place) for place in merged.left)
            for cell in below:
                cell.value = top.value
    for (row, column), value in values.items():
        cell = sheet.cell(row, column)
        if cell.font.italic and str(cell.value).startswith("e.g. "):
            cell.font = Font(name=cell.font.name, size=cell.font.size)
        if cell.is_date and not isinstance(value, datetime):
            cell.number_format = "General"
        _fill(cell, value)
        size = sheet.column_dimensions[cell.column_letter]
        size.width = max(size.width, min(len(str(value)) + 3, 50))


def _fill(cell: Any, value: Any) -> None:
    if isinstance(value, float) and float(f"{value:.16g}") != value:
        value = repr(value)  # as a number it would lose its last digit
    cell.value = value
    if isinstance(value, Example):
        from openpyxl.styles import Font

        cell.font = Font(italic=True, color="808080")
    if isinstance(value, str):  # never a formula
        cell.data_type, cell.quotePrefix = "s", bool(tables.FORMULA.match(value))
    elif isinstance(value, datetime):
        cell.number_format = "yyyy-mm-dd hh:mm"
