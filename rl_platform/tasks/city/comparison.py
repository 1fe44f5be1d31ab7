"""Learned controllers beside the baselines and the bound, all on the same hours."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from citylearn_env import (
    BASELINES,
    Baselines,
    Dataset,
    DatasetError,
    DistrictSettings,
    MakeAct,
    Split,
    measure,
    play,
)
from citylearn_env.controllers.user import play_users
from rl_platform.reports.tables import Table
from rl_platform.tasks.city.figures import LABELS, caveats, cell, extent

LEARNED = "learned"
HEADINGS = {
    "cost_total": "cost ratio",
    "carbon_emissions_total": "carbon",
    "daily_peak_average": "daily peak",
    "ramping_average": "ramping",
    "total_cost": "bill",
    "ev_unmet_kwh": "cars short kWh",
    "saving": "saving",
    "peak_kw": "peak kW",
    "comfort_score": "comfort",
    "import_violations": "import violations",
    "reserve_violations": "reserve violations",
    "comfort_violations": "comfort violations",
}
RELATIVE_NOTE = (
    "Cost ratio, carbon, daily peak and ramping are relative to no battery; lower is better. "
    "Bill and saving are money."
)
LP_NOTE = "'lp' replays a plan made with perfect foresight; 'bound' is that plan's cost on paper."


def compare(
    dataset: Dataset,
    settings: DistrictSettings,
    learned: Mapping[str, MakeAct],
    own_baselines: Mapping[str, MakeAct] = {},
) -> tuple[Table, dict[str, Any]]:
    """Every controller's results, cheapest first: as a table, and as figures for JSON."""
    learned = {
        f"{name} (learned)" if name in BASELINES else name: learned[name] for name in learned
    }
    splits: list[Split] = ["train", "test"] if settings.holds_out else ["train"]
    results: dict[str, Any] = {
        split: _results(dataset, settings, learned, own_baselines, split) for split in splits
    }
    measured = results["train"]["controllers"]["no-battery"]
    has_prices = dataset.has_prices or settings.tariff.sets_import_price
    applies = dict.fromkeys(("cost_total", "total_cost", "saving"), has_prices)
    applies |= {"comfort_score": dataset.has_comfort, "carbon_emissions_total": dataset.has_carbon}
    keys = [key for key in HEADINGS if key in measured and applies.get(key, True)]
    table = Table(
        title=f"Controllers on {dataset.name}",
        columns=["controller", "scored on", *(HEADINGS[key] for key in keys)],
        rows=[
            [
                name,
                each["label"],
                *(cell(key, figures[key]) if key in figures else "" for key in keys),
            ]
            for each in results.values()
            for name, figures in {"bound": each["bound"], **each["controllers"]}.items()
        ],
        notes=[RELATIVE_NOTE, LP_NOTE, *_notes(dataset, settings, results)],
    )
    return table, {"dataset": dataset.name, "digest": dataset.digest, **results}


def _results(
    dataset: Dataset,
    settings: DistrictSettings,
    learned: Mapping[str, MakeAct],
    own_baselines: Mapping[str, MakeAct],
    split: Split,
) -> dict[str, Any]:
    scores = {name: measure(play(dataset, settings, act, split)) for name, act in learned.items()}
    baselines, skipped = Baselines(dataset, settings, split), {}
    idle = baselines.play("no-battery")
    plays = {name: partial(baselines.play, name) for name in BASELINES}
    plays |= {
        name: partial(play_users, each, dataset, settings, split)
        for name, each in own_baselines.items()
    }
    for name, rollout_of in plays.items():
        try:
            scores[name] = measure(rollout_of())
        except DatasetError as error:  # a finished run shouldn't lose its report to one rule
            skipped[name] = str(error)
    plan = baselines.plan
    return {
        "label": LABELS[split],
        **extent(idle),
        "controllers": dict(sorted(scores.items(), key=lambda item: item[1]["total_cost"] or 0)),
        "bound": {"cost_total": plan.cost_total, "total_cost": plan.total_cost},
        "skipped": skipped,
    }


def _notes(dataset: Dataset, settings: DistrictSettings, results: dict[str, Any]) -> list[str]:
    notes = [
        f"{each['label'].capitalize()}: {_buildings(each['buildings'])}, {each['hours']:g} hours."
        for each in results.values()
    ]
    if not settings.holds_out:
        notes.append("Nothing is held out. Set held_out_weeks or held_out_buildings for a test.")
    if not (dataset.has_prices or settings.tariff.sets_import_price):
        notes.append("The dataset has no prices. Set tariff.import_price to compare costs.")
    skipped = {name: why for each in results.values() for name, why in each["skipped"].items()}
    return [*notes, *caveats(dataset, settings), *skipped.values()]


def _buildings(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{len(names)} buildings"
