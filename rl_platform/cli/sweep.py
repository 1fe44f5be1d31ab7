"""`rlp sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from rl_platform.cli import options
from rl_platform.core.errors import UserError


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.yaml", help="What to vary, and how.")],
    overrides: options.Overrides = None,
    minutes: Annotated[float | None, typer.Option(metavar="M", help="For each trial.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="For each trial.")] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="The sweep's folder or URI. If it holds this sweep, the sweep is resumed.",
            show_default="new, in $RLP_RESULTS or ~/ray_results",
        ),
    ] = None,
    resume: options.Resume = False,
) -> None:
    """Train over a space of settings on Ray Tune, and rank the results."""
    if resume and not out:
        raise UserError("--resume: add --out, to name the folder that each attempt should use.")
    from rl_platform.config.overrides import parse_overrides
    from rl_platform.sweeps.definition import Definition

    definition = Definition.read(file, parse_overrides(overrides or []), minutes, steps)

    from rl_platform.sweeps import launch
    from rl_platform.training.display import PlainDisplay

    launch.start(definition, out, PlainDisplay().say)


def resume_if_sweep(location: str, has_changes: bool, trust: bool) -> bool:
    from rl_platform.runs.directory import SweepDirectory

    if not SweepDirectory.find(location):
        return False
    if has_changes:
        raise UserError(
            f"{location} is a sweep, whose trials must have equal budgets and workers. "
            "Leave out the options, or resume one of its trials."
        )
    from rl_platform.sweeps import launch
    from rl_platform.training.display import PlainDisplay

    launch.resume(location, PlainDisplay().say, trust)
    return True
