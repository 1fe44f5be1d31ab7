"""`rlp train`, `resume`, `evaluate` and `export`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import rl_platform
from rl_platform.cli import city_options, options, sweep
from rl_platform.core import seeds
from rl_platform.core.files import refuse_overwrite

PRESET_FOLDER = Path(rl_platform.__file__).with_name("config") / "presets"
PRESET_NAMES = ", ".join(sorted(path.stem for path in PRESET_FOLDER.glob("*.yaml")))


def train(
    preset: Annotated[
        str, typer.Argument(metavar="PRESET|FILE.yaml", help=f"A file, or: {PRESET_NAMES}.")
    ],
    overrides: options.Overrides = None,
    actors: options.Actors = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    out: options.Out = None,
    resume: options.Resume = False,
    learners: options.Learners = None,
    tariff: city_options.Tariff = None,
) -> None:
    """Train a policy, and show it beside its task's baselines."""
    from rl_platform.config.overrides import parse_overrides

    words = overrides or []
    if tariff:
        from rl_platform.apps.city.files import with_tariff

        words = [*(f"env.district.{each}" for each in with_tariff(tariff, [])), *words]
    changes = parse_overrides(words) | ({} if learners is None else {"learners": learners})
    rl_platform.train(
        preset,
        changes,
        actors=actors,
        minutes=minutes,
        steps=steps,
        seed=seed,
        out=out,
        resume=resume,
    )


def resume(
    run: options.Run,
    actors: options.Actors = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    learners: options.Learners = None,
    env: Annotated[
        str | None,
        typer.Option(metavar="MODULE:CALLABLE", help="The environment, if it was given as code."),
    ] = None,
    trust: options.Trust = False,
) -> None:
    """Continue a run from its last checkpoint, to its own budget or a new total; or a sweep."""
    asked = {"actors": actors, "learners": learners, "env.id": env}
    changes = {key: value for key, value in asked.items() if value is not None}
    if sweep.resume_if_sweep(run, bool(changes) or (minutes, steps) != (None, None), trust):
        return
    from rl_platform.training import display, launch

    with display.console_display() as console:
        launch.resume(run, minutes, steps, console, changes, trust=trust)


def evaluate(
    run: options.Run,
    overrides: options.Overrides = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, max=seeds.MAX_EPISODES, metavar="N", help="Episodes.", show_default="the run's"
        ),
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            min=0, max=seeds.EVALUATION[-1], metavar="S", help="The first episode's seed."
        ),
    ] = 0,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE.gif", help="Also record the first episode.")
    ] = None,
    force: options.Force = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Score a run's best policy on episodes that it was neither trained nor chosen on."""
    options.require_writable(gif, ".gif")
    refuse_overwrite(gif, force)
    from rl_platform.config.overrides import parse_overrides
    from rl_platform.training import evaluation

    with redirect_stdout(sys.stderr):  # an environment may print
        changes = parse_overrides(overrides or [])
        table, figures = evaluation.evaluate(run, episodes, seed, changes, gif, trust=trust)
    print(json.dumps(figures) if as_json else table)


def export(
    run: options.Run,
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The model to write.")],
    network: Annotated[
        str | None,
        typer.Option(metavar="MODULE:CALLABLE", help="The run's network.custom, if it had one."),
    ] = None,
    trust: options.Trust = False,
    force: options.Force = False,
) -> None:
    """Write a run's best policy as an ONNX model, and check it with onnxruntime."""
    options.require_writable(file, ".onnx")
    refuse_overwrite(file, force)
    from rl_platform.core.user_code import import_callable
    from rl_platform.runs.onnx_export import export_onnx
    from rl_platform.runs.trust import trusted_network

    custom = import_callable(network, "--network") if network else trusted_network(run, trust)
    columns = export_onnx(rl_platform.load_policy(run, custom), file)
    print(f"Wrote {file}.", *columns, sep="\n")
