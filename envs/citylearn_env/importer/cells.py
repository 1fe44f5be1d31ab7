"""Recognise numbers, units and markers of missing readings in an export's cells."""

import re
from collections.abc import Iterable

import pandas as pd

from citylearn_env.data.units import spelling, split_unit, unit_in
from citylearn_env.importer.vocabulary import role_of

_UNREAD = re.compile(
    r"(?i)\??|-+|–|null|none|#?n/?[ae]|nan|n\.a\.|unavailable|unknown|missing|no data"
)
_NOTHING_USED = re.compile(r"(?i)geen verbruik|no consumption|pas de consommation")  # Fluvius
_NUMERIC = re.compile(r"[-+−]?[\d.,][\d.,'’\seE+-]*\D{0,4}")


def holds_numbers(cells: pd.Series, name: str) -> bool:
    """Whether most cells are numbers.

    Under a known heading one number is enough, so that its other cells are reported as errors.
    """
    sample = filter(None, map(number_text, cells.unique()[:1000]))
    are_numbers = [bool(_NUMERIC.fullmatch(each)) for each in sample]
    return sum(are_numbers) > (0 if role_of(name) else len(are_numbers) / 2)


def number_text(cell: str) -> str:
    """The cell without its currency or unit, and empty if it says that there was no reading."""
    text = split_unit(cell)[0]
    return "" if _UNREAD.fullmatch(text) else text


def holds_units(cells: pd.Series) -> bool:
    units = [spelling(each) for each in cells.unique()[:5] if each.strip()]
    return any(len(each) <= 3 and unit_in(each) for each in units)


def units_after(cells: Iterable[str]) -> set[str]:
    """The units that follow the numbers, as in '0.5 kWh'."""
    return {split_unit(cell)[1] for cell in cells}


def means_zero(status: str) -> bool:
    return bool(_NOTHING_USED.fullmatch(status.strip()))
