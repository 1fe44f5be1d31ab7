"""A bill by building and month: as a table, a spreadsheet, and a page with charts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
from plotly.graph_objects import Figure

from citylearn_env import Rollout
from citylearn_env.simulation.monthly_bills import CHARGES, monthly_bills
from rl_platform.apps.city.pages.steps import write_table
from rl_platform.core.files import starts_with
from rl_platform.reports.pages import Block, Sections, Tile, Tiles, write_page
from rl_platform.reports.tables import Table
from rl_platform.tasks.city.figures import bill_notes

ALL = "all"
COLOURS = dict(zip(CHARGES, ("#0072B2", "#CC79A7", "#009E73", "#D55E00", "#9aa5b1"), strict=True))
is_bill_table = starts_with("building,month,days,import_kwh,")


@dataclass(frozen=True)
class Bill:
    dataset: str
    controller: str
    inverter: str
    months: list[dict[str, Any]]  # a line for each building and month
    notes: list[str]

    @classmethod
    def of(cls, rollout: Rollout, controller: str) -> Self:
        dataset, settings = rollout.districts.dataset, rollout.districts.settings
        notes = bill_notes(dataset, settings, has_battery=controller != "no-battery")
        return cls(dataset.name, controller, settings.inverter, monthly_bills(rollout), notes)

    def table(self) -> Table:
        lines = self._shown()
        rows = [_rows(own, name) for name, own in lines.groupby("building", sort=False)]
        if len(rows) > 1:
            rows.append([[ALL, ALL, *_totals(lines)]])
        headings = [_heading(column) for column in lines]
        title = f"The bill of {self.dataset}, {self._circumstances}"
        return Table(title, headings, [row for own in rows for row in own], self.notes, (0, 1))

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            write_table(self._lines(), path, "--out", decimals=3)
            return
        lines = self._shown()
        sections: Sections = {
            "In all": [_tiles(lines), _chart(lines)],
            "By building and month": self.building_tables(),
        }
        write_page(path, f"The bill of {self.dataset}, {self._circumstances}", sections)

    def building_tables(self) -> list[Block]:
        lines = self._shown()
        headings = [_heading(column) for column in lines]
        tables = [
            Table(str(name), headings[1:], [row[1:] for row in _rows(own, name)], [], ())
            for name, own in lines.groupby("building", sort=False)
        ]
        return [*tables, *self.notes]

    @property
    def _circumstances(self) -> str:
        if self.controller == "no-battery":
            return "with no battery"
        return f"with {self.controller} and a {self.inverter} inverter"

    def _lines(self) -> pd.DataFrame:
        """The months, with columns for each demand charge if the peak alone doesn't explain it."""
        lines = pd.DataFrame(self.months)
        by_name = lines.pop("demand_charges")
        for name in by_name[0] if list(by_name[0]) != ["all hours"] else ():
            for key in ("peak_kw", "charge"):
                lines[f"{key}: {name}"] = [each[name][key] for each in by_name]
        return lines

    def _shown(self) -> pd.DataFrame:
        """The lines, without columns that the tariff or the controller has no use for."""
        lines = self._lines()
        unused = [name for name in ("carbon_tax", "standing") if not lines[name].any()]
        if self.controller == "no-battery":
            unused += ["no_battery_total", "saving"]
        return lines.drop(columns=unused)


def _heading(column: str) -> str:
    key, colon, name = column.partition(":")
    return key.replace("_kwh", " kWh").replace("_kw", " kW").replace("_", " ") + colon + name


def _cell(column: str, value: float) -> str:
    if column == "days":
        return f"{round(value, 1):g}"
    return f"{value:z,.{0 if column.endswith('_kwh') else 2}f}"


def _rows(lines: pd.DataFrame, building: object) -> list[list[str]]:
    """A building's months, and then its total."""
    columns = list(lines)[2:]
    rows = [[*line[:2], *map(_cell, columns, line[2:])] for line in lines.to_numpy()]
    return [*rows, [str(building), ALL, *_totals(lines)]] if len(rows) > 1 else rows


def _totals(lines: pd.DataFrame) -> Iterator[str]:
    """Each column's sum. Days and peaks don't add up over buildings."""
    is_one_building = lines["building"].nunique() == 1
    for column in list(lines)[2:]:
        if column.startswith("peak_kw"):
            yield _cell(column, lines[column].max()) if is_one_building else ""
        else:
            yield _cell(column, lines[column].sum()) if is_one_building or column != "days" else ""


def _tiles(lines: pd.DataFrame) -> Tiles:
    names = [name for name in ("total", *CHARGES, "saving") if name in lines]
    return Tiles([Tile(f"{lines[name].sum():z,.0f}", _heading(name)) for name in names])


def _chart(lines: pd.DataFrame) -> Figure:
    by_month = lines.drop(columns="building").groupby("month", sort=False).sum()
    months, figure = by_month.index.tolist(), Figure()
    for name in (name for name in CHARGES if name in by_month):
        amounts = by_month[name].round(2).tolist()
        figure.add_bar(x=months, y=amounts, name=_heading(name), marker_color=COLOURS[name])
    for name, symbol in (("total", "diamond"), ("no_battery_total", "circle-open")):
        if name in by_month:
            marker = {"color": "#1f2933", "symbol": symbol, "size": 9}
            amounts = by_month[name].round(2).tolist()
            figure.add_scatter(
                x=months, y=amounts, name=_heading(name), mode="markers", marker=marker
            )
    return figure.update_layout(
        template="plotly_white",
        barmode="relative",
        margin={"l": 10, "r": 10, "t": 30, "b": 50},
        xaxis_type="category",
        yaxis_title="a month's charges",
    )
