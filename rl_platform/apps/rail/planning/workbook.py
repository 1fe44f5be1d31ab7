"""Write a plan as a CSV file, or as a workbook with sheets for those who act on it."""

import io
import shlex
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rail_env import Scenario
from rail_env.files import write_whole
from rail_env.formats.tables import COLUMNS
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.dispatch import Dispatch
from rl_platform.apps.rail.planning.months import Months
from rl_platform.apps.rail.planning.orders import changes_in_words, idle_in_words
from rl_platform.apps.rail.planning.outlook import (
    completion_hours,
    due_rows,
    flow_outlook,
    outlook_in_words,
)
from rl_platform.apps.rail.planning.plan import (
    MADE_WITH,
    PLAN_SHEET,
    Trip,
    first_orders,
    is_under_way,
    ship_in_words,
    with_dates,
)
from rl_platform.apps.rail.planning.previous import is_plan
from rl_platform.apps.rail.planning.wording import as_of_in_words, has_names
from rl_platform.core.errors import UserError
from rl_platform.core.files import refuse_overwrite
from rlp_common.tables import FORMULA, plain_name, write_csv

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

Rows = list[list[Any]]

_WIDEST = 70  # characters
_SUMMARY_COLUMNS = 6
_LISTS = "Orders by train", "Arrivals by terminal", "Ships"
_HEADINGS = {  # of those sheets, without the unit of a time
    *("Train", "Order", "Flow", "Load, t", "Leaves", "At mine", "At port", "Free", "Why"),
    *("Runner-up", "Terminal", "Arrives", "Work starts", "Work ends", "Waits", "Ship or quota"),
    *("Due", "Expected", "Chance in time, %", "Wanted, t", "On time, t", "Late, t", "Short, t"),
}


def check_plan_path(path: Path | None, scenario_path: str, force: bool) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError(f"--plan: give '{path}' the ending .csv or .xlsx.")
    target, source = path.resolve(), Path(scenario_path).resolve()
    if target == source or (target.parent == source and plain_name(target.stem) in COLUMNS):
        raise UserError(f"--plan: '{path}' holds the scenario. Give the plan another name.")
    refuse_overwrite(path, force, _is_untouched_plan)


def _is_untouched_plan(path: Path) -> bool:
    """Whether a file is a plan to which no sheet, column or comment has been added."""
    if path.suffix.lower() == ".csv" or not is_plan(path):
        return is_plan(path)
    import openpyxl

    book = openpyxl.load_workbook(path)
    lists = (sheet for sheet in book if sheet.title in _LISTS)
    headings = (
        top
        for sheet in lists
        for top, *below in zip(*sheet.values, strict=True)
        if top or any(below)
    )
    summary = book["Summary"].values if "Summary" in book else ()
    return (
        {*book.sheetnames} <= {PLAN_SHEET, "Summary", *_LISTS}
        and all(str(each).removesuffix(", h") in _HEADINGS for each in headings)
        and not any(any(row[_SUMMARY_COLUMNS:]) for row in summary)
        and not any(cell.comment for sheet in book for row in sheet for cell in row)
    )


def write_plan(
    path: Path, case: Case, plan: list[Trip], months: Months, dispatch: Dispatch | None = None
) -> None:
    if path.suffix.lower() == ".csv":
        content = write_csv(_every_column(case, plan))
    else:
        content = _workbook(case, plan, months, dispatch)
    try:
        target = path.resolve()
        write_whole(target.parent, {target.name: content})
    except OSError as error:
        raise UserError(f"{path}: can't be written ({error.strerror}).") from error


def _every_column(case: Case, plan: list[Trip]) -> Rows:
    scenario = case.scenario
    records = [with_dates(scenario, trip) for trip in plan]
    if has_names(scenario):
        names = scenario.train_names
        first = dict.fromkeys(["trip", "train", "train_name"])
        records = [first | each | {"train_name": names[each["train"] - 1]} for each in records]
    if records and case.overrides:
        records[0][MADE_WITH] = shlex.join(case.overrides)
    header = list(records[0]) if records else ["trip", "train", "flow"]
    return [header, *([each.get(column) for column in header] for each in records)]


