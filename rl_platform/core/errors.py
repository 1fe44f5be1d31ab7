"""The errors that reach a user as a message."""

import difflib
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A mistake in the user's input. The message names the place and the remedy."""


class RunError(RuntimeError):
    """A run could not go on. The message holds the cause, with the traceback of a user's code."""


@contextmanager
def as_user_error(*kinds: type[Exception]) -> Iterator[None]:
    """Pass on another package's complaints about input as ours."""
    try:
        yield
    except kinds as error:
        raise UserError(str(error)) from error


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them if none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(wrong, choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise UserError(f"{module} is not installed. Run: pip install 'rl-platform[{extra}]'")
