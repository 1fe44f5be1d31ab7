"""Arguments and options that the `rlp rail` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from rl_platform.core import seeds

Source = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A YAML, JSON, Excel or .dill file, a folder of CSV files, or corridor, five-lines, "
        "grain-line, harvest, national or single-track.",
    ),
]
Target = Annotated[
    Path,
    typer.Argument(
        metavar="OUT",
        help="Its ending picks the format: .yaml, .json, .xlsx, .dill, or none for a CSV folder.",
    ),
]
Changes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...",
        help="Changes to the scenario, such as trains=24 or flows.3.demand_t=+20%.",
    ),
]
RouterName = Annotated[
    str,
    typer.Option(
        "--router",
        metavar="NAME|RUN",
        help="A trained run's folder, or dedicated, random, most-behind, earliest, least-idle, "
        "lp-guided, tuned, lookahead (from tuned) or lookahead:NAME|RUN.",
    ),
]
Effort = Annotated[
    float, typer.Option(min=0.01, max=1000, help="Scales the futures that lookahead samples.")
]
Episodes = Annotated[
    int | None,
    typer.Option(
        min=1, max=100_000, help="Months to play.", show_default="200, or 12 with lookahead"
    ),
]
FirstSeed = Annotated[
    int,
    typer.Option(min=0, max=seeds.EVALUATION[-1], help="The first month's seed; the rest follow."),
]
PlanFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write every trip here, as .csv or .xlsx.")
]
Follow = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A plan whose orders the trains keep to.")
]
Refit = Annotated[
    bool, typer.Option("--refit", help="Fit 'tuned' again for each change, at the cost of noise.")
]
