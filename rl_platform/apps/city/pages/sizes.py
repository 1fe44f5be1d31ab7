"""The result of `rlp city size`, as a table and as a page with a chart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plotly.graph_objects import Figure

from rl_platform.reports.pages import as_text, write_page
from rl_platform.reports.tables import Table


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

    @property
    def _yearly_label(self) -> str:
        return "saving a year" if self.has_all_seasons else "a year at that rate"

    def table(self) -> Table:
        forms = {
            "capacity_kwh": ("kWh", "g"),
            "power_kw": ("kW", "g"),
            "saving": (f"saving in {self.days:,.0f} days", ",.0f"),
            "yearly_saving": (self._yearly_label, ",.0f"),
            "yearly_saving_bound": ("bound", ",.0f"),
            "investment": ("investment", ",.0f"),
            "payback_years": ("payback, years", ",.1f"),
        }
        del forms["saving" if self.has_all_seasons else "payback_years"]
        if self.sizes[0]["investment"] is None:
            del forms["investment"]
            forms.pop("payback_years", None)
        rows = [
            [
                "never" if size[k] is None else format(size[k], form)
                for k, (_, form) in forms.items()
            ]
            for size in self.sizes
        ]
        count = len(self.buildings)
        whose = self.buildings[0] if count == 1 else f"each of {count} buildings"
        title = f"A battery in {whose} of {self.dataset}, run by {self.controller}"
        return Table(title, [heading for heading, _ in forms.values()], rows, self.notes, ())

    def write(self, path: Path) -> None:
        sections = {"Saving": [self._chart(), self.table()]}
        write_page(path, f"Battery sizes for {self.dataset}", sections)

    def _chart(self) -> Figure:
        figure = Figure()
        is_grid = len({size["capacity_kwh"] for size in self.sizes}) < len(self.sizes)
        for power in dict.fromkeys(size["power_kw"] if is_grid else None for size in self.sizes):
            sizes = [size for size in self.sizes if power in (None, size["power_kw"])]
            x, at = [size["capacity_kwh"] for size in sizes], f", {power:g} kW" if power else ""
            for key, name, dash in (
                ("yearly_saving", as_text(self.controller), "solid"),
                ("yearly_saving_bound", "bound", "dot"),
            ):
                y = [size[key] for size in sizes]
                figure.add_scatter(x=x, y=y, name=name + at, mode="lines+markers", line_dash=dash)
        figure.update_xaxes(title="capacity, kWh", rangemode="tozero")
        return figure.update_yaxes(title=self._yearly_label, rangemode="tozero")
