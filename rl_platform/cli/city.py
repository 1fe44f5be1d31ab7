"""`rlp city`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rl_platform.cli import city_options as city
from rl_platform.cli import city_planning, options

app = typer.Typer(
    help="Import meters, check bills, and simulate, size and schedule batteries.",
    no_args_is_help=True,
)
app.command()(city_planning.schedule)
app.command()(city_planning.size)


@app.command()
def simulate(
    source: city.Source,
    controller: city.Controller,
    overrides: city.Overrides = None,
    tariff: city.Tariff = None,
    hourly: Annotated[
        Path | None, city.csv_option("Write each building's actions, charge and bill here.")
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Play a whole dataset with one controller, and report CityLearn's KPIs."""
    from rl_platform.apps.city import files, simulation
    from rl_platform.apps.city.pages.steps import check_destination, write_hourly
    from rl_platform.tasks.city.datasets import open_dataset

    if hourly:
        check_destination(hourly, "--hourly", force)
    dataset = open_dataset(source)
    overrides = files.with_tariff(tariff, overrides or [])
    table, figures, rollout = simulation.simulate(dataset, controller, overrides)
    if hourly:
        write_hourly(rollout, hourly)
    print(json.dumps(figures) if as_json else table)


@app.command()
def bill(
    source: city.Source,
    overrides: city.Overrides = None,
    controller: city.Controller = "no-battery",
    tariff: city.Tariff = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv|FILE.html", help="Also write a spreadsheet, or a page."),
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """The bill by building and month, with each kind of charge apart."""
    from rl_platform.apps.city import files, simulation
    from rl_platform.apps.city.pages.bill import is_bill_table
    from rl_platform.core.files import is_page, refuse_overwrite
    from rl_platform.tasks.city.datasets import open_dataset

    options.require_writable(out, ".csv", ".html", ".htm")
    refuse_overwrite(out, force, lambda path: is_bill_table(path) or is_page(path))
    overrides = files.with_tariff(tariff, overrides or [])
    itemised = simulation.itemised_bill(open_dataset(source), controller, overrides)
    if out:
        itemised.write(out)
    print(json.dumps(asdict(itemised)) if as_json else itemised.table())


@app.command("import")
def import_(
    meters: Annotated[
        list[Path],
        typer.Argument(
            metavar="METER.csv...",
            help="A file for each building, named after it, as its meter's portal exports it.",
        ),
    ],
    batteries: Annotated[
        Path, city.csv_option("building, capacity_kwh, power_kw, maybe efficiency.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new dataset's folder.")],
    prices: Annotated[Path | None, city.csv_option("timestamp, price, maybe export_price.")] = None,
    weather: Annotated[
        Path | None,
        city.csv_option("timestamp, and any of temperature_c, humidity, direct, diffuse."),
    ] = None,
    carbon: Annotated[Path | None, city.csv_option("timestamp, carbon_kg_per_kwh.")] = None,
    timezone: city.Timezone = None,
    stamped_at_end: city.StampedAtEnd = False,
    column: city.Columns = None,
    cumulative: city.Cumulative = False,
    fill_gaps: city.FillGaps = 0.0,
    step: Annotated[
        int | None,
        typer.Option(metavar="MINUTES", help="15, 30 or 60. By default, the finest meter's."),
    ] = None,
    where: city.Where = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Build a dataset from your own meter readings, hourly or finer."""
    from rl_platform.apps.city import files

    reading = files.import_options(
        timezone, stamped_at_end, column or (), cumulative, fill_gaps, step, where or ()
    )
    lines, figures = files.import_dataset(
        meters, batteries, out, reading, force, prices=prices, weather=weather, carbon=carbon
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
    force: options.Force = False,
) -> None:
    """Show which runs and baselines are on the Pareto front of cost, carbon and peak."""
    from rl_platform.apps.city.pages.pareto import front_of
    from rl_platform.core.files import is_page, refuse_overwrite
    from rl_platform.reports.results import Study

    options.require_writable(out, ".html", ".htm")
    refuse_overwrite(out, force, is_page)
    groups = Study.read(locations).groups
    front = front_of({name: [run.evaluation for run in runs] for name, runs in groups.items()})
    if out:
        front.write(out)
    print(front.table())


@app.command()
def fetch() -> None:
    """Fetch the public datasets now (78 MB), to use them offline later."""
    from rl_platform.apps.city import files

    print(f"The public datasets are in {files.fetch().parent}.")