def _workbook(case: Case, plan: list[Trip], months: Months, dispatch: Dispatch | None) -> bytes:
    import openpyxl  # slow to import, and most commands do without it

    scenario, book = case.scenario, openpyxl.Workbook()
    # Programs read the first sheet, so it stays first, and the workbook opens on the second.
    book.active.title = PLAN_SHEET
    _add_list(book.active, _every_column(case, plan), styled=False)
    book.active.sheet_view.tabSelected = False
    book.active = book.create_sheet("Summary")
    _add_summary(book.active, case, months, dispatch)
    _add_list(book.create_sheet("Orders by train"), _orders(scenario, plan, dispatch))
    _add_list(book.create_sheet("Arrivals by terminal"), _arrivals(scenario, plan))
    if due_rows(scenario, months):
        _add_list(book.create_sheet("Ships"), _ships(scenario, plan, months))
    for sheet in book:
        sheet.oddHeader.left.text = as_of_in_words(scenario).replace("as", "As", 1)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _add_summary(sheet: "Worksheet", case: Case, months: Months, dispatch: Dispatch | None) -> None:
    from openpyxl.styles import Alignment, Font

    scenario = case.scenario
    lines = outlook_in_words(scenario, months)
    if dispatch:
        lines += [*idle_in_words(dispatch), *map(str.strip, changes_in_words(dispatch))]
    if case.overrides:
        lines.append(f"Made with these changes to the scenario: {shlex.join(case.overrides)}")
    for number, line in enumerate([f"{scenario.name}, {as_of_in_words(scenario)}", *lines], 1):
        _fill(sheet.cell(number, 1), line)
        sheet.merge_cells(
            start_row=number, end_row=number, start_column=1, end_column=_SUMMARY_COLUMNS
        )
        sheet.cell(number, 1).alignment = Alignment(wrap_text=True, vertical="top")
        sheet.row_dimensions[number].height = 16 * (1 + len(line) // 100)  # merged rows don't grow
    sheet["A1"].font, sheet.row_dimensions[1].height = Font(bold=True, size=14), 24

    header = ["Flow", "Wanted, t", "Expected, t", "Short, t", "Met, %"]
    rows: Rows = [
        [each.name, each.demand_t, each.on_time_t, each.shortfall_t, each.late_t]
        for each in flow_outlook(scenario, months)
    ]
    rows.append(["All flows", *(sum(row[column] for row in rows) for column in range(1, 5))])
    rows = [[*row[:4], 100 * row[2] / row[1] if row[1] else None, row[4]] for row in rows]
    if scenario.demand:
        header = ["Flow", "Wanted, t", "On time, t", "Short, t", "On time, %", "Late, t"]
    _add_table(sheet, [header, *rows], first_row=sheet.max_row + 2)


def _ships(scenario: Scenario, plan: list[Trip], months: Months) -> Rows:
    filled_h = completion_hours(scenario, plan)

    def expected(row: int) -> datetime | float | str:
        return (_time(scenario, filled_h[row]) or "not in full") if row in filled_h else "done"

    times = [_timed(scenario, each) for each in ("Due", "Expected")]
    tonnes = ["Wanted, t", "On time, t", "Late, t", "Short, t"]
    rows = [
        [
            *(each.name, each.flow_name, _time(scenario, each.due_h), expected(each.row - 1)),
            100 * each.chance_on_time,
            *(each.demand_t, each.on_time_t, each.late_t, each.shortfall_t),
        ]
        for each in due_rows(scenario, months)
    ]
    return [["Ship or quota", "Flow", *times, "Chance in time, %", *tonnes], *rows]


def _orders(scenario: Scenario, plan: list[Trip], dispatch: Dispatch | None) -> Rows:
    names, flow_names = _train_cells(scenario), scenario.flow_names
    reasons = {
        trip["trip"]: [reason, None if runner_up is None else flow_names[runner_up]]
        for trip, reason, runner_up in (dispatch.orders.values() if dispatch else ())
    }
    next_trips = {trip["trip"] for trip in first_orders(plan).values()}
    steps = {
        "Leaves": "decided_h",
        "At mine": "at_mine_h",
        "At port": "at_port_h",
        "Free": "free_h",
    }
    ship = ["Ship or quota"] if scenario.demand else []
    header = [
        "Train",
        "Order",
        "Flow",
        *ship,
        "Load, t",
        *(_timed(scenario, each) for each in steps),
    ]
    rows = [
        [
            names[trip["train"] - 1],
            "under way"
            if is_under_way(trip)
            else "next"
            if trip["trip"] in next_trips
            else "later",
            flow_names[trip["flow"] - 1],
            *([ship_in_words(trip) or None] if ship else []),
            trip["load_t"],
            *(_time(scenario, trip[step]) for step in steps.values()),
            *reasons.get(trip["trip"], []),
        ]
        for trip in sorted(plan, key=lambda trip: trip["train"])
    ]
    return [header + (["Why", "Runner-up"] if dispatch else []), *rows]


def _arrivals(scenario: Scenario, plan: list[Trip]) -> Rows:
    names, flow_names = _train_cells(scenario), scenario.flow_names
    visits = [
        (trip[end], hours, trip)
        for trip in plan
        for end, work in (("mine", "load"), ("port", "unload"))
        if np.isfinite(
            hours := [trip[f"at_{end}_h"], trip[f"{work}_start_h"], trip[f"{work}_end_h"]]
        ).any()
    ]
    visits.sort(key=lambda visit: (visit[0], np.nan_to_num(visit[1][0], nan=-np.inf)))
    times = [_timed(scenario, each) for each in ("Arrives", "Work starts", "Work ends")]
    return [
        ["Terminal", "Train", "Flow", "Load, t", *times, "Waits, h"],
        *(
            [
                terminal,
                names[trip["train"] - 1],
                flow_names[trip["flow"] - 1],
                trip["load_t"],
                *(_time(scenario, hour) for hour in hours),
                round(waits_h, 1) if np.isfinite(waits_h := hours[1] - hours[0]) else None,
            ]
            for terminal, hours, trip in visits
        ),
    ]


def _train_cells(scenario: Scenario) -> Sequence[str | int]:
    return scenario.train_names if has_names(scenario) else range(1, len(scenario.trains) + 1)


def _timed(scenario: Scenario, heading: str) -> str:
    return heading if scenario.hour_zero else f"{heading}, h"


def _time(scenario: Scenario, hour: float) -> datetime | float | None:
    if not np.isfinite(hour):
        return None
    return scenario.moment_of(hour) if scenario.hour_zero else round(hour, 1)


def _add_list(sheet: "Worksheet", rows: Rows, styled: bool = True) -> None:
    """A sheet of one table, which can be filtered and prints a page wide."""
    _add_table(sheet, rows, 1, styled)
    sheet.freeze_panes, sheet.auto_filter.ref, sheet.print_title_rows = (
        "A2",
        sheet.dimensions,
        "1:1",
    )


def _add_table(sheet: "Worksheet", rows: Rows, first_row: int, styled: bool = True) -> None:
    from openpyxl.styles import Font, PatternFill

    for column, heading in enumerate(rows[0], 1):
        top = sheet.cell(first_row, column, heading)
        top.font, top.fill = Font(bold=True), PatternFill("solid", fgColor="DDE6F0")
        figures = "#,##0" if heading.endswith(", t") else "0.0"
        size = sheet.column_dimensions[top.column_letter]
        width = len(heading)
        for number, cells in enumerate(rows[1:], first_row + 1):
            if column > len(cells) or (value := cells[column - 1]) is None:
                continue
            _fill(cell := sheet.cell(number, column), value)
            if isinstance(value, datetime):
                cell.number_format = "ddd dd mmm hh:mm" if styled else "yyyy-mm-dd hh:mm"
            elif styled and isinstance(value, float):
                cell.number_format = figures
            width = max(width, 10 if isinstance(value, float) else len(str(value)))
        size.width = max(size.width, min(width + 3, _WIDEST))
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _fill(cell: Any, value: Any) -> None:
    cell.value = value
    if isinstance(value, str):
        cell.data_type, cell.quotePrefix = "s", bool(FORMULA.match(value))  # never a formula
