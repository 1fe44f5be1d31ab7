"""`rlp serve`."""

from typing import Annotated

import typer

from rl_platform.cli import options
from rl_platform.core.errors import require_extra


def serve(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="A run's folder or URI, a policy file, or a rail router's name."
        ),
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="0 takes any free one.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines call.")
    ] = "127.0.0.1",
    replicas: Annotated[int, typer.Option(min=1, metavar="N", help="Processes that answer.")] = 1,
    follow: Annotated[
        bool, typer.Option("--follow", help="Take up each new best policy of the run.")
    ] = False,
    scenario: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="The railway to dispatch.", show_default="the run's"
        ),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(metavar="MODULE:CALLABLE", help="The run's network.custom, if it had one."),
    ] = None,
    trust: options.Trust = False,
    dashboard: Annotated[bool, typer.Option(help="Start Ray's with an embedded cluster.")] = True,
) -> None:
    """Answer HTTP requests with a policy, on Ray Serve. Callers need the token in RLP_TOKEN."""
    require_extra("serve", "fastapi", "uvicorn")
    from rl_platform.core.user_code import import_callable
    from rl_platform.serving import launch
    from rl_platform.serving.source import Source

    custom = import_callable(network, "--network") if network else None
    launch.serve(Source(run, scenario, custom, trust), host, port, replicas, follow, dashboard)
