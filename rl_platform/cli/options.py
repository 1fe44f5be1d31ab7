"""Arguments and options that several commands share."""

from typing import Annotated

import typer

Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's folder or URI.")]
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
    str | None,
    typer.Option(
        metavar="DIR",
        help="The run's folder, or a URI such as s3://bucket/run.",
        show_default="new, in $RLP_RESULTS or ~/ray_results",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
