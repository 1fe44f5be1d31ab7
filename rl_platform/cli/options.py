"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rl_platform.core.errors import UserError

Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's folder or URI.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change, such as env.id=Acrobot-v1."),
]
Actors = Annotated[
    int | None, typer.Option(metavar="N", help="Environment actors on Ray; 0 for one process.")
]
Learners = Annotated[
    int | None, typer.Option(metavar="N", help="Learner actors, which share every update.")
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
Resume = Annotated[
    bool,
    typer.Option("--resume", help="Continue what this same command began in --out, if it did."),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Allow the code that somebody else's run names.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that is already there.")]


def require_writable(path: Path | None, *endings: str) -> None:
    """Refuse an output path that can't be written or has the wrong ending, before any work."""
    if path and endings and path.suffix.lower() not in endings:
        raise UserError(f"Give '{path}' the ending {endings[0]}.")
    if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
        raise UserError(f"Can't write {path}. Name a file, in a folder that exists and is yours.")
