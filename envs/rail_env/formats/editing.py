"""Save a changed scenario as an edited copy of its file, so that the planner's own notes stay.

These are the other sheets, columns and comments of a workbook, the other files and columns of a
CSV folder, and the comments of a YAML file.
"""

import contextlib
import difflib
import functools
import io
import re
import zipfile
from collections.abc import Callable, Mapping
from itertools import count, pairwise
from typing import Any
from xml.sax.saxutils import escape

import yaml

from rail_env.errors import ScenarioError
from rail_env.formats import sheets, tables, text
from rail_env.formats.records import find_header, find_records, headings_in, without_totals
from rail_env.formats.tables import COLUMNS, flatten
from rail_env.formats.template import example_cell
from rail_env.references import References
from rail_env.scenario import Scenario
from rail_env.schema import Tables
from rail_env.track import place_numbers
from rail_env.validation import validate_scenario
from rlp_common.tables import plain_name, write_csv

Edits = dict[tuple[int, int], Any]  # new values by row and column, both counted from 1

_UNCALCULATED = re.compile(r'<c r="([A-Z]+\d+)"([^>]*)>(<f[^>]*?(?:/>|>[^<]*</f>))<v ?(?:/>|></v>)')


def edit_workbook(content: bytes, old: Scenario, new: Scenario) -> bytes:
    """Update a workbook. Only cells that differ are written, so other formulas are kept."""
    import openpyxl  # slow to import, and most scenarios do without it

    found = sheets.read_workbook(content, functools.partial(tables.pick_tables, noun="sheet"))
    book = openpyxl.load_workbook(io.BytesIO(content), rich_text=True)
    titles = {plain_name(title): title for title in book.sheetnames}
    before, after = flatten(old), flatten(new)
    for table in COLUMNS:
        if table not in found:
            tables.add_sheet(book, table, after[table])
        elif before[table] != after[table]:
            edits = _edits(table, found[table], old, new, every_cell=False)
            sheets.edit_sheet(book[titles[table]], edits)
    return _with_formula_results(book, openpyxl.load_workbook(io.BytesIO(content), data_only=True))


def edit_folder(files: Mapping[str, bytes], old: Scenario, new: Scenario) -> dict[str, bytes]:
    """Update a folder of CSV files. Every cell is rewritten, so that numbers share one notation."""
    edited = dict(files)
    names = {plain_name(name[:-4]): name for name in files if name.lower().endswith(".csv")}
    for table, grid in flatten(new).items():
        if table not in names:
            edited[f"{table}.csv"] = write_csv(grid)
            continue
        name = names[table]
        sheet = sheets.read_csv(name, files[name], functools.partial(headings_in, COLUMNS[table]))
        cells: Edits = {
            (row, column): cell
            for row, own in sheet.rows.items()
            for column, cell in enumerate(own, 1)
        }
        cells |= _edits(table, sheet, old, new, every_cell=True)
        rows, columns = (range(1, max(each) + 1) for each in zip(*cells, strict=True))
        edited[name] = write_csv([cells.get((row, column)) for column in columns] for row in rows)
    return edited


def edit_yaml(content: bytes, old: Scenario, new: Scenario) -> bytes:
    """Update a YAML file. A table that differs is rewritten, below the comments that it had."""
    source = text.decode_text(content).replace("\r\n", "\n").rstrip("\n") + "\n"
    before, after = text.plain_data(old), text.plain_data(new)
    root: Any = yaml.compose(source, yaml.SafeLoader)
    keys = [key for key, _ in root.value]
    starts = [*(key.start_mark.index for key in keys), len(source)]
    comments = _yaml_comments(source)
    blocks = {"": source[: starts[0]]}
    for key, (start, end) in zip(keys, pairwise(starts), strict=True):
        name = key.value
        if before.get(name) == after.get(name):
            blocks[name] = source[start:end]
        else:
            blocks[name] = "".join(line for at, line in comments.items() if start <= at < end)
            blocks[name] += _yaml_block(after, name)
    added = (_yaml_block(after, name) for name in after if name not in blocks)
    edited = "".join([*blocks.values(), *added]).encode()
    with contextlib.suppress(ScenarioError):
        if new != old and validate_scenario(text.read_yaml(edited)) == new:
            return edited
    # Rewrite the whole file if nothing changed (a conversion), or if anchors broke the edit.
    return "".join(comments.values()).encode() + text.write_yaml(after)


def _yaml_block(data: dict[str, Any], name: str) -> str:
    if name not in data:
        return ""
    block = text.write_yaml({name: data[name]}).decode()
    return block[1:-2] + "\n" if block.startswith("{") else block


def _yaml_comments(source: str) -> dict[int, str]:
    """Each comment as a line, by its place in the text. Comments lie between YAML's tokens."""
    return {
        match.start(): match[0] + "\n"
        for left, right in pairwise(yaml.scan(source, yaml.SafeLoader))
        for match in re.compile("#.*").finditer(source, left.end_mark.index, right.start_mark.index)
    }


