"""The last policy of a run beside the rules, on unseen months.

python experiments/benchmarks/rail_learning.py corridor harvest --preset es-rail
python experiments/benchmarks/rail_learning.py national --seed 12 --results rail.jsonl
python experiments/benchmarks/rail_learning.py --results rail.jsonl      # the table so far
python experiments/benchmarks/rail_learning.py corridor --steps 20000000 --actors 16
"""

import json
import os
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from harness import FIRST_SEED, training

from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers.registry import open_router
from rl_platform.tasks.rail.routers.trained import router_from_run
from rl_platform.tasks.rail.scenarios import open_scenario

SEEDS = list(range(FIRST_SEED, FIRST_SEED + 3))
RULES = ("general", "tuned", "lp-guided")
Record = dict[str, Any]


def measure(name: str, seed: int, case: list[str], months: int, earlier: list[Record]) -> Record:
    """The rules' values are taken from an earlier record of the same months, if there is one."""
    scenario = open_scenario(name)

    def kt(router: Any) -> float:
        return monthly_results(scenario, router, months, 0)["value_t"].mean() / 1000

    own = f"env.scenario={name}", "evaluation.episodes=2", f"--seed={seed}"
    with training(*case, *own, cores=2) as run:
        last = run.rows.iloc[-1]
        record = {"case": " ".join(case), "scenario": name, "seed": seed, "months": months}
        record |= {"steps": int(last["timesteps_total"]), "load": round(os.getloadavg()[1], 1)}
        record["last"] = kt(router_from_run(run.path / "latest.safetensors", scenario))
    same = [each for each in earlier if (each["scenario"], each["months"]) == (name, months)]
    return record | {r: same[0][r] if same else kt(open_router(r, scenario)) for r in RULES}


def table(records: list[Record]) -> Table:
    groups: dict[tuple[str, str, int], list[Record]] = {}
    for record in records:
        groups.setdefault((record["case"], record["scenario"], record["months"]), []).append(record)
    rows = [
        [
            *map(str, (*key, len(runs))),
            f"{estimate([each['last'] for each in runs]):,.1f}",
            *(f"{runs[0][rule]:,.1f}" for rule in RULES),
            f"{fmean(each['steps'] for each in runs) / 1e6:.1f}",
            f"{fmean(each['load'] for each in runs):.1f}",
        ]
        for key, runs in groups.items()
    ]
    columns = ["run", "scenario", "months", "seeds", "last policy", *RULES, "M steps", "load"]
    return Table("Value in kt", columns, rows)


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    preset: str = "apex-rail",
    seed: Annotated[list[int], typer.Option(help="A training seed. Repeat it for more.")] = SEEDS,
    minutes: float | None = None,
    steps: int | None = None,
    actors: int | None = None,
    months: int = 500,
    changes: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    results: Annotated[Path | None, typer.Option(help="A file that gains a line a run.")] = None,
) -> None:
    options = {"minutes": minutes, "steps": steps, "actors": actors}
    case = [preset, *(changes or []), *(f"--{k}={v}" for k, v in options.items() if v is not None)]
    lines = results.read_text("utf-8").splitlines() if results and results.exists() else []
    records = [json.loads(line) for line in lines]
    for each in seed:
        for scenario in scenarios or []:
            records.append(measure(scenario, each, case, months, records))
            print(line := json.dumps(records[-1]), flush=True)
            if results:
                with results.open("a", encoding="utf-8") as file:
                    print(line, file=file)
    print(table(records))


if __name__ == "__main__":
    typer.run(main)
