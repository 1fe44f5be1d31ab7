"""A scenario as flat tables: the sheets of a workbook, or the CSV files of a folder."""

import functools
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from pydantic import BaseModel

from rail_env import schema
from rail_env.errors import ScenarioError
from rail_env.formats import sheets
from rail_env.formats.records import (
    HOUR_OR_DATE,
    NUMBER_OR_NAME,
    Columns,
    Record,
    Records,
    find_records,
    headings_in,
    match_names,
    typed_rows,
    without_totals,
)
from rail_env.formats.template import HINTS, example_cell
from rail_env.scenario import Scenario
from rail_env.schema.fields import joined_names, tidy_spelling
from rail_env.validation import validate_scenario
from rlp_common.errors import suggest


def _leaf_type(annotation: Any) -> Any:
    """The innermost type of an annotation. The two unions of cell types are kept whole."""
    while get_args(annotation) and annotation not in (HOUR_OR_DATE, NUMBER_OR_NAME):
        annotation = get_args(annotation)[0]
    return annotation


def _columns(table: type[BaseModel]) -> dict[str, Any]:
    kinds = {f.alias or name: _leaf_type(f.annotation) for name, f in table.model_fields.items()}
    return {name: kind for name, kind in kinds.items() if not hasattr(kind, "model_fields")}


COLUMNS: dict[str, Columns] = {
    "scenario": _columns(Scenario),
    "terminals": _columns(schema.Terminal),
    "stocks": {"terminal": str} | _columns(schema.Stock),
    "junctions": _columns(schema.Junction),
    "links": _columns(schema.Link),
    "flows": _columns(schema.Flow),
    "demand": _columns(schema.Demand),
    "fleet": _columns(schema.TrainGroup),
    "orders": _columns(schema.Order),
    "maintenance": _columns(schema.Maintenance),
    "disturbances": _columns(schema.Disturbances),
    "state": _columns(schema.StateTable),
    "state_trains": _columns(schema.TrainState),
    "state_stocks": _columns(schema.StockState),
    "state_delivered": _columns(schema.Delivery),
}
_REQUIRED = "terminals", "links", "flows", "fleet"
_LISTS = *_REQUIRED, "junctions", "demand", "orders", "maintenance"
_STATE_LISTS = "trains", "stocks", "delivered"
_NAMING_A_PLACE = "from", "to", "mine", "port", "start", "terminal", "place"


def flatten(scenario: Scenario) -> dict[str, list[list[Any]]]:
    """The scenario as tables of rows, header first. Empty tables are kept, as a template."""
    data = scenario.as_data()
    state = data["state"]
    stocks = [
        {"terminal": terminal["name"]} | stock
        for terminal in data["terminals"]
        for stock in terminal["stocks"]
    ]
    records = {name: data[name] for name in _LISTS}
    records |= {"scenario": [data], "stocks": stocks, "disturbances": [data["disturbances"]]}
    if state:
        records |= {"state": [state]} | {f"state_{name}": state[name] for name in _STATE_LISTS}
    return {table: _grid(columns, records.get(table, [])) for table, columns in COLUMNS.items()}


def _grid(columns: Columns, records: list[Record]) -> list[list[Any]]:
    return [list(columns), *([_tidy(record[name]) for name in columns] for record in records)]


def _tidy(value: Any) -> Any:
    if isinstance(value, list):
        return joined_names(value) or None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def write_workbook(scenario: Scenario) -> bytes:
    import openpyxl  # slow to import, and most scenarios do without it

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for table, grid in flatten(scenario).items():
        add_sheet(book, table, grid)
    book.save(file)
    return file.getvalue()


def add_sheet(book: Any, table: str, grid: list[list[Any]]) -> None:
    """Add a table's sheet, with a note on each heading, and example cells if it is empty."""
    if len(grid) == 1:
        examples = (example_cell(table, column) for column in COLUMNS[table])
        grid = [*grid, [each and sheets.Example(each) for each in examples]]
    sheets.add_sheet(book, table, grid, [HINTS[table][name].note for name in COLUMNS[table]])


def _without_examples(table: str, records: Records) -> Records:
    rows = {
        number: {name: cell for name, cell in row.items() if cell != example_cell(table, name)}
        for number, row in records.rows.items()
    }
    return records._replace(rows={number: row for number, row in rows.items() if row})


def pick_tables(titles: Iterable[str], noun: str) -> dict[str, str]:
    """The title of each table, among a workbook's sheets or a folder's files."""
    found = match_names(titles, COLUMNS, noun, "")
    if missing := [table for table in _REQUIRED if table not in found]:
        raise ScenarioError(
            f"has no {noun} for {', '.join(missing)}. 'rlp rail convert' makes a template."
        )
    return found


