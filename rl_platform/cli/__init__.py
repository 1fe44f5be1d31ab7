"""The `rlp` command. Commands import what is heavy when they run, so that help is instant."""

import atexit
import gc
import sys
from collections.abc import Callable

import typer

from rl_platform.cli import city, cluster, rail, report, rules, runs, serve, sweep, training, watch
from rl_platform.core.errors import RunError, UserError


def _new_app(**settings: object) -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **settings)  # type: ignore[arg-type]


app = _new_app(help="Reinforcement learning on Ray for operations problems.", no_args_is_help=True)
for command in (training.train, training.resume, training.evaluate, training.export):
    app.command()(command)
app.command()(rules.explain)
app.command()(rules.imitate)
app.command()(sweep.sweep)
app.command()(runs.runs)
app.command()(watch.watch)
app.command()(report.report)
app.command()(serve.serve)
app.command()(cluster.launch)
app.add_typer(rail.app, name="rail")
app.add_typer(city.app, name="city")


def main() -> None:
    _run(app)


def run_script(function: Callable[..., None]) -> None:
    """Make a function a command line of its own, as the scripts in `experiments/` do."""
    script = _new_app()
    script.command()(function)
    _run(script)


def _run(application: typer.Typer) -> None:
    gc.set_threshold(20_000)  # at Python's own, searching the imports for garbage takes a second
    atexit.register(gc.freeze)  # and so does searching them again at exit
    try:
        application()
    except (UserError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
