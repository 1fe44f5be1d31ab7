"""Find the table in an export: skip the preamble and the totals, and read any row of units."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from citylearn_env.data.spreadsheet import Rows, Sheet, sheet_of
from citylearn_env.data.units import spelling, unit_in
from citylearn_env.errors import DatasetError
from citylearn_env.importer.time_columns import has_date

TOP_ROWS = 200  # in which the table must begin
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_UNIT = re.compile(
    r"(?i)[\[(].*[\])]|.{0,8}/([km]wh|m[2²])|[km]?(wh?|va?r?h?)|a|°[cf]|\W{1,3}|eur|gbp|usd|hz"
    r"|[dmyh./: -]{5,}"
)
_SUMMARY = re.compile(r"(?i)\W*(grand )?(totaa?l|sum|summe|gesamt|average|mean)")


@dataclass(frozen=True)
class Export:
    sheet: Sheet  # its columns are the headings as written
    names: dict[str, str]  # each heading's spelling, with the unit from the row beneath it
    preamble: list[str]  # the spelling of each cell above the header
    left_out: list[int]  # lines that hold no reading, such as totals


def is_date_or_number(cell: str) -> bool:
    return has_date(cell) or bool(_NUMBER.fullmatch(cell.strip()))


def find_table(path: Path, rows: Rows, delimiter: str) -> Export:
    header_line, unit_line = _find_header(path, rows)
    header = [" ".join(cell.split()) for cell in rows[header_line]]
    units = rows[unit_line] if unit_line else []
    headings = _distinct(header, units)
    names = {
        heading: spelling(" ".join([cell, *units[index : index + 1]]))
        for index, (heading, cell) in enumerate(zip(headings, header, strict=True))
    }
    body = {line: cells for line, cells in rows.items() if line > (unit_line or header_line)}
    left_out = _not_readings(body, [rows[header_line], units])
    for line in left_out:
        del body[line]
    above = (cell for line, cells in rows.items() if line < header_line for cell in cells)
    preamble = [spelling(cell) for cell in above if cell.strip()]
    return Export(sheet_of(path, headings, body, delimiter), names, preamble, left_out)


def _find_header(path: Path, rows: Rows) -> tuple[int, int | None]:
    """The lines of the header and of the units, found by searching upwards from the data."""
    top = [line for line, _ in zip(rows, range(TOP_ROWS), strict=False)]
    dated = [line for line in top if any(map(has_date, rows[line]))]
    data = dated or [line for line in top if any(map(is_date_or_number, rows[line]))]
    if not data:
        raise DatasetError(
            f"{path}: holds no readings. Expected a CSV table with a time and numbers in each row."
        )
    if sum(map(has_date, rows[data[0]])) > 20:
        raise DatasetError(f"{path}: its times run across the columns. Give a row for each time.")
    inside = data[len(data) * 3 // 4]
    found = [line for line in top if line < inside and _could_be_header(rows[line])]
    if not found:
        raise DatasetError(
            f"{path}: no line names the columns. Add one on top, such as timestamp,load_kwh."
        )
    has_units = len(found) > 1 and all(
        _UNIT.fullmatch(cell.strip()) for cell in rows[found[-1]] if cell.strip()
    )
    own = [rows[line] for line in found[-1 - has_units :]]
    # Where monthly files were joined, the header comes again and again.
    header, *units = (next(line for line in found if rows[line] == cells) for cells in own)
    return header, next(iter(units), None)


def _could_be_header(cells: list[str]) -> bool:
    if len(cells) < 2 or any(map(has_date, cells)):
        return False
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) == 1 and cells[0].strip():  # a title or a remark
        return False
    return len(filled) > 24 or not any(
        map(is_date_or_number, cells)
    )  # a day's slots may be numbered


def _distinct(header: list[str], units: list[str]) -> list[str]:
    """Make repeated headings unique by adding their units, or else their column numbers."""
    counts, headings = Counter(header), []
    for index, heading in enumerate(header):
        unit = "".join(units[index : index + 1]).strip()
        if counts[heading] > 1 and unit_in(spelling(unit)):
            heading = f"{heading} {unit}"
        is_taken = not heading or heading in headings
        headings.append(f"{heading} (column {index + 1})".strip() if is_taken else heading)
    return headings


def _not_readings(body: Rows, repeats: list[list[str]]) -> list[int]:
    """The lines of repeated headers, totals, subtitles, and the remarks after the last reading."""

    def is_title_or_total(cells: list[str]) -> bool:
        is_subtitle = _filled(cells) == 1 and cells[0][:1].isalpha()
        return bool(is_subtitle or _SUMMARY.match(cells[0])) and not any(map(has_date, cells))

    lines = {line for line, cells in body.items() if cells in repeats or is_title_or_total(cells)}
    width = Counter(map(_filled, body.values())).most_common(1)[0][0] if body else 0
    for line in reversed(body):
        cells = body[line]
        is_remark = not any(map(has_date, cells)) or not _NUMBER.match(cells[0].strip())
        if line not in lines and not (is_remark and _filled(cells) < max(width, 2)):
            break
        lines.add(line)
    return sorted(lines)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")
