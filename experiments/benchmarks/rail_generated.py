"""`general` and `es-rail` beside `tuned` on railways that neither was made on.

python experiments/benchmarks/rail_generated.py general
python experiments/benchmarks/rail_generated.py es corridor tiny single-track --minutes 1
"""

import tempfile
from pathlib import Path

import typer
from harness import FIRST_SEED, training

from rail_env import load_scenario, save_scenario
from rail_env.generator import generate_scenario
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.comparison import compare

app = typer.Typer()
SHIPPED = ("corridor", "harvest", "national", "grain-line", "single-track", "five-lines")


@app.command()
def general(months: int = 200) -> None:
    """On the shipped railways, which its generator didn't make. Calm months show what is left of
    the distance to the bound once the disturbances are gone."""
    rows = []
    for name in SHIPPED:
        scenario = load_scenario(name)
        usual, calm = (compare(scenario, {}, n, calm=n == 1)[1] for n in (months, 1))
        values = {name: each["value_t"] for name, each in usual["routers"].items()}
        ours, tuned = values.pop("general"), values.pop("tuned")
        calm_best = max(each["value_t"] for each in calm["routers"].values())
        tonnes = ours, tuned, max(values.values()), calm_best, usual["calm_bound_t"]
        rows.append([name, f"{ours / tuned:.1%}", *(f"{each / 1000:,.1f}" for each in tonnes)])
    columns = ["railway", "of tuned", "general", "tuned", "best other", "best if calm", "bound"]
    print(Table(f"Value in kt, over {months} months", columns, rows))


@app.command()
def es(kinds: list[str], minutes: float = 1, seed: int = FIRST_SEED, actors: str = "auto") -> None:
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            save_scenario(generate_scenario(kind, seed), path := Path(folder, "railway.yaml"))
            words = f"env.scenario={path}", f"--minutes={minutes}", f"actors={actors}"
            with training("es-rail", *words, f"--seed={seed}") as run:
                print(run.outcome.output.partition("s of training.")[2].partition("The run,")[0])


if __name__ == "__main__":
    app()
