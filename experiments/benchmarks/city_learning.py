"""The tables of docs/city-training.md: learned controllers beside their rivals."""

from functools import cache
from pathlib import Path
from typing import Annotated

import typer
from city_runs import Case, Figures, Out, Run, Seeds, cells, cpu_cell, print_markdown, trained

from citylearn_env import load_dataset
from rl_platform import evaluate
from rl_platform.apps.city.simulation import simulate
from rl_platform.core.intervals import estimate

PHASES = {f"citylearn_challenge_2022_phase_{n}": w for n, w in ((1, 0.2), (2, 0.3), (3, 0.5))}
UNSEEN = {"env.dataset": "citylearn_challenge_2022_phase_2", "env.district.held_out_weeks": []}
LATE = {"env.district.delay": True, "env.district.held_out_weeks": list(range(4, 53, 4))}
RIVALS = ("self-consumption", "mpc", "lp")

DELAYED = {"mappo-citylearn late": Case("mappo-citylearn", None, LATE | {"stop.minutes": 4})}
ONE_CORE = {"actors": 0, "stop.minutes": 2}
PEAK = {"env.objective": {"cost_total": 1, "daily_peak_average": 0.5}}
CARBON = {"env.objective": {"cost_total": 1, "carbon_emissions_total": 3}}
BRIEFLY = LATE | {"stop.minutes": 0.5}
CHALLENGE = {"es-citylearn": Case("es-citylearn", None, ONE_CORE)}
TRADE_OFFS = {
    "es-citylearn peak": Case("es-citylearn", None, ONE_CORE | PEAK),
    "mappo-citylearn peak": Case("mappo-citylearn", None, BRIEFLY | PEAK),
    "mappo-citylearn carbon": Case("mappo-citylearn", None, BRIEFLY | CARBON),
    "cooperative-citylearn late": Case("cooperative-citylearn", None, BRIEFLY),
}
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


def challenge_table(runs: dict[str, list[Run]]) -> None:
    controllers = {name: [str(run.path) for run in seeds] for name, seeds in runs.items()}
    rows = []
    for name, seeds in (controllers | {rival: [rival] for rival in RIVALS[:2]}).items():
        phases = [
            cells([late(each, phase) for each in seeds], ["challenge_score"])[0] for phase in PHASES
        ]
        rows.append([f"`{name}`", f"{estimate(list(map(challenge_score, seeds))):.3f}", *phases])
    columns = ["Controller", "Score", "Phase 1", "Phase 2", "Phase 3"]
    print_markdown("The 2022 challenge's score", columns, rows)


def challenge_score(controller: str) -> float:
    """The challenge's weighted mean over its three phases."""
    return sum(
        weight * late(controller, phase)["challenge_score"] for phase, weight in PHASES.items()
    )


def trade_off_table(runs: dict[str, list[Run]]) -> None:
    keys = ("cost_total", "daily_peak_average", "carbon_emissions_total")
    controllers = {name: [str(run.path) for run in seeds] for name, seeds in runs.items()}
    rows = [
        [f"`{name}`", *cells([late(each, UNSEEN["env.dataset"]) for each in seeds], keys)]
        for name, seeds in (controllers | {"mpc": ["mpc"]}).items()
    ]
    print_markdown("Phase 2's buildings", ["Controller", "Cost", "Daily peak", "Carbon"], rows)


@cache
def late(controller: str, dataset: str) -> Figures:
    """A controller's metrics on a whole dataset, with late readings."""
    return simulate(load_dataset(dataset), controller, ["delay=true", "held_out_weeks=[]"])[1]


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
    if runs := runs | runs_of(CHALLENGE):
        challenge_table(runs)
    if runs := runs_of(TRADE_OFFS):
        trade_off_table(runs)
    if runs := runs_of(PROMPT):
        district_table("Readings at once: phase 1, which is the training data", runs)
    if runs := runs_of(SPREAD):
        spread_table(runs)
    if runs := runs_of(COMFORT):
        comfort_table(runs, trained(out, "untrained", UNTRAINED, seed=1))


if __name__ == "__main__":
    typer.run(main)
