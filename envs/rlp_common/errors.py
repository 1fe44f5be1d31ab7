"""The error for unreadable input, and suggestions for a mistyped name."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES_LISTED = 30


class FormatError(ValueError):
    """Content that can't be read. The caller knows the file, and adds its name."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or failing that lists the choices."""
    listed = list(dict.fromkeys(choices))
    by_folded = {choice.casefold(): choice for choice in listed}
    if nearest := difflib.get_close_matches(wrong[:200].casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    more = ", ..." if len(listed) > _MOST_CHOICES_LISTED else "."
    return f"Choose from: {', '.join(listed[:_MOST_CHOICES_LISTED])}{more}"
