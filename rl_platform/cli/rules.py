"""`rlp explain` and `rlp imitate`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from rl_platform.cli import options
from rl_platform.core.files import refuse_overwrite


def explain(
    run: options.Run,
    overrides: options.Overrides = None,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Show how often a run's policy departs from the best of your rules, and where."""
    from rl_platform.config.overrides import parse_overrides
    from rl_platform.training import evaluation

    with redirect_stdout(sys.stderr):  # an environment may print
        table, figures = evaluation.explain_run(run, parse_overrides(overrides or []), trust)
    print(json.dumps(figures) if as_json else table)


def imitate(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A CSV file of past decisions.")],
    overrides: options.Overrides = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.safetensors", help="The policy.", show_default="beside LOG"),
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="PRESET|FILE.yaml", help="What will train it further.")
    ] = "improve",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Fit a policy to past decisions, for init_from. Give it env.id or env.simulator."""
    out = out or log.parent / f"{log.stem}.safetensors"
    options.require_writable(out, ".safetensors")
    refuse_overwrite(out, force)
    from rl_platform.config import presets
    from rl_platform.config.overrides import parse_overrides
    from rl_platform.training.imitation import imitate_log

    with redirect_stdout(sys.stderr):
        figures = imitate_log(log, presets.resolve(preset, parse_overrides(overrides or [])), out)
    report = (
        f"The policy reads {', '.join(figures['features']):.400}.\n"
        f"It agrees with {figures['agreement']:.1%} of the last {figures['held_out']:,} of "
        f"{figures['decisions']:,} decisions, which were held out.\n"
        f"To improve on it, add init_from={out} to rlp train {preset}."
    )
    print(json.dumps(figures) if as_json else report)
