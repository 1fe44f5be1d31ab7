"""The public surface as a set of facts, so that keeping a promise is keeping a subset.

A fact is a line, `owner | item | what holds`.
"""

import importlib
import inspect
import json
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import rl_platform
from rl_platform.cli import app
from rl_platform.config import Settings
from rl_platform.config.sweep import SweepSettings

PACKAGES = ("rl_platform", "rail_env", "citylearn_env")
REQUIRED = "is required"
# What the manual names beside each package's `__all__`.
DOCUMENTED = {
    "rl_platform.algorithms.dqn:DQN": ["goal", "update", "add", "add_optimiser"],
    "rl_platform.algorithms.sac:SAC": ["update", "add", "add_optimiser"],
    "rl_platform.algorithms.maddpg:MADDPG": ["update", "add", "add_optimiser"],
    "rl_platform.algorithms.ppo:PPO": ["descend", "add", "add_optimiser"],
    "rl_platform.algorithms.ppo:Samples": ["select"],
    "rl_platform.algorithms.base:Batch": ["mean"],
}


def broken_promises(released: set[str], current: set[str]) -> list[str]:
    """Facts that no longer hold, and what an old caller would now have to give."""
    owners = {fact.split(" | ")[0] for fact in released}
    lost = [f"lost: {fact}" for fact in released - current if not fact.endswith(REQUIRED)]
    demanded = [
        f"new: {fact}"
        for fact in current - released
        if fact.endswith(REQUIRED) and fact.split(" | ")[0] in owners
    ]
    return sorted(lost + demanded)


def python_facts():
    for package in PACKAGES:
        module = importlib.import_module(package)
        for name in module.__all__:
            yield f"{package} | {name} | is exported"
            yield from _object_facts(f"{package}.{name}", getattr(module, name))
    for reference, methods in DOCUMENTED.items():
        module, _, name = reference.partition(":")
        kind = getattr(importlib.import_module(module), name)
        yield from signature_facts(f"{module}.{name}", kind)
        for method in methods:
            yield from signature_facts(f"{module}.{name}.{method}", getattr(kind, method))
    for name in importlib.import_module("citylearn_env.engine").FLOWS.names:
        yield f"citylearn_env.engine.FLOWS | {name} | is a field"


def command_facts(command=None, name="rlp"):
    command = command or typer.main.get_command(app)
    yield f"{name} | --help | exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        is_argument = parameter in arguments
        for item in [f"argument {arguments.index(parameter)}"] if is_argument else parameter.opts:
            if parameter.nargs == -1 or parameter.multiple:
                yield f"{name} | {item} | repeats"
            is_flag = getattr(parameter, "is_flag", False)
            yield f"{name} | {item} | {'is a flag' if is_flag else 'takes a value'}"
            if parameter.required:
                yield f"{name} | {item} | {REQUIRED}"
            elif parameter.default is not None:
                yield f"{name} | {item} | defaults to {parameter.default}"
            if get_origin(kind := parameter.type_descriptor.annotation) is Literal:
                yield from (f"{name} | {item} | may be {choice}" for choice in get_args(kind))
    for word, below in getattr(command, "commands", {}).items():
        yield from command_facts(below, f"{name} {word}")


def settings_facts():
    yield from _model_facts("settings", Settings)
    yield from _model_facts("sweep", SweepSettings)
    for path in Path(rl_platform.__file__).parent.rglob("presets/*.yaml"):
        yield f"presets | {path.stem} | exists"


def key_facts(owner, data, path=""):
    """The keys of a JSON value, at every depth, and the kind of value under each."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from key_facts(owner, value, f"{path}.{key}")
    elif isinstance(data, list):
        for value in data:
            yield from key_facts(owner, value, f"{path}[]")
    elif data is not None:
        kind = {bool: "a switch", str: "text"}.get(type(data), "a number")
        yield f"{owner} | {path} | is {kind}"
    if path and not path.endswith("[]"):
        yield f"{owner} | {path} | exists"


def signature_facts(owner, function):
    yield f"{owner} | () | exists"
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{owner} | {parameter.kind.description} | is taken"
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{owner} | {name} | is argument {place}"
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{owner} | {name} | is a keyword"
        if parameter.default is parameter.empty:
            yield f"{owner} | {name} | {REQUIRED}"
        elif isinstance(parameter.default, str | int | float):
            yield f"{owner} | {name} | defaults to {parameter.default!r}"


def _object_facts(owner, thing):
    if inspect.isfunction(thing):
        yield from signature_facts(owner, thing)
    elif inspect.isclass(thing):
        yield from _class_facts(owner, thing)
    elif isinstance(thing, tuple):
        yield from (f"{owner} | {each} | is item {place}" for place, each in enumerate(thing))
    elif isinstance(thing, dict):
        yield from (f"{owner} | {key} | is a key" for key in thing)


def _class_facts(owner, kind):
    if issubclass(kind, BaseModel):
        yield from _model_facts(owner, kind)
    elif not issubclass(kind, Exception):
        yield from signature_facts(owner, kind)
    for base in kind.__mro__:
        if not base.__module__.startswith(PACKAGES):
            yield f"{owner} | {base.__name__} | is a base"
            continue
        for name in vars(base):
            if name.startswith(("_", "model_")):
                continue
            yield f"{owner} | {name} | exists"
            if inspect.isfunction(member := getattr(kind, name, None)):
                yield from signature_facts(f"{owner}.{name}", member)


def _model_facts(owner, model):
    schema = model.model_json_schema()

    def walk(node, path):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for option in (*node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from walk(option, path)
        for inner in ("items", "additionalProperties"):
            if isinstance(node.get(inner), dict):
                yield from walk(node[inner], f"{path}[]")
        section, _, key = path.rpartition(".")
        for choice in node.get("enum", [node["const"]] if "const" in node else []):
            yield f"{section} | {key} | may be {choice}"
        fields = node.get("properties", {})
        if kind := fields.get("name", {}).get("const"):
            path = f"{path}({kind})"
        for name, field in fields.items():
            yield f"{path} | {name} | exists"
            if name in node.get("required", ()):
                yield f"{path} | {name} | {REQUIRED}"
            elif isinstance(field.get("default"), str | int | float | list):
                yield f"{path} | {name} | defaults to {json.dumps(field['default'])}"
            yield from walk(field, f"{path}.{name}")

    yield from walk(schema, owner)
