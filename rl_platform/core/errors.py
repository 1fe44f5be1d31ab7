"""The errors that reach a user as a message."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from rlp_common.errors import suggest as suggest


class UserError(ValueError):
    """A mistake in the user's input. The message names the place and the remedy."""


class TooLargeError(UserError):
    """A request to a service that asks for more than its limits allow."""

    status = 413


class RunError(RuntimeError):
    """A run could not go on. The message holds the cause, with the traceback of a user's code."""


class WorkerFault(Exception):  # noqa: N818 - a fault is routine, and not yet an error
    """A worker raised, hung or was lost."""

    def __init__(self, description: str, lost: bool = False) -> None:
        super().__init__(description)
        self.lost = lost


@contextmanager
def as_user_error(*kinds: type[Exception]) -> Iterator[None]:
    """Re-raise another package's errors about input as UserError."""
    try:
        yield
    except kinds as error:
        raise UserError(str(error)) from error


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise UserError(f"{module} is not installed. Run: pip install 'rl-platform[{extra}]'")
