"""`rlp launch`."""

import shutil
from typing import Annotated

import typer

from rl_platform.core.errors import UserError


def launch(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What rank 0 runs on the cluster.")
    ],
    dashboard_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="PORT", help="Serve the dashboard on localhost."),
    ] = None,
) -> None:
    """Under mpirun or srun: make the ranks a Ray cluster, run a command on it, and take it down."""
    if not shutil.which(command[0]):
        raise UserError(f"{command[0]}: there is no such command. Give its full path.")
    from rl_platform.cluster.launch import launcher

    raise typer.Exit(launcher.launch(command, dashboard_port))
