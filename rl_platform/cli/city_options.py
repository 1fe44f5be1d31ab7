"""Arguments that several `rlp city` commands take."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from rl_platform.core.errors import UserError


def csv_option(description: str) -> Any:
    return typer.Option(metavar="FILE.csv", help=description)


Source = Annotated[
    str,
    typer.Argument(
        metavar="DATASET",
        help="A folder with a schema.json, or a name such as citylearn_challenge_2022_phase_1.",
    ),
]
Controller = Annotated[
    str,
    typer.Option(
        metavar="NAME|RUN",
        help="A trained run's folder, your own module:callable, or one of no-battery, "
        "time-of-use, self-consumption, mpc and lp.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[key=value]...", help="Settings, such as tariff.export_price=0.05."),
]
Tariff = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Prices and demand charges by period, as YAML or CSV."),
]
Timezone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="The buildings' time zone, such as Europe/Berlin."),
]
StampedAtEnd = Annotated[
    bool, typer.Option("--stamped-at-end", help="A meter's time ends its interval, not starts it.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=HEADING",
        help="Say what a column holds, maybe with its unit: time, load_kwh, solar_w, import, "
        "export, net, price_ct_per_kwh, export_price. Give it again for other columns.",
    ),
]
Cumulative = Annotated[
    bool, typer.Option("--cumulative", help="The energy readings are running totals.")
]
FillGaps = Annotated[float, typer.Option(metavar="HOURS", help="Fill gaps of up to so many hours.")]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HEADING=VALUE", help="Keep only these rows, as of one price area or auction."
    ),
]


def number(option: str, text: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{option}: '{text:.40}' is not a number. Write it like 0.5.")
    return value


def sizes(option: str, text: str | None) -> list[float]:
    values = [number(option, part) for part in text.split(",")] if text is not None else []
    if not all(0 < value <= 1e6 for value in values):
        raise UserError(f"{option}: sizes must be above 0 and at most a million.")
    return values


def by_building(option: str, given: list[str]) -> float | dict[str, float]:
    """One `VALUE` for all, or a `NAME=VALUE` for each."""
    if len(given) == 1 and "=" not in given[0]:
        return number(option, given[0])
    parts = [each.rpartition("=") for each in given]
    values = {name: number(option, value) for name, _, value in parts}
    if "" in values or len(values) < len(given):
        raise UserError(f"{option}: give one value for all buildings, or NAME=VALUE once for each.")
    return values
