"""What batteries of several sizes would save, and how soon they would pay for themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from plotly.graph_objects import Figure

from citylearn_env import Baselines, Dataset, DistrictSettings
from citylearn_env.refit import with_batteries
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.pages import as_text, write_page
from rl_platform.core.tables import Table
from rl_platform.tasks.city.catalogue import Controller
from rl_platform.tasks.city.datasets import explained
from rl_platform.tasks.city.schedule import WHOLE

YEAR_HOURS = 8760
MOST_SIZES = 100
USUAL_HOURS = 2  # in which a battery fills, unless its power is given


class Costs(NamedTuple):
    """Of buying one battery."""

    per_kwh: float | None = None
    per_kw: float = 0.0
    fixed: float = 0.0

    def of(self, capacity_kwh: float, power_kw: float) -> float | None:
        if self.per_kwh is None:
            return None
        return self.fixed + self.per_kwh * capacity_kwh + self.per_kw * power_kw


@dataclass(frozen=True)
class Sizing:
    dataset: str
    controller: str
    buildings: list[str]
    sizes: list[dict[str, Any]]
    notes: list[str]

    def table(self) -> Table:
        forms = {
            "capacity_kwh": ("kWh", "g"),
            "power_kw": ("kW", "g"),
            "yearly_saving": ("saving a year", ",.0f"),
            "yearly_saving_bound": ("bound", ",.0f"),
            "investment": ("investment", ",.0f"),
            "payback_years": ("payback, years", ",.1f"),
        }
        if self.sizes[0]["investment"] is None:
            del forms["investment"], forms["payback_years"]
        rows = [
            [
                "never" if size[k] is None else format(size[k], form)
                for k, (_, form) in forms.items()
            ]
            for size in self.sizes
        ]
        whose = (
            self.buildings[0]
            if len(self.buildings) == 1
            else f"each of {len(self.buildings)} buildings"
        )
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
        return figure.update_yaxes(title="saving a year", rangemode="tozero")


@explained
def size_batteries(
    dataset: Dataset,
    controller: Controller,
    settings: DistrictSettings,
    capacities_kwh: Sequence[float],
    powers_kw: Sequence[float],
    costs: Costs,
    buildings: Sequence[str] = (),
) -> Sizing:
    names = [building.name for building in dataset.buildings]
    for name in set(buildings) - set(names):
        raise UserError(f"--building: {dataset.name} has no '{name}'. {suggest(name, names)}")
    if not (dataset.has_prices or settings.tariff.sets_import_price):
        raise UserError(f"{dataset.name} has no prices. Give --tariff, or tariff.import_price=0.3.")
    grid = [
        (c, p) for c in sorted({*capacities_kwh}) for p in sorted({*powers_kw}) or [c / USUAL_HOURS]
    ]
    if len(grid) > MOST_SIZES:
        raise UserError(f"That makes {len(grid)} sizes, and the limit is {MOST_SIZES}.")
    dataset, settings = (
        dataset.with_buildings(buildings or names),
        settings.model_copy(update=WHOLE),
    )
    years = dataset.steps * dataset.step_hours / YEAR_HOURS

    def appraise(capacity: float, power: float) -> dict[str, Any]:
        fitted = with_batteries(dataset, capacity, power)
        flows = controller.play(fitted, settings, "all").flows
        idle, investment = float(flows["idle_bill"].sum()), costs.of(capacity, power)
        saving = (idle - float(flows["bill"].sum())) / years
        investment = investment and investment * len(fitted.buildings)
        return {
            "capacity_kwh": capacity,
            "power_kw": power,
            "yearly_saving": saving,
            "yearly_saving_bound": (idle - Baselines(fitted, settings).plan.total_cost) / years,
            "investment": investment,
            "payback_years": investment / saving if investment is not None and saving > 0 else None,
        }

    sizes = [appraise(*size) for size in grid]
    notes = [
        "The bound is a plan with perfect foresight, which no controller can pass.",
        "The controller sees load and PV " + ("a step late." if settings.delay else "at once."),
        "Give --cost-per-kwh to see the payback."
        if costs.per_kwh is None
        else "Payback is the investment over a year's saving, with no interest or ageing.",
    ]
    if years < 0.98:
        notes.append(f"A year is scaled up from {365 * years:,.0f} days, whose season may mislead.")
    chosen = [building.name for building in dataset.buildings]
    return Sizing(dataset.name, controller.name, chosen, sizes, notes)
