"""`rlp rail`."""

import typer

app = typer.Typer(help="Simulate, compare and convert rail scenarios.", no_args_is_help=True)
