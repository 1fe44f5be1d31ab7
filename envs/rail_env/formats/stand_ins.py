"""Objects that take the place of whatever a pickle names, and only keep the data given to them."""

from typing import Any


class StandIn:
    """Accepts all that unpickling does to an object: construction, calls, state and items."""

    attributes: dict[Any, Any]
    entries: dict[Any, Any]  # if it stands for a mapping
    elements: list[Any]  # if it stands for a list

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        if cls.__name__ == "_create_type":  # how dill stores a class: its metaclass, its name, ...
            return stand_in_for(arguments[1])
        if cls.__name__ == "_reconstructor":  # how old protocols store an instance: its class, ...
            return StandIn.__new__(arguments[0])
        if cls.__name__ in ("_load_type", "_eval_repr", "getattr", "_getattr"):
            return stand_in_for("unknown")  # these may return a class, which must be a real type
        self = super().__new__(cls)
        self.attributes, self.entries, self.elements = {}, {}, []
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> "StandIn":
        return StandIn()

    def __setstate__(self, state: Any) -> None:
        for part in state if isinstance(state, tuple) else [state]:  # slots come as a second part
            if isinstance(part, dict):
                self.attributes |= part

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, element: Any) -> None:
        self.elements.append(element)

    add = append


def stand_in_for(name: str) -> type[StandIn]:
    """A new stand-in class, named without its module since modules may have moved."""
    return type(name.rpartition(".")[2], (StandIn,), {})
