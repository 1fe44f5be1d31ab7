"""Train a district with MAPPO: `ray job submit -- python experiments/mappo_citylearn.py`."""

from typing import Annotated

import checkout  # noqa: F401
import typer

import rl_platform
from rl_platform.cli import options, run_script
from rl_platform.config.overrides import parse_overrides


def main(
    overrides: options.Overrides = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="NAME|DIR", help="A CityLearn dataset.", show_default="2022 phase 1"),
    ] = None,
    actors: options.Actors = 1,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    out: options.Out = None,
    resume: options.Resume = False,
) -> None:
    """Train the buildings' controllers, and show them beside the rules and the bound."""
    changes = parse_overrides(overrides or []) | ({"env.dataset": dataset} if dataset else {})
    rl_platform.train(
        "mappo-citylearn",
        changes,
        actors=actors,
        minutes=minutes,
        steps=steps,
        seed=seed,
        out=out,
        resume=resume,
    )


if __name__ == "__main__":
    run_script(main)
