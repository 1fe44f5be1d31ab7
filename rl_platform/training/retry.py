"""What `--resume` does with a run that is already in `--out`, as when a job is retried."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from rl_platform.config import Settings, presets
from rl_platform.config.overrides import validated
from rl_platform.config.sizing import AUTO
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.storage.locations import joined, moved_to_this_job
from rl_platform.runs.trust import code_in, require_trust
from rl_platform.tasks.catalogue import open_task
from rl_platform.training import launch
from rl_platform.training.display import Display
from rl_platform.training.resolution import MakeEnv


def retry(
    location: str, given: presets.Data, display: Display, env: MakeEnv, callbacks: CallbackList
) -> launch.Result:
    """Continue the run, unless it has finished. `given` must be the settings that began it."""
    run = RunDirectory.open(location)
    if difference := next(_differences(run, given), None):
        raise _refusal(run, f"with {difference}")
    named = code_in(validated(Settings, given, "settings"))
    calls = code_in(run.settings())
    require_trust(run, calls, is_given=all(call in named for call in calls))
    if changed := _changed_inputs(run, env):
        raise _refusal(run, f"whose {changed[0]} has changed since it began")
    evaluation = run.path / "evaluation.json"
    if run.record()["state"] == "finished" and evaluation.exists():
        display.say(f"The run, with its report.html in {run.location}, has finished already.")
        return launch.Result(run.location, json.loads(evaluation.read_bytes()))
    return launch.resume(location, None, None, display, {}, env, callbacks, trust=True)


def _changed_inputs(run: RunDirectory, env: MakeEnv) -> list[str]:
    try:
        inputs = open_task(run.settings(), env).inputs
    except UserError:  # an original that is gone, which the run may no longer need
        return []
    return [name for name, digest in run.record()["inputs"].items() if inputs.get(name) != digest]


def _differences(run: RunDirectory, given: presets.Data) -> Iterator[str]:
    if first := run.record().get("given"):
        first = presets.as_given(moved_to_this_job(first), joined(run.location, "run.json"))
        return _compare(first, given, auto_matches_all=False)
    # Earlier releases and a sweep's trials keep only the resolved settings.
    return _compare(run.settings().model_dump(mode="json"), given, auto_matches_all=True)


def _compare(
    first: Mapping[str, Any], now: Mapping[str, Any], auto_matches_all: bool, under: str = ""
) -> Iterator[str]:
    for key in {**first, **now}:
        was, asked = first.get(key), now.get(key)
        if isinstance(was, dict) and isinstance(asked, dict):
            yield from _compare(was, asked, auto_matches_all, f"{under}{key}.")
        elif was != asked and not (auto_matches_all and asked == AUTO):
            yield f"{under}{key}={json.dumps(was)}, not {json.dumps(asked)}"


def _refusal(run: RunDirectory, reason: str) -> UserError:
    return UserError(
        f"--resume: {run.location} holds a run {reason}. Name a new folder, or continue that run "
        f"with: rlp resume {shlex.quote(str(run.location))}"
    )
