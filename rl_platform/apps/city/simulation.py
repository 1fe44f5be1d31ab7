"""One controller on one dataset: every metric, or the bill."""

from collections.abc import Sequence
from typing import Any

from citylearn_env import Dataset, Rollout, measure
from rl_platform.apps.city.controllers import open_controller, require_prices
from rl_platform.apps.city.pages.bill import Bill
from rl_platform.apps.city.schedule import NO_SPLITS
from rl_platform.reports.tables import Table
from rl_platform.tasks.city.datasets import explained
from rl_platform.tasks.city.figures import LABELS, caveats, cell, extent

RELATIVE_NOTE = (
    "total_cost is money: import_cost − export_earnings + demand_charges + standing_charges. "
    "'rlp city bill' gives it by building and month. cost_total is a ratio: like CityLearn's other "
    "energy and load KPIs, it is relative to no battery; lower is better."
)


@explained
def simulate(
    dataset: Dataset, name: str, overrides: Sequence[str] = ()
) -> tuple[Table, dict[str, Any], Rollout]:
    """The results as a table and as figures for JSON, and the whole dataset's rollout."""
    controller = open_controller(name, dataset)
    settings = controller.settings(overrides)
    require_prices(dataset, settings)
    labels = dict(LABELS)
    if not settings.holds_out:
        labels = {"all": LABELS["train" if controller.trained_here else "all"]}
    rollouts = {split: controller.play(dataset, settings, split) for split in labels}
    scores = {split: measure(rollout) for split, rollout in rollouts.items()}
    table = Table(
        title=f"{name} on {dataset.name}",
        columns=["metric", *labels.values()],
        rows=[[key, *(cell(key, each[key]) for each in scores.values())] for key in scores["all"]],
        notes=[RELATIVE_NOTE, *caveats(dataset, settings)],
    )
    figures: dict[str, Any] = {
        split: {"label": label, **extent(rollouts[split]), **scores[split]}
        for split, label in labels.items()
    }
    late = settings.is_late(dataset.schema)
    whole = {"dataset": dataset.name, "controller": name, "delay": late}
    whole |= {"inverter": settings.inverter, **figures.pop("all")}
    return table, whole | figures, rollouts["all"]


@explained
def itemised_bill(dataset: Dataset, name: str, overrides: Sequence[str] = ()) -> Bill:
    """The whole dataset's bill under one controller, by building and month."""
    controller = open_controller(name, dataset)
    settings = controller.settings(overrides).model_copy(update=NO_SPLITS)
    require_prices(dataset, settings)
    return Bill.of(controller.play(dataset, settings, "all"), name)
