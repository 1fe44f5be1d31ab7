"""`.dill` files, read without running the code that a pickle may hold."""

import datetime
import io
import pickle
import pickletools
from typing import Any

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.formats.railroad_des import import_railroad
from rail_env.formats.stand_ins import stand_in_for

_HARMLESS = {
    ("datetime", "datetime"): datetime.datetime,
    ("datetime", "timedelta"): datetime.timedelta,
}


class _InertUnpickler(pickle.Unpickler):
    """Imports nothing: every class and function that the file names becomes a stand-in."""

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content))
        self.named: list[str] = []

    def find_class(self, module: str, name: str) -> Any:
        self.named.append(f"{module}.{name}")
        return _HARMLESS.get((module, name)) or stand_in_for(name)


def read_dill(content: bytes) -> Any:
    """Read a `.dill` file: one of ours, which holds plain data, or a RailroadDES model."""
    unpickler = _InertUnpickler(content)
    try:
        _check_opcodes(content)
        root = unpickler.load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ScenarioError("is damaged, cut short or not a pickle. Save it again.") from error
    if type(root).__name__ == "Railroad":
        return import_railroad(root)
    if unpickler.named:
        raise ScenarioError(
            f"holds code ({unpickler.named[0]!r:.80}), which was not run. Only plain data and "
            "RailroadDES models are read: save the scenario as plain data."
        )
    _check_size(root)
    return root


def _check_opcodes(content: bytes) -> None:
    """Check lengths and memo indices first, since the unpickler allocates whatever they ask."""
    for opcode, argument, _ in pickletools.genops(content):
        if opcode.name.endswith("PUT") and int(argument or 0) > len(content):
            raise pickle.UnpicklingError("memo index out of range")


def _check_size(root: Any) -> None:
    """Limit the expanded size, since shared references can make a small pickle endless."""
    level, total = [root], 0
    for _ in range(limits.NESTING):
        containers = [
            each for each in level if isinstance(each, dict | list | tuple | set | frozenset)
        ]
        total += sum(map(len, containers))
        if total > limits.VALUES:
            break
        level = [item for each in containers for item in _items(each)]
    if level:
        raise ScenarioError(
            f"is over the limit of {limits.VALUES:,} values or {limits.NESTING} levels. "
            "Make the scenario smaller."
        )


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def write_dill(data: dict[str, Any]) -> bytes:
    import dill  # importing it patches `pickle`, which only those who ask for this format need

    return dill.dumps(data)
