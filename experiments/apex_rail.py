"""Train the rail router with Ape-X: `ray job submit -- python experiments/apex_rail.py`."""

from typing import Annotated

import checkout  # noqa: F401
import typer

import rl_platform
from rl_platform.cli import options, run_script
from rl_platform.config.overrides import parse_overrides


def main(
    overrides: options.Overrides = None,
    scenario: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A scenario's file or name.", show_default="corridor"),
    ] = None,
    actors: options.Actors = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    out: options.Out = None,
    resume: options.Resume = False,
    learners: options.Learners = None,
) -> None:
    """Train a router, and show it beside every rule and the bound."""
    changes = parse_overrides(overrides or []) | ({"env.scenario": scenario} if scenario else {})
    changes |= {} if learners is None else {"learners": learners}
    rl_platform.train(
        "apex-rail",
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
