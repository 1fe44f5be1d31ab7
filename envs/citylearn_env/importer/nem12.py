"""Read Australia's NEM12 meter files into channels."""

from collections import defaultdict
from itertools import islice, pairwise
from pathlib import Path

import pandas as pd

from citylearn_env.data.spreadsheet import MAX_TITLE_LINES, Rows
from citylearn_env.data.units import spelling, unit_in
from citylearn_env.errors import DatasetError
from citylearn_env.importer.channels import Channel, Recording
from citylearn_env.importer.clocks import NEM_TIME, Clock

_ROLES = {"E": "import", "B": "export"}  # by the suffix's letter; the others are reactive or net
_OPTIONAL_FIELDS = [""] * 5  # which spreadsheets and some retailers drop from a row's end


def is_nem12(rows: Rows) -> bool:
    kinds = [cells[0].strip() for cells in islice(rows.values(), MAX_TITLE_LINES)]
    return ("200", "300") in pairwise(kinds) and ("100" in kinds or kinds[0] == "200")


def read_nem12(path: Path, rows: Rows, delimiter: str) -> dict[str, Recording]:
    """A recording for each NMI."""
    tables: dict[str, dict[tuple[str, str], list[pd.DataFrame]]] = defaultdict(dict)
    for line, records in _days(rows, delimiter).items():
        nmi, suffix, unit, day = _read_day(path, line, records)
        tables[nmi].setdefault((suffix, unit), []).append(day)

    def channel(suffix: str, unit: str, days: list[pd.DataFrame]) -> Channel:
        table = pd.concat(days, ignore_index=True).assign(offset=NEM_TIME)
        role = _ROLES.get(suffix[:1].upper())
        if role and not unit_in(spelling(unit)):
            raise DatasetError(
                f"{path}: the unit of {suffix} is {unit!r:.20}. Give kWh, Wh or MWh."
            )
        name = f"{role}_t1_{spelling(unit)}" if role else "other"  # so E1 and E2 are added up
        return Channel(path, suffix, name, lambda: table, Clock("fixed"), are_starts=True)

    return {
        nmi: Recording(
            path,
            [channel(*key, days) for key, days in own.items()],
            [key[0] for key in own],
        )
        for nmi, own in tables.items()
    }


def _days(rows: Rows, delimiter: str) -> dict[int, list[list[str]]]:
    """For each day's line: its channel's 200 record, its 300 record, and its 400 records."""
    days: dict[int, list[list[str]]] = {}
    channel: list[str] = []
    decimal_mark = "." if delimiter == ";" else ","  # as after saving it from a spreadsheet
    for line, cells in rows.items():
        record = [cell.strip().replace(",", decimal_mark) for cell in cells]
        if record[0] == "200":
            channel = record[:9]
        elif record[0] == "400" and days:
            days[next(reversed(days))].append(record + _OPTIONAL_FIELDS)
        elif record[0] == "300" or (channel and record[0] not in ("100", "500", "900")):
            days[line] = [channel, record + _OPTIONAL_FIELDS]
    return days


def _read_day(
    path: Path, line: int, records: list[list[str]]
) -> tuple[str, str, str, pd.DataFrame]:
    """Parse one day of readings. nemreader gives no line numbers, so errors are located by day."""
    from nemreader.nem_reader import parse_nem12_rows

    try:
        ((nmi, channels),) = parse_nem12_rows([*records, ["900"]]).readings.items()
        ((suffix, readings),) = channels.items()
        if not readings or not (readings[0].quality_method or "")[:1].isalpha():
            raise ValueError("The record has too few or too many readings.")
    except (ValueError, AttributeError, ZeroDivisionError) as error:
        raise DatasetError(
            f"{path}, line {line}: is not a whole day of NEM12 readings, under a 200 record that "
            "gives their interval. Download the file again."
        ) from error
    values = [None if each.quality_method == "N" else each.read_value for each in readings]
    day = {"line": line, "clock": [each.t_start for each in readings], "value": values}
    return nmi, suffix, readings[0].uom, pd.DataFrame(day).astype({"value": float})
