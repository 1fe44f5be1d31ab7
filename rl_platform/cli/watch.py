"""`rlp watch`."""

from typing import Annotated

import typer


def watch(
    location: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN|DIR|URI]",
            help="A run, a sweep, or a folder of them.",
            show_default="$RLP_RESULTS or ~/ray_results",
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Print one view and exit, as into a pipe or a file.")
    ] = False,
) -> None:
    """Follow runs and sweeps: learning curve, best baseline, speed, its limit and the time left."""
    from rl_platform.reports.watch import show
    from rl_platform.runs.storage.locations import results_root

    show(location or results_root(), once)
