"""A tariff's rates as people type them: with a unit, as in '22 ct/kWh', or without one."""

import re
from statistics import median
from typing import Any

from citylearn_env.data.units import names_price_unit, price_scale, spelling, split_unit
from citylearn_env.errors import DatasetError
from rlp_common.notations import NUMBERS

# Per kWh, or per kg of CO₂. A higher rate is more likely to be in cents, per MWh or per tonne.
HIGHEST_WITH_NO_UNIT = {"import_price": 5, "export_price": 2, "carbon_tax": 5}

_NOT_MONTHLY = re.compile(r"_(day|d|daily|week|year|yr|a|annum|annual|yearly)(_|$)")
_BY_TIME = re.compile(r"(?<!wh)_per_(day|month|year)$")
_PER_MASS = re.compile(r"(?i)(?:/|per )\s*(kg|t|tonne)(?: ?co[2₂])?$")


class TypedRates:
    """Converts rates to whole units of currency, and checks those that have no unit."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._with_no_unit: dict[str, list[float]] = {key: [] for key in HIGHEST_WITH_NO_UNIT}
        self._dearest_import = 0.0

    def converted(self, key: str, number: float, unit: str) -> float:
        if key == "demand_charge":
            if _NOT_MONTHLY.search(unit):
                raise DatasetError(f"{self._source}, {unit}: give it per kW and month.")
            return number * price_scale(re.sub(r"_(per_)?mo(nth)?$", "", unit).replace("mw", "mwh"))
        if _BY_TIME.search(unit):
            raise DatasetError(f"{self._source}, {unit}: give a fixed amount as standing_charge.")
        if not names_price_unit(unit):
            self._with_no_unit[key].append(number)
        price = number * price_scale(unit)
        if key == "import_price":
            self._dearest_import = max(self._dearest_import, price)
        return price

    def as_numbers(self, content: Any, key: str = "") -> Any:
        """A tariff's data, with numbers for rates such as '$0.22'. `Tariff` names any faults."""
        if isinstance(content, dict) and key in ("", "periods"):
            return {name: self.as_numbers(each, name) for name, each in content.items()}
        if isinstance(content, list):
            return [self.as_numbers(each, key) for each in content]
        if key not in (*HIGHEST_WITH_NO_UNIT, "demand_charge"):
            return content
        text = str(content)
        mass = _PER_MASS.search(text) if key == "carbon_tax" else None
        number, unit = split_unit(text[: mass.start()] if mass else text)
        by_point, by_comma = NUMBERS.readings(number)
        value = by_comma if by_point is None else by_point
        if value is None or ("," in number and by_comma not in (None, value)):
            return content
        unit = spelling(f"{key} {unit}")
        if mass:
            return value * price_scale(unit) / (1 if mass[1].lower() == "kg" else 1000)
        return self.converted(key, value, unit)

    def require_plausible(self) -> None:
        # In a currency of small units, the import price shows what an export may earn.
        export = max(HIGHEST_WITH_NO_UNIT["export_price"], self._dearest_import)
        for key, highest in (HIGHEST_WITH_NO_UNIT | {"export_price": export}).items():
            if (rates := self._with_no_unit[key]) and (usual := median(rates)) > highest:
                per, other = ("kg", "t") if key == "carbon_tax" else ("kWh", "MWh")
                raise DatasetError(
                    f"{self._source}, {key}: {usual:g} has no unit, and is implausible per {per}. "
                    f"Write it like '{usual:g} ct/{per}', '{usual:g} per {other}' or "
                    f"'{usual:g} per {per}'."
                )


def require_plausible(content: Any, source: str) -> None:
    """Check a tariff that was just typed. `Tariff` doesn't, since stored ones must still open."""
    rates = TypedRates(source)
    rates.as_numbers(content)
    rates.require_plausible()
