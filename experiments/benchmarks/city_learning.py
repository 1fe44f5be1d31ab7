"""The tables of docs/city-training.md: each multi-agent preset, over training seeds."""

from pathlib import Path
from typing import Annotated

import typer
from city_runs import Case, Out, Run, Seeds, cells, cpu_cell, print_markdown, trained

from rl_platform.core.intervals import estimate
from rl_platform.training.evaluation import evaluate

UNSEEN = {"env.dataset": "citylearn_challenge_2022_phase_2"}
SHOWN = ("cost_total", "daily_peak_average")

DISTRICT = {
    "mappo-citylearn": Case("mappo-citylearn", 600_000),
    "ppo-citylearn": Case("ppo-citylearn", 200_000),
    "maddpg-citylearn": Case("maddpg-citylearn", 100_000),
    "sac-citylearn": Case("sac-citylearn", 60_000),
}
SPREAD = {
    "mappo-spread": Case("mappo-spread", 70_000),
    "maddpg-spread": Case("maddpg-spread", 36_000),
}
COMFORT = {"mappo-citylearn-comfort": Case("mappo-citylearn-comfort", 3_000)}
# One round of experience, at a rate too small to move a weight.
UNTRAINED = Case("mappo-citylearn-comfort", 1, {"algorithm.learning_rate": 1e-30})


def district_table(runs: dict[str, list[Run]]) -> None:
    rows = []
    for name, seeds in runs.items():
        unseen = [evaluate(str(run.path), None, 0, UNSEEN).figures for run in seeds]
        scores = cells([run.evaluation for run in seeds], SHOWN) + cells(unseen, SHOWN)
        rows.append([f"`{name}`", f"{DISTRICT[name].steps:,}", cpu_cell(seeds), *scores])
    rule = [
        each["train"]["controllers"]["self-consumption"]
        for each in (seeds[0].evaluation, unseen[0])
    ]
    rows.append(["self-consumption", "", "", *cells(rule[:1], SHOWN), *cells(rule[1:], SHOWN)])
    columns = ["Preset", "Steps", "CPU s", "Cost", "Daily peak", "Unseen cost", "Unseen daily peak"]
    print_markdown("Phase 1, which is the training data, and phase 2's buildings", columns, rows)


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


def comfort_table(learned: Run, untrained: Run) -> None:
    keys = ("comfort_score", "cost_total")
    rows = [
        [
            name,
            *(
                cell
                for split in ("train", "test")
                for cell in cells([run.scores(split, who)], keys)
            ),
        ]
        for name, run, who in (
            ("untrained", untrained, "learned"),
            (f"trained, {cpu_cell([learned])} CPU s", learned, "learned"),
            ("self-consumption, ideal cooling", learned, "self-consumption"),
        )
    ]
    columns = ["Controller", "Comfort", "Cost", "Held-out comfort", "Held-out cost"]
    print_markdown("2023 phase 1, one seed", columns, rows)


def main(
    presets: Annotated[list[str] | None, typer.Argument(show_default="all")] = None,
    out: Out = Path("city-learning"),
    seeds: Seeds = 3,
) -> None:
    def runs_of(cases: dict[str, Case], count: int = seeds) -> dict[str, list[Run]]:
        return {
            name: [trained(out, name, case, seed) for seed in range(1, count + 1)]
            for name, case in cases.items()
            if not presets or name in presets
        }

    if runs := runs_of(DISTRICT):
        district_table(runs)
    if runs := runs_of(SPREAD):
        spread_table(runs)
    for (learned,) in runs_of(COMFORT, count=1).values():
        comfort_table(learned, trained(out, "untrained", UNTRAINED, seed=1))


if __name__ == "__main__":
    typer.run(main)
