"""`rlp city schedule` and `rlp city size`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from rl_platform.cli import city_options as city
from rl_platform.cli import options
from rl_platform.core.errors import UserError
from rl_platform.core.files import is_page, refuse_overwrite


def schedule(
    source: city.Source,
    soc: Annotated[
        list[str],
        typer.Option(
            metavar="[NAME=]SHARE", help="The batteries' state of charge now, such as 0.4 or 40%."
        ),
    ],
    overrides: city.Overrides = None,
    controller: city.Controller = "mpc",
    readings: Annotated[
        list[Path] | None,
        city.csv_option(
            "A building's latest meter export, named after it. Without any, now is the "
            "dataset's end."
        ),
    ] = None,
    prices: Annotated[
        Path | None,
        city.csv_option("Prices for the day after the readings, in place of the tariff's."),
    ] = None,
    tariff: city.Tariff = None,
    month_peak_kw: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]KW", help="The highest import so far, for a demand charge."),
    ] = None,
    timezone: city.Timezone = None,
    stamped_at_end: city.StampedAtEnd = False,
    column: city.Columns = None,
    cumulative: city.Cumulative = False,
    fill_gaps: city.FillGaps = 0.0,
    where: city.Where = None,
    out: Annotated[Path | None, city.csv_option("Write each building's expected day here.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """The next set points in kW, for the batteries or the grid, and the day that is expected."""
    import pandas as pd

    from rl_platform.apps.city import files
    from rl_platform.apps.city.pages import steps
    from rl_platform.apps.city.schedule import make_schedule, schedule_table

    if prices and not readings:
        raise UserError("--prices: give --readings too, so that it is known when the day begins.")
    if out:
        steps.check_destination(out, "--out", force)
    charges = city.by_building("--soc", soc)
    peaks = city.by_building("--month-peak-kw", month_peak_kw or [])
    dataset, chosen, settings = _open(source, controller, tariff, overrides)
    reading = files.import_options(
        timezone, stamped_at_end, column or (), cumulative, fill_gaps, where=where or ()
    )
    latest = files.open_readings(dataset, readings, prices, reading) if readings else None
    figures = make_schedule(dataset, chosen.make_act, settings, charges, latest, peaks)
    if out:
        steps.write_table(pd.DataFrame(figures["steps"]), out, "--out")
    print(json.dumps(figures) if as_json else schedule_table(figures, controller))


def size(
    source: city.Source,
    capacity_kwh: Annotated[
        str, typer.Option(metavar="A,B,...", help="The capacities to try in each building.")
    ] = "2.5,5,10,15,20",
    overrides: city.Overrides = None,
    power_kw: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Powers to try.", show_default="half the capacity"),
    ] = None,
    cost_per_kwh: Annotated[
        float | None, typer.Option(min=0, max=1e12, help="What capacity costs to buy.")
    ] = None,
    cost_per_kw: Annotated[float, typer.Option(min=0, max=1e12, help="What power costs.")] = 0.0,
    fixed_cost: Annotated[float, typer.Option(min=0, max=1e12, help="Of each battery.")] = 0.0,
    controller: city.Controller = "mpc",
    building: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one.", show_default="all")
    ] = None,
    tariff: city.Tariff = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with a chart.")
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """The yearly saving and the payback of each size of battery, with each kind of inverter."""
    from rl_platform.apps.city.sizing import Costs, size_batteries

    options.require_writable(out, ".html")
    refuse_overwrite(out, force, is_page)
    if cost_per_kwh is None and (cost_per_kw or fixed_cost):
        cost_per_kwh = 0.0
    grid = city.sizes("--capacity-kwh", capacity_kwh), city.sizes("--power-kw", power_kw)
    costs = Costs(cost_per_kwh, cost_per_kw, fixed_cost)
    dataset, chosen, settings = _open(source, controller, tariff, overrides)
    sizing = size_batteries(dataset, chosen, settings, *grid, costs, building or ())
    if out:
        sizing.write(out)
    print(json.dumps(asdict(sizing)) if as_json else sizing.table())


def _open(source: str, name: str, tariff: Path | None, overrides: list[str] | None) -> Any:
    """Open the dataset, controller and settings. Readings are late unless a run says not."""
    from rl_platform.apps.city import files
    from rl_platform.apps.city.controllers import open_controller
    from rl_platform.tasks.city.datasets import open_dataset

    dataset = open_dataset(source)
    controller = open_controller(name, dataset)
    if controller.make_act is None:
        raise UserError(f"--controller: {name} needs to know the future. Use mpc, or a run.")
    late = [] if "delay" in controller.defaults else ["delay=true"]
    changes = [*late, *files.with_tariff(tariff, overrides or [])]
    return dataset, controller, controller.settings(changes)
