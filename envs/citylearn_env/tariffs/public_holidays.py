"""The public holidays of a tariff: those of a country or region, and listed dates."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

import holidays
import numpy as np
import pandas as pd
from holidays.registry import EntityLoader

from rlp_common.dates import readings
from rlp_common.errors import suggest

MOST_ENTRIES = 1000

_PLACE = re.compile(r"([A-Za-z]{2,3})(?:[-_/ ] ?(\w[\w ]{0,40}))?")
_ADVICE = "Give a country or region like DE or US-CA, or dates like 2025-12-24."


def read_holidays(given: Any) -> tuple[str, ...]:
    """What a user typed, as ISO 3166 codes and ISO dates."""
    entries = given if isinstance(given, list | tuple) else [] if given is None else [given]
    # YAML reads Norway's code as false.
    if any(isinstance(each, bool) for each in entries):
        raise ValueError(f"{_ADVICE} For Norway, write 'NO' in quotes.")
    texts = [part.strip() for each in entries for part in _parts(str(each)) if part.strip()]
    if len(texts) > MOST_ENTRIES:
        raise ValueError(f"give at most {MOST_ENTRIES:,} dates.")
    return tuple(dict.fromkeys(_date(text) or _place(text) for text in texts))


def are_holidays(entries: Iterable[str], times: pd.DatetimeIndex) -> np.ndarray:
    """A flag for each local time. `entries` are from `read_holidays`."""
    days: list[date] = []
    years = times.year.unique().tolist()
    for entry in entries:
        if entry[0].isdigit():
            days.append(date.fromisoformat(entry))
        else:
            country, _, region = entry.partition("-")
            days.extend(holidays.country_holidays(country, region or None, years))
    return times.normalize().isin(pd.to_datetime(days))


def _parts(text: str) -> list[str]:
    """Split a list that was typed as one text, but not a date such as 'May 1, 2025'."""
    return re.split(r"[;\n]|,(?! ?\d{4}\s*(?:[,;]|$))", text)


def _date(text: str) -> str | None:
    days = sorted({moment.date().isoformat() for moment in readings(text) if moment})
    if len(days) > 1:
        raise ValueError(f"'{text}' may be {days[0]} or {days[1]}. Write it in that form.")
    return days[0] if days else None


def _place(text: str) -> str:
    match = _PLACE.fullmatch(text)
    if not match or (country := match[1].upper()) not in EntityLoader.get_country_codes():
        raise ValueError(f"'{text:.40}' is neither a country's code nor a date. {_ADVICE}")
    if not match[2]:
        return country
    calendar = holidays.country_holidays(country)
    codes = {code: code for code in calendar.subdivisions} | calendar.subdivisions_aliases
    for name, code in codes.items():
        if name.casefold() == match[2].casefold():
            return f"{country}-{code}"
    raise ValueError(f"{country} has no region '{match[2]}'. {suggest(match[2], codes)}")
