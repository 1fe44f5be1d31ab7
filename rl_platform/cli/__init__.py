"""The `rlp` command. Commands import what is heavy when they run, so that help is instant."""

import sys

import typer

from rl_platform.cli import city, rail
from rl_platform.errors import UserError

app = typer.Typer(
    help="Reinforcement learning on Ray for operations problems.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(rail.app, name="rail")
app.add_typer(city.app, name="city")


def main() -> None:
    try:
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
