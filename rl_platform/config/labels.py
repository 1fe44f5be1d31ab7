"""Ray's label selectors, which say on which nodes a worker may run."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

NAME = r"[a-zA-Z0-9](?:[\w.-]{0,61}[a-zA-Z0-9])?"
KEY = re.compile(rf"(?:{NAME}/)?{NAME}", re.ASCII)
CONDITION = re.compile(rf"(!?)(?:in\(({NAME}(?:, ?{NAME})*)\)|({NAME}))", re.ASCII)


def matches(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    """Whether a node with these labels meets every condition."""
    return all(_meets(labels.get(key), condition) for key, condition in selector.items())


def _meets(value: str | None, condition: str) -> bool:
    parsed = CONDITION.fullmatch(condition)
    assert parsed
    negation, several, one = parsed.groups()
    return (value in (several or one).replace(" ", "").split(",")) != bool(negation)


def _checked(given: Any) -> dict[str, str]:
    if not isinstance(given, dict):
        raise ValueError("give labels with their values, such as {ray.io/market-type: spot}.")
    selector = dict(_conditions(given))
    for key, condition in selector.items():
        if not (KEY.fullmatch(key) and CONDITION.fullmatch(condition)):
            raise ValueError(
                f"{key!r:.60} with {condition!r:.60} is no label selector. Write, for example, "
                "{zone: a}, {zone: '!a'} or {zone: 'in(a, b)'}."
            )
    return selector


def _conditions(given: dict[Any, Any], under: str = "") -> Iterator[tuple[str, str]]:
    """A label's name may have dots, at which an override splits it. This joins it again."""
    for key, value in given.items():
        if isinstance(value, dict):
            yield from _conditions(value, f"{under}{key}.")
        elif value is not None:
            yield f"{under}{key}", str(value).lower() if isinstance(value, bool) else str(value)


LabelSelector = Annotated[dict[str, str], BeforeValidator(_checked)]
