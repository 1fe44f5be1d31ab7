"""Whether the code that a run's settings name may be called.

A run's folder is data that people share, so nothing in it can vouch for it. What this user has
trained or trusted is noted in their own state directory, by a digest of the run and the call.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_state_path

from rl_platform.config import Settings, presets
from rl_platform.config.env import UserEnvSettings
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import import_callable, is_nameless
from rl_platform.policies.networks import CustomNetwork
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.storage.folder import Folder

OUR_ENVIRONMENTS = (
    "rail_env:RailRouter-v0",
    "rail_env:RailRouterEnv",
    "citylearn_env:CityLearnVecEnv",
    "citylearn_env:CityLearnParallelEnv",
)
NAMES_A_MODULE = re.compile(r"[^\W\d][\w.]*:(?![/\\])")


class CodeCall(NamedTuple):
    setting: str
    name: str
    args: Mapping[str, Any] = {}

    def __str__(self) -> str:
        """The call as text, with control characters escaped so that none of it can be hidden."""
        args = ", ".join(f"{key}={value!r}" for key, value in self.args.items())
        return f"{self.setting}: {self.name}({args})".encode("unicode_escape").decode()


def code_in(settings: Settings) -> list[CodeCall]:
    """Every call that these settings ask for, except to what comes with the platform."""
    env, algorithm = settings.env, settings.algorithm
    calls = list(_environment_calls(env)) if isinstance(env, UserEnvSettings) else []
    calls += [CodeCall("env.baselines", name) for name in getattr(env, "baselines", ())]
    reward = getattr(env, "district", {}).get("reward")
    objective = getattr(env, "objective", None)
    names = {
        "env.objective": isinstance(objective, str) and ":" in objective and objective,
        "env.district.reward.function": isinstance(reward, dict) and reward.get("function"),
        "env.simulator": getattr(env, "simulator", None),
        "network.custom": settings.network.custom,
        "algorithm.custom": getattr(algorithm, "custom", None),
    }
    arguments = {
        "algorithm.custom": getattr(algorithm, "args", {}),
        "env.simulator": getattr(env, "args", {}),
    }
    calls += [CodeCall(k, str(name), arguments.get(k, {})) for k, name in names.items() if name]
    if any(_strings(config := getattr(algorithm, "config", {}))):  # RLlib imports classes by name
        calls.append(CodeCall("algorithm.config", "AlgorithmConfig", config))
    return calls


def origin_of(folder: Folder) -> str:
    """A run's identity for trust: its start time, which survives a move, or its sweep's."""
    record = folder.record()
    return record.get("origin") or record.get("started", "")


def note_as_trusted(origin: str, calls: Iterable[CodeCall]) -> None:
    """Note that this user allows these calls. If that can't be written, they are asked again."""
    for call in calls:
        with suppress(OSError):
            note = _note(origin, call)
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()


def require_trust(
    folder: Folder,
    calls: Collection[CodeCall],
    is_given: bool,
    changes: Mapping[str, Any] = {},
    needed: Iterable[CodeCall] | None = None,
) -> None:
    """Refuse the folder's `calls`, unless they are trusted or the command's `changes` name them.

    `is_given` is `--trust`. `needed` are the calls that will be made, if not all of them.
    """
    origin = origin_of(folder)
    if is_given:
        note_as_trusted(origin, calls)
        return
    named = set(_strings(changes))
    unknown = [each for each in calls if not (each.name in named or _note(origin, each).exists())]
    to_be_called = {call.name for call in (calls if needed is None else needed)}
    if any(call.name in to_be_called for call in unknown):
        listed = "".join(f"\n  {call}" for call in unknown)
        raise UserError(
            f"{folder.location}: this {folder.kind} names code, and you have not trained or "
            f"trusted it on this machine. It would call:{listed}\n"
            "If that is safe, repeat the command once with --trust (in Python, trust=True)."
        )


def trusted_network(location: str, is_given: bool) -> CustomNetwork | None:
    """The `network.custom` of a run or a policy file, imported if that is allowed."""
    if (name := SavedPolicy.load(location).spec.network.custom) is None:
        return None
    path = Path(location).expanduser()
    if RunDirectory.find(place := path.parent if path.is_file() else location):
        run, call = RunDirectory.open(place), CodeCall("network.custom", name)
        require_trust(run, [call, *(code_in(run.settings()) if is_given else ())], is_given)
    elif not is_given:
        return None  # building the policy says what is missing
    return import_callable(name, "network.custom")


def _environment_calls(env: UserEnvSettings) -> Iterator[CodeCall]:
    is_ours = ":" not in env.id or env.id in OUR_ENVIRONMENTS or _is_in_a_preset(env.id)
    all_args = [env.args, *([env.args | env.evaluation_args] if env.evaluation_args else [])]
    if not (is_ours or is_nameless(env.id)):
        yield from (CodeCall("env.id", env.id, args) for args in all_args)
    # An environment may import what an argument names, as a district does its reward function.
    for name in dict.fromkeys(filter(NAMES_A_MODULE.match, _strings(all_args))):
        yield CodeCall("env.args", name)
    for key in ("wrappers", "evaluation_wrappers"):
        yield from (CodeCall(f"env.{key}", each.id, each.args) for each in getattr(env, key) or ())


def _is_in_a_preset(env_id: str) -> bool:
    """Its package must be installed, or a folder of that name might be imported in its place."""
    shipped = (presets.read(name).get("env", {}).get("id") for name in presets.PRESETS)
    return env_id in shipped and any(metadata.distributions(name=env_id.partition(".")[0]))


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list | tuple):
        for value in data.values() if isinstance(data, Mapping) else data:
            yield from _strings(value)


def _note(origin: str, call: CodeCall) -> Path:
    described = json.dumps([origin, *call], sort_keys=True)
    digest = hashlib.sha256(described.encode()).hexdigest()
    return user_state_path("rl-platform") / "trusted" / digest
