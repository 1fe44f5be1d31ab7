"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change, such as env.id=Acrobot-v1."),
]
Actors = Annotated[
    int | None, typer.Option(metavar="N", help="Environment actors on Ray; 0 for one process.")
]
Minutes = Annotated[float | None, typer.Option(metavar="M", help="The total minutes of training.")]
Steps = Annotated[int | None, typer.Option(metavar="N", help="The total steps of training.")]
Seed = Annotated[int | None, typer.Option(metavar="S", help="The training seed.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The run's folder.", show_default="new, in ~/ray_results"),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
