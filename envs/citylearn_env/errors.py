"""The one error that a user's input can cause."""

import difflib
from collections.abc import Iterable


class DatasetError(ValueError):
    """Data, or a setting applied to it, can't be used. The message names place and remedy."""


def offer(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that points from a name that isn't known to those that are."""
    known = list(choices)
    if close := difflib.get_close_matches(wrong, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"There are: {', '.join(known)}."
