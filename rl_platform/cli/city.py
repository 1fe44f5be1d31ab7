"""`rlp city`."""

import typer

app = typer.Typer(help="Simulate and import CityLearn districts.", no_args_is_help=True)
