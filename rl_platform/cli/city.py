"""`rlp city`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from rl_platform.core.errors import UserError

app = typer.Typer(help="Simulate, import and compare CityLearn districts.", no_args_is_help=True)


def _file_option(description: str) -> Any:
    return typer.Option(metavar="FILE.csv", help=description)


@app.command()
def simulate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="DATASET",
            help="A folder with a schema.json, or a name such as citylearn_challenge_2022_phase_1.",
        ),
    ],
    controller: Annotated[
        str,
        typer.Option(
            metavar="NAME|RUN",
            help="A trained run's folder, your own module:callable, or one of no-battery, "
            "time-of-use, self-consumption, mpc and lp.",
        ),
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[key=value]...", help="Settings, such as tariff.export_price=0.05."
        ),
    ] = None,
    tariff: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Prices and demand charges by period, as YAML or CSV."),
    ] = None,
    hourly: Annotated[
        Path | None, _file_option("Write each building's actions, charge and bill here.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object and nothing else.")
    ] = False,
) -> None:
    """Play a whole dataset with one controller, and report CityLearn's KPIs."""
    from rl_platform.tasks.city import datasets, simulation
    from rl_platform.tasks.city.hourly import check_destination, write_hourly

    if hourly:
        check_destination(hourly)
    dataset = datasets.open_dataset(source)
    overrides = [*datasets.tariff_overrides(tariff), *(overrides or [])]
    table, figures, rollout = simulation.simulate(dataset, controller, overrides)
    if hourly:
        write_hourly(rollout, hourly)
    print(json.dumps(figures) if as_json else table)


@app.command("import")
def import_(
    meters: Annotated[
        list[Path],
        typer.Argument(
            metavar="METER.csv...",
            help="A file for each building, named after it, as its meter's portal exports it.",
        ),
    ],
    batteries: Annotated[Path, _file_option("building, capacity_kwh, power_kw, maybe efficiency.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new dataset's folder.")],
    prices: Annotated[Path | None, _file_option("timestamp, price, maybe export_price.")] = None,
    weather: Annotated[
        Path | None, _file_option("timestamp, and any of temperature_c, humidity, direct, diffuse.")
    ] = None,
    carbon: Annotated[Path | None, _file_option("timestamp, carbon_kg_per_kwh.")] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="The buildings' time zone, such as Europe/Berlin."),
    ] = None,
    stamped_at_end: Annotated[
        bool,
        typer.Option("--stamped-at-end", help="A meter's time ends its interval, not starts it."),
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=HEADING",
            help="Say what a column holds, maybe with its unit: time, load_kwh, solar_w, import, "
            "export, net, price_ct_per_kwh, export_price. Give it again for other columns.",
        ),
    ] = None,
    cumulative: Annotated[
        bool, typer.Option("--cumulative", help="The energy readings are running totals.")
    ] = False,
    fill_gaps: Annotated[
        float, typer.Option(metavar="HOURS", help="Fill gaps of up to so many hours.")
    ] = 0.0,
    step: Annotated[
        int | None,
        typer.Option(metavar="MINUTES", help="15, 30 or 60. By default, the meters' own."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object and nothing else.")
    ] = False,
) -> None:
    """Build a dataset from your own meter readings, hourly or finer."""
    from rl_platform.tasks.city import datasets

    options = datasets.import_options(
        timezone, stamped_at_end, column or (), cumulative, fill_gaps, step
    )
    lines, figures = datasets.import_dataset(
        meters, batteries, out, options, prices=prices, weather=weather, carbon=carbon
    )
    print(json.dumps(figures) if as_json else "\n".join([f"Wrote {out}.", *lines]))


@app.command()
def pareto(
    locations: Annotated[
        list[str],
        typer.Argument(metavar="SWEEP|RUN...", help="Runs with different reward weights."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with the plot.")
    ] = None,
) -> None:
    """Show which runs and baselines are on the Pareto front of cost, carbon and peak."""
    from rl_platform.reports.results import Study
    from rl_platform.tasks.city.pareto import front_of

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out: this is a web page. Give '{out}' the ending .html.")
    groups = Study.read(locations).groups
    front = front_of({name: [run.evaluation for run in runs] for name, runs in groups.items()})
    if out:
        front.write(out)
    print(front.table())


@app.command()
def fetch() -> None:
    """Fetch the public datasets now (78 MB), to use them offline later."""
    from rl_platform.tasks.city import datasets

    print(f"The public datasets are in {datasets.fetch().parent}.")
