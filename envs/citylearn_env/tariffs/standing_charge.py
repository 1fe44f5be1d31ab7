"""A fixed charge for each building, by the day, month or year."""

import math
import re
from typing import Any

import numpy as np

from citylearn_env.data.units import price_scale, spelling, split_unit
from rlp_common.notations import NUMBERS

_PERIODS = {
    "day": "days?|d|daily",
    "month": "months?|mo|mth|monthly",
    "year": "years?|yr|annum|annual|annually|yearly",
}
_AMOUNT = re.compile(r"(\D{0,5}?[-+]?[\d.,'’ ]*\d)(.*)")


def read_standing_charge(given: Any) -> str | None:
    """A charge as typed, such as '45 p/day', in the form '0.45 per day'. None if there is none."""
    if given is None:
        return None
    match = _AMOUNT.fullmatch(" ".join(str(given)[:200].split()))
    number = split_unit(match[1])[0] if match else ""
    by_point, by_comma = NUMBERS.readings(number)
    amount = by_comma if by_point is None else by_point
    if amount == 0:
        return None
    if not match or amount is None or not 0 < amount < math.inf:
        raise ValueError(f"'{given!s:.40}' is not an amount. Write it like '25 per month'.")
    if "," in number and by_comma not in (None, amount):
        raise ValueError(f"'{number}' may be {amount:g} or {by_comma:g}. Write it in that form.")
    # A last 'a' is for annum, as in €/a. Elsewhere it is the article, as in '45p a day'.
    words = re.sub(r"(^|_)a$", r"\1year", spelling(match[2])).split("_")
    periods = [
        period
        for period, pattern in _PERIODS.items()
        if any(re.fullmatch(pattern, word) for word in words)
    ]
    if len(periods) != 1 or any(re.fullmatch(r"\d+|[km](wh?|va)", word) for word in words):
        raise ValueError(
            f"say how often it is paid: '{amount:g} per day', '{amount:g} per month' or "
            f"'{amount:g} per year'."
        )
    cents = min(price_scale(word) for word in words)
    return f"{np.format_float_positional(amount * cents, 10, trim='-')} per {periods[0]}"


def daily_and_monthly(charge: str | None) -> tuple[float, float]:
    """What a result of `read_standing_charge` costs a day, and a month."""
    amount, _, period = (charge or "0 per day").split()
    if period == "day":
        return float(amount), 0.0
    return 0.0, float(amount) / (12 if period == "year" else 1)
