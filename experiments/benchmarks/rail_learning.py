"""The learned router beside the rules, over training seeds, on 500 unseen months.

python experiments/benchmarks/rail_learning.py corridor harvest --preset es-rail
python experiments/benchmarks/rail_learning.py corridor --set algorithm.n_step=3 --steps 4000000
"""

from typing import Annotated

import typer
from harness import FIRST_SEED, training

from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table

NOT_UNTUNED = ("learned", "tuned", "general")


def row(scenario: str, preset: str, words: list[str], seeds: int) -> list[str]:
    learned, steps = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        case = [f"env.scenario={scenario}", "evaluation.episodes=500", "--seed", seed, *words]
        with training(preset, *case, cores=2) as run:
            values = {name: r["value_t"] / 1000 for name, r in run.evaluation["routers"].items()}
            print(run.outcome.output.partition("s of training.")[2].partition("The run,")[0])
            learned.append(values["learned"])
            steps.append(run.rows["timesteps_total"].iloc[-1] / 1e6)
        print(
            f"{scenario}, seed {seed}: {learned[-1]:,.1f} kt, {steps[-1]:.1f} M steps", flush=True
        )
    rule = max((name for name in values if name not in NOT_UNTUNED), key=values.get)
    figures = values[rule], values["tuned"], run.evaluation["bound_t"] / 1000, sum(steps) / seeds
    return [scenario, f"{estimate(learned):,.1f}", rule, *(f"{each:,.1f}" for each in figures)]


def main(
    scenarios: list[str],
    preset: str = "apex-rail",
    seeds: int = 3,
    minutes: float | None = None,
    steps: Annotated[int | None, typer.Option(help="A budget in steps, in one process.")] = None,
    changes: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
) -> None:
    words = [*(changes or []), *([f"--minutes={minutes}"] if minutes else [])]
    words += [f"--steps={steps}", "--actors=0"] if steps else []
    rows = [row(scenario, preset, words, seeds) for scenario in scenarios]
    columns = ["scenario", "learned", "best untuned rule", "its value", "tuned", "bound", "M steps"]
    print(Table(f"\nValue in kt, over {seeds} training seeds: {' '.join(words)}", columns, rows))


if __name__ == "__main__":
    typer.run(main)
