"""Requests and answers as JSON."""

import json
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from rl_platform.core.errors import UserError, suggest

MOST_BYTES = 4_000_000
_LONGEST_ERROR = 1000  # an error may quote the request


class MalformedError(UserError):
    status = 400


class Answer(NamedTuple):
    status: int
    body: bytes


def read_request(body: bytes, fields: Collection[str]) -> dict[str, Any]:
    """Parse a JSON body. NaN is accepted here, and refused later, where its field is known."""
    try:
        request = json.loads(body, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise MalformedError(f"body: is not valid JSON ({error}).") from error
    if not isinstance(request, dict):
        raise MalformedError(f"body: should be a JSON object, with keys among {list(fields)}.")
    for key in request:
        if key not in fields:
            raise UserError(f"{key:.60}: is not a field. {suggest(key, fields)}")
    return request


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.60} is given twice")
    return found


def answer(version: str, content: dict[str, Any], status: int = 200) -> Answer:
    text = json.dumps(
        content | {"version": version}, allow_nan=False, default=lambda array: array.tolist()
    )
    return Answer(status, text.encode())


def refusal(version: str, error: object, status: int = 422) -> Answer:
    content = {"error": str(error)[:_LONGEST_ERROR]}
    return answer(version, content, getattr(error, "status", status))
