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
    Rollout,
    Split,
    measure,
    play,
)
from citylearn_env.controllers.user import play_users
from rl_platform.reports.tables import Table
from rl_platform.tasks.city.figures import LABELS, Figures, caveats, cell, extent
from rl_platform.tasks.city.gains import gain_over
from rl_platform.tasks.city.objective import Objective

LEARNED = "learned"
HEADINGS = {
    "objective": "objective",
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
    objective: Objective | None = None,
) -> tuple[Table, dict[str, Any]]:
    """Every controller's results, best first: as a table, and as figures for JSON."""
    learned = {
        f"{name} (learned)" if name in BASELINES else name: learned[name] for name in learned
    }
    splits: list[Split] = ["train", "test"] if settings.holds_out else ["train"]
    results: dict[str, Any] = {
        split: _results(dataset, settings, learned, own_baselines, objective, split)
        for split in splits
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
        notes=[
            RELATIVE_NOTE,
            LP_NOTE,
            *_notes(dataset, settings, results),
            *_gain_notes(objective, results[splits[-1]]),
        ],
    )
    return table, {"dataset": dataset.name, "digest": dataset.digest, **results}


def _results(
    dataset: Dataset,
    settings: DistrictSettings,
    learned: Mapping[str, MakeAct],
    own_baselines: Mapping[str, MakeAct],
    objective: Objective | None,
    split: Split,
) -> dict[str, Any]:
    def measured(rollout: Rollout) -> Figures:
        return ({"objective": objective.of(rollout)} if objective else {}) | measure(rollout)

    def score(rollout: Rollout) -> float:
        return -objective.of(rollout) if objective else float(rollout.rewards.sum(0).mean())

    own = {name: play(dataset, settings, act, split) for name, act in learned.items()}
    scores, gains = {name: measured(rollout) for name, rollout in own.items()}, {}
    baselines, skipped = Baselines(dataset, settings, split), {}
    idle = baselines.play("no-battery")
    plays = {name: partial(baselines.play, name) for name in BASELINES}
    plays |= {
        name: partial(play_users, each, dataset, settings, split)
        for name, each in own_baselines.items()
    }
    for name, rollout_of in plays.items():
        try:
            rollout = rollout_of()
        except DatasetError as error:  # a finished run shouldn't lose its report to one rule
            skipped[name] = str(error)
            continue
        scores[name] = measured(rollout)
        if LEARNED in own and name in ("mpc", *own_baselines):
            gains[name] = gain_over(rollout, own[LEARNED], score).figures()
    plan, ranked_by = baselines.plan, "objective" if objective else "total_cost"
    return {
        "label": LABELS[split],
        **extent(idle),
        "controllers": dict(sorted(scores.items(), key=lambda item: item[1][ranked_by] or 0)),
        "gains": gains,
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


def _gain_notes(objective: Objective | None, scored: dict[str, Any]) -> list[str]:
    notes = [f"The objective is {objective}; lower is better."] if objective else []
    if scored["gains"]:
        change = "fall in the objective" if objective else "rise in the return"
        notes.append(
            f"A gain is the {change} ({scored['label']}), with a 95% interval over the weeks."
        )
    return notes


def _buildings(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{len(names)} buildings"
