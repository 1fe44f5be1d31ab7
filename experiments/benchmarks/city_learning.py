"""The tables of docs/city-training.md: learned controllers beside their rivals."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from city_runs import Case, Out, Run, Seeds, cells, cpu_cell, print_markdown, trained

from citylearn_env import load_dataset
from rl_platform import evaluate
from rl_platform.apps.city.simulation import simulate
from rl_platform.core.intervals import estimate

PHASES = {f"citylearn_challenge_2022_phase_{n}": w for n, w in ((1, 0.2), (2, 0.3), (3, 0.5))}
UNSEEN = {"env.dataset": "citylearn_challenge_2022_phase_2", "env.district.held_out_weeks": []}
LATE = {"env.district.delay": True, "env.district.held_out_weeks": list(range(4, 53, 4))}
RIVALS = ("self-consumption", "mpc", "lp")
MONTH_HOURS = 730

DELAYED = {"mappo-citylearn late": Case("mappo-citylearn", None, LATE | {"stop.minutes": 4})}
PROMPT = {
    "mappo-citylearn": Case("mappo-citylearn", None),
    "maddpg-citylearn": Case("maddpg-citylearn", 300_000),
    "sac-citylearn": Case("sac-citylearn", 300_000),
}
SPREAD = {
    "mappo-spread": Case("mappo-spread", 70_000),
    "maddpg-spread": Case("maddpg-spread", 36_000),
}
# SAC with the settings of CrossQ's preset, to tell the algorithm's gain from the settings'.
AS_SAC = {"name": "sac", "gamma": 0.7, "learning_rate": 0.003, "final_rate_share": 0.2, "batch": 32}
AS_SAC |= {"samples_per_insert": 64, "warm_up": 100, "entropy_weight": 0.02, "target_rate": 0.05}
COMFORT = {
    "crossq-citylearn-comfort": Case("crossq-citylearn-comfort", 3_000),
    "mappo-citylearn-comfort": Case("mappo-citylearn-comfort", 3_000),
    "sac comfort": Case("crossq-citylearn-comfort", 3_000, {"algorithm": AS_SAC}),
}
# One round of experience, at a rate too small to move a weight.
UNTRAINED = Case("mappo-citylearn-comfort", 1, {"algorithm.learning_rate": 1e-30})


def district_table(title: str, runs: dict[str, list[Run]]) -> None:
    rows = []
    for name, seeds in runs.items():
        own, unseen = (
            [run.evaluation for run in seeds],
            [evaluate(run.path, UNSEEN) for run in seeds],
        )
        rows.append([f"`{name}`", cpu_cell(seeds), *(_cost(each) for each in (own, unseen))])
    scored = [each.get("test", each["train"])["controllers"] for each in (own[0], unseen[0])]
    rows += [[rival, "", *(_cost([each[rival]]) for each in scored)] for rival in RIVALS]
    print_markdown(title, ["Controller", "CPU s", "Cost", "Cost in phase 2's buildings"], rows)


def challenge_table(seeds: list[Run]) -> None:
    rows = [
        ["learned", f"{estimate([challenge_score(str(run.path)) for run in seeds]):.3f}"],
        *([name, f"{challenge_score(name):.3f}"] for name in RIVALS[:2]),
    ]
    print_markdown(
        "The 2022 challenge's score, over its three phases", ["Controller", "Score"], rows
    )


def challenge_score(controller: str) -> float:
    """A third each of cost, carbon and grid, on the district's summed load, over no battery's."""
    total = 0.0
    for name, weight in PHASES.items():
        flows = simulate(load_dataset(name), controller, ["delay=true", "held_out_weeks=[]"])[
            2
        ].flows
        with_battery, without = (_challenge_terms(flows, key) for key in ("net", "idle_net"))
        total += weight * (with_battery / without) @ np.array([2, 2, 1, 1]) / 6
    return total


def _challenge_terms(flows: np.ndarray, key: str) -> np.ndarray:
    net, total = flows[key], flows[key].sum(1)
    months = np.split(total, range(MONTH_HOURS, len(total), MONTH_HOURS))
    cost = (net * flows["price"]).sum(1).clip(0).sum()
    carbon = (net * flows["carbon_intensity"]).clip(0).sum()
    unevenness = np.mean([1 - month.mean() / month.max() for month in months])
    return np.array([cost, carbon, np.abs(np.diff(total)).sum(), unevenness])


def _cost(scores: list[dict]) -> str:
    return f"{estimate([each['cost_total'] for each in scores]):.4f}"


def spread_table(runs: dict[str, list[Run]]) -> None:
    rows = [
        [
            f"`{name}`",
            f"{SPREAD[name].steps:,}",
            cpu_cell(seeds),
            f"{estimate([run.evaluation['return_mean'] for run in seeds]):.1f}",
            f"{min(run.evaluation['return_mean'] for run in seeds):.1f}",
        ]
        for name, seeds in runs.items()
    ]
    columns = ["Preset", "Steps", "CPU s", "Return per agent", "Worst seed"]
    print_markdown("simple_spread, on unseen episodes", columns, rows)


def comfort_table(runs: dict[str, list[Run]], untrained: Run) -> None:
    def row(name: str, seeds: list[Run], who: str = "learned") -> list[str]:
        splits = ([run.scores(split, who) for run in seeds] for split in ("train", "test"))
        keys = ("comfort_score", "cost_total")
        return [name, *(cell for scores in splits for cell in cells(scores, keys))]

    rows = [row(f"{name}, {cpu_cell(seeds)} CPU s", seeds) for name, seeds in runs.items()]
    rows.append(row("untrained", [untrained]))
    rows.append(row("self-consumption, ideal cooling", [untrained], "self-consumption"))
    columns = ["Controller", "Comfort", "Cost", "Held-out comfort", "Held-out cost"]
    print_markdown("2023 phase 1", columns, rows)


def main(
    presets: Annotated[list[str] | None, typer.Argument(show_default="all")] = None,
    out: Out = Path("city-learning"),
    seeds: Seeds = 3,
) -> None:
    def runs_of(cases: dict[str, Case]) -> dict[str, list[Run]]:
        return {
            name: [trained(out, name, case, seed) for seed in range(1, seeds + 1)]
            for name, case in cases.items()
            if not presets or name in presets
        }

    if runs := runs_of(DELAYED):
        district_table("Readings an hour late: 13 held-out weeks of phase 1", runs)
        challenge_table(*runs.values())
    if runs := runs_of(PROMPT):
        district_table("Readings at once: phase 1, which is the training data", runs)
    if runs := runs_of(SPREAD):
        spread_table(runs)
    if runs := runs_of(COMFORT):
        comfort_table(runs, trained(out, "untrained", UNTRAINED, seed=1))


if __name__ == "__main__":
    typer.run(main)
