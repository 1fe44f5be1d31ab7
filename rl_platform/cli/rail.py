"""`rlp rail`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from rl_platform import seeds
from rl_platform.errors import UserError, as_user_error

app = typer.Typer(help="Simulate, compare and convert rail scenarios.", no_args_is_help=True)

MONTHS = 200
MOST_MONTHS = 100_000

ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A YAML, JSON or .dill file, or corridor, five-lines, harvest or national.",
    ),
]
SeedOption = Annotated[
    int,
    typer.Option(min=0, max=seeds.EVALUATION[-1], help="The first month's seed; the rest follow."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


@app.command()
def simulate(
    source: ScenarioArgument,
    router_name: Annotated[
        str,
        typer.Option(
            "--router",
            metavar="NAME|RUN",
            help="A trained run's folder, or dedicated, random, most-behind, earliest, "
            "least-idle, lp-guided or tuned.",
        ),
    ],
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, max=MOST_MONTHS, help="Months to play.", show_default=f"{MONTHS}, or 1 if calm"
        ),
    ] = None,
    seed: SeedOption = 0,
    calm: Annotated[bool, typer.Option("--calm", help="Turn all disturbances off.")] = False,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the first month's trips here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Play months with one router, and report what each flow delivers."""
    from rl_platform.tasks.rail import catalogue, simulation
    from rl_platform.tasks.rail.plan import make_plan, write_plan

    if plan and plan.suffix.lower() != ".csv":
        raise UserError(f"--plan: a plan is a CSV file. Give '{plan}' the ending .csv.")
    scenario = catalogue.open_scenario(source)
    router = catalogue.open_router(router_name, scenario)
    if plan:
        write_plan(make_plan(scenario, router, seed, calm), plan)
    episodes = episodes or (1 if calm else MONTHS)
    table, figures = simulation.simulate(scenario, router_name, router, episodes, seed, calm)
    print(json.dumps(figures) if as_json else table)


@app.command()
def compare(
    source: ScenarioArgument,
    runs: Annotated[
        list[Path] | None, typer.Argument(metavar="[RUN]...", help="Trained runs' folders.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=MOST_MONTHS, help="Months to play.")] = MONTHS,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Play the same months with every rule and the given runs, and say which won."""
    from rl_platform.tasks.rail import catalogue, comparison

    scenario = catalogue.open_scenario(source)
    learned = {str(run): catalogue.open_router(str(run), scenario) for run in runs or []}
    table, figures = comparison.compare(scenario, learned, episodes, seed)
    print(json.dumps(figures) if as_json else table)


@app.command()
def convert(
    source: ScenarioArgument,
    target: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="Its ending picks the format: .yaml, .json or .dill."),
    ],
) -> None:
    """Check a scenario and write it in another format. A shipped one makes a good template."""
    from rl_platform.tasks.rail.catalogue import convert_scenario

    convert_scenario(source, target)
    print(f"Wrote {target}.")


@app.command()
def generate(
    kind: Annotated[Literal["corridor", "harvest"], typer.Argument(help="The kind to make.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="Its ending picks the format.")],
    seed: Annotated[int, typer.Option(min=0, help="Each seed makes another railway.")] = 0,
) -> None:
    """Write a new scenario like a shipped one, with its own layout, rates, demand and fleet."""
    from rail_env import ScenarioError, save_scenario
    from rail_env.generator import generate_scenario

    with as_user_error(ScenarioError):
        save_scenario(generate_scenario(kind, seed), target)
    print(f"Wrote {target}.")
