"""The tables of docs/city-cooperation.md: channels, protocols, the shield and transfer."""

from pathlib import Path
from typing import Any

import typer
from city_runs import Case, Figures, Out, Run, Seeds, cells, cpu_cell, print_markdown, trained

from rl_platform.training.evaluation import evaluate

PRESET = "cooperative-citylearn"
STEPS, LONG_STEPS, FINE_TUNING_STEPS = 120_000, 300_000, 25_000
HELD_OUT = {
    "env.district.held_out_weeks": list(range(4, 53, 4)),
    "evaluation.validation_episodes": 10,
}
KPIS = ("cost_total", "carbon_emissions_total", "daily_peak_average", "ramping_average")
COST_AND_PEAK = ("cost_total", "daily_peak_average")


def case(steps: int = STEPS, changes: dict[str, Any] | None = None, **cooperation: Any) -> Case:
    """The preset's reward and learner, with only this cooperation."""
    alone = {"channel": "none", "protocol": "none", "ratchet": False}
    return Case(
        PRESET, steps, HELD_OUT | {"env.cooperation": alone | cooperation} | (changes or {})
    )


SET_UPS = {
    "none": case(),
    **{name: case(channel=name) for name in ("full", "broadcast", "neighborhood", "centralized")},
    **{
        name: case(protocol=name, ratchet=True)
        for name in ("consensus", "leader-follower", "market")
    },
    PRESET: Case(PRESET, LONG_STEPS, HELD_OUT),
}
CONNECTION = {"env.district.limits.import_kw": 10}
GUARDED = {
    "trained with the shield": case(changes=CONNECTION, shield=True),
    "Lagrangian PPO": case(changes=CONNECTION | {"algorithm.cost_limit": 0.01}),
}


def scores(run: Run, changes: dict[str, Any]) -> Figures:
    return evaluate(str(run.path), None, 0, changes).figures


def row(
    name: str, evaluations: list[Figures], *keys: tuple[str, ...], who: str = "learned"
) -> list[str]:
    """The first keys on the held-out weeks, and any others on the training weeks."""
    figures = [
        cells([each[split]["controllers"][who] for each in evaluations], shown)
        for split, shown in zip(("test", "train"), keys, strict=False)
    ]
    return [name, *(cell for part in figures for cell in part)]


def cooperation_table(runs: dict[str, list[Run]]) -> None:
    rows = [
        [
            *row(f"`{name}`", [run.evaluation for run in runs[name]], KPIS, COST_AND_PEAK),
            cpu_cell(runs[name]),
        ]
        for name in SET_UPS
    ]
    first = [runs["none"][0].evaluation]
    rows.append([*row("self-consumption", first, KPIS, COST_AND_PEAK, who="self-consumption"), ""])
    columns = ["Set-up", "Cost", "Carbon", "Daily peak", "Ramping"]
    print_markdown(
        "Channels and protocols", [*columns, "Training cost", "Training peak", "CPU s"], rows
    )


def shield_table(runs: dict[str, list[Run]]) -> None:
    shielded = CONNECTION | {"env.cooperation.shield": True}
    evaluations = {
        "no shield": [scores(run, CONNECTION) for run in runs["none"]],
        "shield added after training": [scores(run, shielded) for run in runs["none"]],
        **{name: [run.evaluation for run in runs[name]] for name in GUARDED},
    }
    keys = ("import_violations", "import_excess_kwh", *COST_AND_PEAK), ("import_violations",)
    rows = [row(name, each, *keys) for name, each in evaluations.items()]
    rows.append(
        row("self-consumption", evaluations["no shield"][:1], *keys, who="self-consumption")
    )
    columns = ["Policy", "Violations", "Excess kWh", "Cost", "Daily peak", "Training violations"]
    print_markdown("A connection of 10 kW", columns, rows)


def transfer_table(sources: list[Run], out: Path) -> None:
    rows = []
    for phase, buildings in ((2, 5), (3, 7)):
        there = HELD_OUT | {
            "env.dataset": f"citylearn_challenge_2022_phase_{phase}",
            "env.district.limits.import_kw": buildings,
        }
        evaluations = {
            "moved": [scores(run, there) for run in sources],
            "fine-tuned": [],
            "from scratch": [],
        }
        for seed, source in enumerate(sources, start=1):
            start = {"init_from": str(source.path), "algorithm.learning_rate": 0.001}
            for name, changes in (("fine-tuned", there | start), ("from scratch", there)):
                run = trained(
                    out, f"phase {phase} {name}", Case(PRESET, FINE_TUNING_STEPS, changes), seed
                )
                evaluations[name].append(run.evaluation)
        rows += [row(f"phase {phase}, {name}", each, KPIS) for name, each in evaluations.items()]
        rule = f"phase {phase}, self-consumption"
        rows.append(row(rule, evaluations["moved"][:1], KPIS, who="self-consumption"))
    print_markdown(
        "Transfer from phase 1", ["Policy", "Cost", "Carbon", "Daily peak", "Ramping"], rows
    )


def main(out: Out = Path("city-cooperation"), seeds: Seeds = 3) -> None:
    """Figures are on held-out weeks unless their column says otherwise."""

    def runs_of(cases: dict[str, Case]) -> dict[str, list[Run]]:
        return {
            name: [trained(out, name, each, seed) for seed in range(1, seeds + 1)]
            for name, each in cases.items()
        }

    runs = runs_of(SET_UPS)
    cooperation_table(runs)
    shield_table(runs | runs_of(GUARDED))
    transfer_table(runs[PRESET], out)


if __name__ == "__main__":
    typer.run(main)
