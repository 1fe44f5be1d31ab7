"""Units, as the plain names of columns spell them."""

import re
from typing import NamedTuple

_SMALL_COINS = r"c|ct|cts|cents?|centimes?|eurocents?|p|pence|rp|rappen|ore|gr"
_ENERGY_OR_POWER = re.compile(
    r"(?<!per)(?:^|_)(?P<size>k|kilo_?|m|mega_?)?(?:w|watts?)(?P<hours>_?h|_?hours?|hr)?"
    r"(?P<hourly>_per_h)?(?=_|$)(?!_per_(m2|kw))"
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


def unit_in(name: str) -> Unit | None:
    """The unit of energy or power in a name such as `load_kwh`. The last one counts."""
    found = [*_ENERGY_OR_POWER.finditer(name)]
    if not found:
        return None
    prefix = (found[-1]["size"] or "")[:1].replace("m", "M")
    return UNITS[prefix + ("Wh" if found[-1]["hours"] and not found[-1]["hourly"] else "W")]


def price_scale(name: str) -> float:
    """What turns a column's prices into whole units of currency per kWh."""
    in_coins = re.search(rf"(^|_)({_SMALL_COINS})(_(per_)?[km]wh?(_|$)|$)|_(cents|pence)_", name)
    return (0.01 if in_coins else 1.0) * (0.001 if "mwh" in name else 1.0)
