"""`rlp runs`."""

import json
from typing import Annotated

import typer

from rl_platform.cli import options


def runs(
    root: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIR|URI]",
            help="A folder of runs, or a sweep's.",
            show_default="$RLP_RESULTS or ~/ray_results",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List runs and sweeps, with their state and best validation score."""
    from rl_platform.reports.listing import as_table, list_runs
    from rl_platform.runs.storage.locations import results_root

    root = root or results_root()
    entries = list_runs(root)
    print(json.dumps({"runs": entries}) if as_json else as_table(root, entries))
