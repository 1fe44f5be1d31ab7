"""How a wrong scenario is reported."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES_LISTED = 12


class ScenarioError(ValueError):
    """A scenario that can't be used. The message names the file, the place and the remedy."""


def offer(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or failing that the first few."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(wrong[:200].casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    listed = list(by_folded.values())
    more = ", ..." if len(listed) > _MOST_CHOICES_LISTED else "."
    return f"Choose from: {', '.join(listed[:_MOST_CHOICES_LISTED])}{more}"