def _edits(
    table: str, sheet: sheets.Sheet, old: Scenario, new: Scenario, every_cell: bool
) -> Edits:
    """The cell edits that update a sheet. Rows keep their places, and a removed one is blanked."""
    (names, *before), (_, *after) = flatten(old)[table], flatten(new)[table]
    header_row, indices = find_header(sheet, COLUMNS[table]) if sheet.rows else (1, {})
    columns = {name: index + 1 for name, index in indices.items()}
    spare_columns = count(1 + max(map(_width, sheet.rows.values()), default=0))
    edits: Edits = {}
    numbers = []
    places = place_numbers(old)
    for number, record in without_totals(find_records(sheet, COLUMNS[table]), places).rows.items():
        examples = [name for name, cell in record.items() if cell == example_cell(table, name)]
        edits |= {(number, columns[name]): None for name in examples}
        numbers += [number] * (len(examples) < len(record))
    emptied = {row for row, _ in edits} - set(numbers)  # these held only examples
    if table == "stocks":  # a scenario lists them by terminal, whatever the sheet's order
        order = {terminal.name.casefold(): row for row, terminal in enumerate(old.terminals)}
        numbers.sort(key=lambda n: order.get(str(sheet.rows[n][indices["terminal"]]).casefold(), 0))

    def write(number: int, was: list[Any], now: list[Any]) -> None:
        for name, old_value, value in zip(names, was, now, strict=True):
            if name not in columns and value != old_value and value is not None:
                columns[name] = next(spare_columns)
                edits[header_row, columns[name]] = name
            if name in columns and (every_cell or value != old_value):
                edits[number, columns[name]] = value

    blank = [None] * len(names)
    kept = _matching_rows(table, old, new) if numbers else {}
    for row in set(range(len(numbers))) - set(kept.values()):
        write(numbers[row], before[row], blank)
    spare_rows = count(1 + max(sheet.rows.keys() - emptied, default=1))
    for row, now in enumerate(after):
        if row in kept:
            write(numbers[kept[row]], before[kept[row]], now)
        else:
            write(next(spare_rows), blank, now)
    return edits


def _width(cells: list[Any]) -> int:
    return max(column for column, cell in enumerate(cells, 1) if cell is not None)


def _matching_rows(table: str, old: Scenario, new: Scenario) -> dict[int, int]:
    """Map each row of the new table to the same row in the old one, if any. Both count from 0."""
    if table in _ROW_KEYS:  # the order of these rows has no meaning
        old_keys, new_keys = (
            _ROW_KEYS[table](each, References(each)) if each.state else [] for each in (old, new)
        )
        old_rows = {key: row for row, key in enumerate(old_keys)}
        return {row: old_rows[key] for row, key in enumerate(new_keys) if key in old_rows}
    before, after = ([tuple(row) for row in flatten(each)[table][1:]] for each in (old, new))
    pairs = {
        new_row: old_row
        for _, i, i_end, j, j_end in difflib.SequenceMatcher(
            None, before, after, False
        ).get_opcodes()
        for old_row, new_row in zip(range(i, i_end), range(j, j_end), strict=False)
    }
    if len(before) != len(after) and list(pairs) == list(range(len(pairs))):
        return pairs  # rows were dropped, or added at the end
    return {row: row for row in range(min(len(before), len(after)))}


def _train_keys(scenario: Any, references: References) -> list[Any]:
    return [scenario.train_names[references.train(row.train)] for row in scenario.state.trains]


def _stock_keys(scenario: Any, _: References) -> list[Any]:
    several = {terminal.name for terminal in scenario.terminals if len(terminal.stocks) > 1}
    return [
        (row.terminal, row.terminal in several and row.product) for row in scenario.state.stocks
    ]


def _delivery_keys(scenario: Any, references: References) -> list[Any]:
    rows = ((references.flow(row.flow), row.demand) for row in scenario.state.delivered)
    return [(flow, ship and references.demand_row(ship, flow)) for flow, ship in rows]


_ROW_KEYS: dict[str, Callable[[Tables, References], list[Any]]] = {
    "state_trains": _train_keys,
    "state_stocks": _stock_keys,
    "state_delivered": _delivery_keys,
}


def _with_formula_results(book: Any, results: Any) -> bytes:
    """Save a workbook with its formulas' cached results, which openpyxl drops and readers need."""
    from openpyxl.utils.datetime import to_excel

    def restore(sheet: Any, match: re.Match[str]) -> str:
        place, attributes, formula = match.groups()
        if (value := sheet[place].value) is None and sheet[place].data_type != "str":
            return match[0]
        kind = {"s": "str", "d": "n"}.get(sheet[place].data_type, sheet[place].data_type)
        value = to_excel(value, book.epoch) if sheet[place].data_type == "d" else value
        value = int(value) if isinstance(value, bool) else "" if value is None else value
        attributes = re.sub(r' t="\w+"', "", attributes)
        return f'<c r="{place}"{attributes} t="{kind}">{formula}<v>{escape(str(value))}</v>'

    saved, file = io.BytesIO(), io.BytesIO()
    book.save(saved)
    by_part = {book[sheet.title].path[1:]: sheet for sheet in results.worksheets}
    with zipfile.ZipFile(saved) as parts, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as out:
        for name in parts.namelist():
            part = parts.read(name)
            if name in by_part:
                restored = functools.partial(restore, by_part[name])
                part = _UNCALCULATED.sub(restored, part.decode()).encode()
            out.writestr(name, part)
    return file.getvalue()
