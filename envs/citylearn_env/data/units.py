"""Read units from the headings of columns, and from beside the numbers in their cells."""

import re
import unicodedata
from typing import NamedTuple

from rlp_common.tables import plain_name

_CENT_UNITS = r"c|ct|cts|cents?|centimes?|eurocents?|p|pence|rp|rappen|ore|gr"
_ENERGY_OR_POWER = re.compile(
    r"(?<!per)(?:^|_)(?P<size>k|kilo_?|m|mega_?)?(?:w|watts?)(?P<hours>_?h|_?hours?|hr)?"
    r"(?P<hourly>_per_h)?(?=_|$)(?!_per_(m2|kw))"
)
_CURRENCY = re.compile(
    r"(?i)(?:\b(?:us|au?|nz|ca?|r))?\$|[€£¥₹]|(?<![a-z])(?:eur|usd|gbp|aud|chf|[dns][koe]k|kr)\b"
)
_ACCOUNTING_MINUS = re.compile(r"^(?:\( ?([\d.,]+) ?\)|([\d.,]+)-)$")  # (3.25), or 3.25-
_UNIT_AFTER_NUMBER = re.compile(
    rf"(?i)(?<=\d)\s*(?:[km]?wh?(?:/m[2²])?|°\s?[cf]?|%|"
    rf"(?:{_CENT_UNITS}|¢|k?g(?: ?co[2₂])?)?"
    r"(?:\s*(?:/|per )\s*(?:[km]wh?(?:[-/ ]+[a-z ]{1,10})?|day|month|year))?)$"
)


class Unit(NamedTuple):
    symbol: str
    kilo: float  # kWh or kW in one of it
    is_energy: bool


UNITS = {
    prefix + base: Unit(prefix + base, kilo, base == "Wh")
    for prefix, kilo in (("", 0.001), ("k", 1.0), ("M", 1000.0))
    for base in ("W", "Wh")
}


def spelling(heading: str) -> str:
    """Normalise a heading: 'GridFeedIn (kWh)' becomes 'grid_feed_in_kwh', with no accents."""
    words = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z][a-z]|[A-Z]{3})|(?<=PV)(?=[A-Z][a-z])", " ", heading[:200]
    )
    letters = unicodedata.normalize("NFKD", words.replace("¢", " cents ").replace("ø", "o"))
    plain = plain_name("".join(each for each in letters if not unicodedata.combining(each)))
    return re.sub(r"(?<![^_])([km])_w(h?)(?![^_])", r"\1w\2", plain)


def unit_in(name: str) -> Unit | None:
    """The unit of energy or power in a name such as `load_kwh`. The last one counts."""
    found = [*_ENERGY_OR_POWER.finditer(name)]
    if not found:
        return None
    prefix = (found[-1]["size"] or "")[:1].replace("m", "M")
    return UNITS[prefix + ("Wh" if found[-1]["hours"] and not found[-1]["hourly"] else "W")]


def names_price_unit(name: str) -> bool:
    return bool(re.search("[km]wh", name)) or price_scale(name) != 1


def split_unit(cell: str) -> tuple[str, str]:
    """A cell such as '$0.22' or '22 ct/kWh' as its number, and the unit that follows it."""
    text = _ACCOUNTING_MINUS.sub(r"-\1\2", _CURRENCY.sub("", cell).strip())
    unit = _UNIT_AFTER_NUMBER.search(text)
    return (text[: unit.start()].strip(), unit[0].strip()) if unit else (text, "")


def price_scale(name: str) -> float:
    """The factor that converts a column's prices to whole units of currency per kWh."""
    in_cents = re.search(rf"(^|_)({_CENT_UNITS})(_(per_)?[km]wh?(_|$)|$)|_(cents|pence)_", name)
    return (0.01 if in_cents else 1.0) * (0.001 if "mwh" in name else 1.0)
