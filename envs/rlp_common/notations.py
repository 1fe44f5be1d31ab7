"""Numbers and dates as people type them. Some can be read in two ways: 1.250, or 03/04/2026."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rlp_common import dates


class Notation(NamedTuple):
    """Two conventions for one kind of value."""

    readings: Callable[[str], tuple[Any, Any]]  # None where a convention doesn't fit the text
    advice: str

    def convention(self, texts: Iterable[str]) -> int | None:
        """The convention (0 or 1) that the unambiguous texts use. None for neither or both."""
        pairs = map(self.readings, texts)
        proved = {int(pair[0] is None) for pair in pairs if pair.count(None) == 1}
        return proved.pop() if len(proved) == 1 else None


def _numbers(text: str) -> tuple[float | None, float | None]:
    """The number read with a decimal point, and read with a decimal comma."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return _number(text, ".", ","), _number(text, ",", ".")


def _number(text: str, decimal: str, thousands: str) -> float | None:
    gap = f"[{thousands} '’]"
    whole = rf"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+|[0-9]*"
    if re.fullmatch(rf"[-+]?({whole})([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?", text):
        with contextlib.suppress(ValueError):
            return float(re.sub(gap, "", text).replace(decimal, "."))
    return None


NUMBERS = Notation(_numbers, "Write it like 1250 or 1.25, with no unit.")
DATES = Notation(dates.readings, "Write it like 2026-03-09 06:00.")