def read_workbook(content: bytes, name: str) -> Scenario:
    found = sheets.read_workbook(content, functools.partial(pick_tables, noun="sheet"))
    return _Assembly(found).scenario(name)


def read_csv_files(files: Mapping[str, tuple[str, bytes]], name: str) -> Scenario:
    """Read a scenario from CSV files, given as {table: (file name, content)}."""
    found = {
        table: sheets.read_csv(*file, functools.partial(headings_in, COLUMNS[table]))
        for table, file in files.items()
    }
    return _Assembly(found).scenario(name)


class _Assembly:
    """Nests the tables, and remembers where each row came from, to name it in a message."""

    def __init__(self, found: Mapping[str, sheets.Sheet]) -> None:
        records = {
            table: _without_examples(table, find_records(sheet, COLUMNS[table]))
            for table, sheet in found.items()
        }
        places = [
            str(row.get("name"))
            for table in records.keys() & {"terminals", "junctions"}
            for row in without_totals(records[table]).rows.values()
        ]
        records = {table: without_totals(own, places) for table, own in records.items()}
        self.labels = {table: sheet.label for table, sheet in found.items()}
        self.rows = {table: typed_rows(own, records.values()) for table, own in records.items()}
        self.sources: dict[str, str] = {}  # by the place that a check would name

    def scenario(self, default_name: str) -> Scenario:
        self._match_case(_NAMING_A_PLACE, self._values("name", "terminals", "junctions"))
        self._match_case(["product"], self._values("product", "stocks"))
        data: Record = {"name": default_name} | self._only_row("scenario", "")
        data |= {table: self._listed(table, table) for table in _LISTS}
        data["disturbances"] = self._only_row("disturbances", "disturbances")
        self._nest_stocks(data["terminals"])
        state = {name: self._listed(f"state_{name}", f"state, {name}") for name in _STATE_LISTS}
        state |= self._only_row("state", "state")
        data["state"] = state if any(state.values()) else None
        try:
            return validate_scenario(data)
        except ScenarioError as error:
            raise ScenarioError(self._with_source(str(error))) from error

    def _values(self, column: str, *tables: str) -> set[str]:
        rows = (row for table in tables for row in self.rows.get(table, {}).values())
        return {row[column] for row in rows if isinstance(row.get(column), str)}

    def _match_case(self, columns: Iterable[str], names: set[str]) -> None:
        """Correct the letter case of references to a name, where that is unambiguous."""
        spellings: dict[str, list[str]] = {}
        for name in names:
            spellings.setdefault(_case_folded(name), []).append(name)
        for rows in self.rows.values():
            for row in rows.values():
                for column in row.keys() & columns:
                    if len(matches := spellings.get(_case_folded(row[column]), [])) == 1:
                        row[column] = matches[0]

    def _source(self, table: str, number: int) -> str:
        return f"{self.labels[table]}, row {number}"

    def _listed(self, table: str, place: str) -> list[Record]:
        rows = self.rows.get(table, {})
        self.sources[place] = self.labels.get(table, table)
        for index, number in enumerate(rows, 1):
            self.sources[f"{place}, row {index}"] = self._source(table, number)
        return list(rows.values())

    def _only_row(self, table: str, place: str) -> Record:
        if not (rows := self.rows.get(table)):
            self.sources[table] = self.labels.get(table, table)
            return {}
        first, *others = rows
        if others:
            raise ScenarioError(f"{self._source(table, others[0])}: this table has one row only.")
        source = self._source(table, first)
        if place:
            self.sources[place] = source
        else:
            self.sources |= {column: f"{source}, {column}" for column in COLUMNS[table]}
        return rows[first]

    def _nest_stocks(self, terminals: list[Record]) -> None:
        if not terminals or not all("name" in row for row in terminals):
            return  # the check of the terminals names the cause
        numbers = {str(row["name"]): index for index, row in enumerate(terminals)}
        for number, stock in self.rows.get("stocks", {}).items():
            name, source = str(stock.pop("terminal", "")), self._source("stocks", number)
            if name not in numbers:
                raise ScenarioError(
                    f"{source}, terminal: unknown terminal '{name:.60}'. {suggest(name, numbers)}"
                )
            held = terminals[numbers[name]].setdefault("stocks", [])
            held.append(stock)
            self.sources[f"terminals, row {numbers[name] + 1}, stocks, row {len(held)}"] = source

    def _with_source(self, message: str) -> str:
        place, colon, reason = message.partition(": ")
        for cut in reversed([match.start() for match in re.finditer(",|$", place)]):
            if place[:cut] in self.sources:
                return self.sources[place[:cut]] + place[cut:] + colon + reason
        return message


def _case_folded(name: Any) -> Any:
    return tidy_spelling(name).casefold() if isinstance(name, str) else name
