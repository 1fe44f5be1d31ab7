"""The result of `rlp city size`, as a table and as a page with a chart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plotly.graph_objects import Figure

from rl_platform.apps.city.pages.bill import Bill
from rl_platform.reports.pages import Sections, write_page
from rl_platform.reports.tables import Table

DASHES = {"fixed-power": "dash", "grid-following": "solid", "bound": "dot"}


@dataclass(frozen=True)
class Sizing:
    dataset: str
    controller: str
    buildings: list[str]
    sizes: list[dict[str, Any]]
    notes: list[str]
    days: float  # of data, over which each size's `saving` was made
    has_all_seasons: bool
    delay: bool
    inverter: str  # whose figures each size has, beside those under `inverters`
    bill: Bill  # with no battery

    @property
    def _yearly_label(self) -> str:
        return "saving a year" if self.has_all_seasons else "a year at that rate"

    def table(self) -> Table:
        columns = [("kWh", self._cells("capacity_kwh", "g")), ("kW", self._cells("power_kw", "g"))]
        has_costs = self.sizes[0]["investment"] is not None
        if has_costs:
            columns.append(("investment", self._cells("investment", ",.0f")))
        for inverter in self.sizes[0]["inverters"]:
            forms = [("yearly_saving", self._yearly_label, ",.0f")]
            if not self.has_all_seasons:
                forms.insert(0, ("saving", f"saving in {self.days:,.0f} days", ",.0f"))
            elif has_costs:
                forms.append(("payback_years", "payback, years", ",.1f"))
            columns += [
                (heading if index else f"{inverter}: {heading}", self._cells(key, form, inverter))
                for index, (key, heading, form) in enumerate(forms)
            ]
        columns.append(("bound", self._cells("yearly_saving_bound", ",.0f")))
        rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
        count = len(self.buildings)
        whose = self.buildings[0] if count == 1 else f"each of {count} buildings"
        title = f"A battery in {whose} of {self.dataset}, run by {self.controller}"
        return Table(title, [heading for heading, _ in columns], rows, self.notes, ())

    def write(self, path: Path) -> None:
        sections: Sections = {
            "Saving": [self._chart(), self.table()],
            "The bill with no battery": self.bill.building_tables(),
        }
        write_page(path, f"Battery sizes for {self.dataset}", sections)

    def _cells(self, key: str, form: str, inverter: str | None = None) -> list[str]:
        values = [(size["inverters"][inverter] if inverter else size)[key] for size in self.sizes]
        return ["never" if value is None else format(value, form) for value in values]

    def _chart(self) -> Figure:
        figure = Figure()
        is_grid = len({size["capacity_kwh"] for size in self.sizes}) < len(self.sizes)
        for power in dict.fromkeys(size["power_kw"] if is_grid else None for size in self.sizes):
            sizes = [size for size in self.sizes if power in (None, size["power_kw"])]
            x, at = [size["capacity_kwh"] for size in sizes], f", {power:g} kW" if power else ""
            curves = {
                inverter: [size["inverters"][inverter]["yearly_saving"] for size in sizes]
                for inverter in sizes[0]["inverters"]
            }
            curves["bound"] = [size["yearly_saving_bound"] for size in sizes]
            for name, y in curves.items():
                dash = DASHES[name]
                figure.add_scatter(x=x, y=y, name=name + at, mode="lines+markers", line_dash=dash)
        figure.update_xaxes(title="capacity, kWh", rangemode="tozero")
        return figure.update_yaxes(title=self._yearly_label, rangemode="tozero")
