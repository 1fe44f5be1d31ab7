"""Numbers and dates as people type them. Some can be read in two ways: 1.250, or 03/04/2026."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, NamedTuple

_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4}),?(.*)")
_WITH_MONTH_NAMES = "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y"
_CLOCKS = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"


class Notation(NamedTuple):
    """Two conventions for one kind of value."""

    readings: Callable[[str], tuple[Any, Any]]  # None where a convention doesn't fit the text
    advice: str

    def convention(self, texts: Iterable[str]) -> int | None:
        """The one that these texts prove, unless they prove neither or both."""
        pairs = map(self.readings, texts)
        proved = {int(pair[0] is None) for pair in pairs if pair.count(None) == 1}
        return proved.pop() if len(proved) == 1 else None


def _numbers(text: str) -> tuple[float | None, float | None]:
    """With a decimal point, and with a decimal comma."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return _number(text, ".", ","), _number(text, ",", ".")


def _number(text: str, decimal: str, thousands: str) -> float | None:
    gap = f"[{thousands} '’]"
    whole = rf"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+|[0-9]*"
    if re.fullmatch(rf"[-+]?({whole})([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?", text):
        with contextlib.suppress(ValueError):
            return float(re.sub(gap, "", text).replace(decimal, "."))
    return None


def _dates(text: str) -> tuple[datetime | None, datetime | None]:
    """With the day first, and with the month first. A year first leaves no doubt."""
    text = " ".join(text.split())
    with contextlib.suppress(ValueError):
        return (datetime.fromisoformat(text),) * 2
    if not (match := _DATE.fullmatch(text)):
        spelt = (_date(text, order) for order in _WITH_MONTH_NAMES)
        return (next(filter(None, spelt), None),) * 2
    first, mark, second, last, clock = match.groups()
    year = "%Y" if 4 in (len(first), len(last)) else "%y"
    orders = [f"%d-%m-{year}", f"%m-%d-{year}"]
    if len(first) == 4 or mark == ".":
        orders = ["%Y-%m-%d" if len(first) == 4 else orders[0]] * 2
    day_first, month_first = (_date(f"{first}-{second}-{last}{clock}", each) for each in orders)
    return day_first, month_first


def _date(text: str, order: str) -> datetime | None:
    for clock in _CLOCKS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(text, order + clock)
    return None


NUMBERS = Notation(_numbers, "Write it like 1250 or 1.25, with no unit.")
DATES = Notation(_dates, "Write it like 2026-03-09 06:00.")
