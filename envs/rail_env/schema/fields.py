"""The field types of a scenario, and the base class of its tables."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from rail_env import limits
from rlp_common.notations import DATES

_DATE_LIKE = re.compile(r"\d[-/:]\d|\.\d+\.|[A-Za-z]{3}.* \d{4}")


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}.")
    return value


def _not_vanishing(value: float) -> float:
    if 0 < value < limits.SMALLEST_FIGURE:
        raise ValueError(f"{value:g} is too small. Use at least {limits.SMALLEST_FIGURE:f}.")
    return value


def _tidy_name(name: str) -> str:
    if any(unicodedata.category(letter) == "Cc" for letter in tidy_spelling(name)):
        raise ValueError(f"{name!r} holds a control character. Remove it.")
    return tidy_spelling(name)


def tidy_spelling(name: str) -> str:
    """Normalise spaces and accents, so that names that look the same are equal."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _local_time(value: Any) -> datetime:
    readings = {*DATES.readings(value.isoformat() if isinstance(value, date) else str(value))}
    if len(possible := readings - {None}) != 1:
        fault = "may be either of two dates" if possible else "is not a date"
        raise ValueError(f"{value!r:.40} {fault}. Write it like 2026-03-09 06:00.")
    (moment,) = possible
    if moment.tzinfo or moment.year not in limits.YEARS:
        raise ValueError(
            f"should be a local time with no zone, in {limits.YEARS[0]} to {limits.YEARS[-1]}."
        )
    return (moment + timedelta(seconds=0.5)).replace(microsecond=0)  # spreadsheets round badly


def _hour_or_date(value: Any, _: ValidatorFunctionWrapHandler) -> float | datetime:
    """Choose between hour and date here, since pydantic would report an error for each."""
    if isinstance(value, date) or (isinstance(value, str) and _DATE_LIKE.search(value)):
        return _local_time(value)
    return _AMOUNT.validate_python(value)


def _without_decimals(reference: str) -> str:
    """A spreadsheet may write the number 1 as 1.0, 1,00 or 1E+00."""
    if re.fullmatch(r"\d+[.,]0+|\d(\.\d+)?E\+0\d", reference):
        number = float(reference.replace(",", "."))
        return f"{number:.0f}" if number.is_integer() else reference
    return reference


def _number_or_name(value: Any, _: ValidatorFunctionWrapHandler) -> int | str:
    text = _REFERENCE.validate_python(value)
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,8}", text) else text


def split_names(value: Any) -> Any:
    """Split a cell into names at commas, or else at semicolons or line breaks."""
    if isinstance(value, int | float):
        return [value]
    if not isinstance(value, str):
        return value
    unquoted = re.sub(r'"[^"]*"', "", value)
    delimiter = ";" if ";" in unquoted and "," not in unquoted else ","
    try:
        rows = list(csv.reader(value.splitlines(), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise ValueError("should be names with commas between them.") from None
    return [name for row in rows for name in row if name.strip()]


def joined_names(names: Iterable[str]) -> str:
    """Names as one cell, which a `NameList` reads back."""
    return ", ".join(
        '"' + name.replace('"', '""') + '"' if re.search('[,;"]', name) else name for name in names
    )


NUMERIC = BeforeValidator(_not_a_flag)
_SIZEABLE = AfterValidator(_not_vanishing)
Amount = Annotated[float, Field(ge=0, le=limits.LARGEST_FIGURE), NUMERIC, _SIZEABLE]
Positive = Annotated[float, Field(gt=0, le=limits.LARGEST_FIGURE), NUMERIC, _SIZEABLE]
Spread = Annotated[float, Field(ge=0, lt=1), NUMERIC]
Count = Annotated[int, Field(ge=0), NUMERIC]
Moment = Annotated[datetime, BeforeValidator(_local_time)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_LENGTH),
    AfterValidator(_tidy_name),
]
LinkName = Annotated[  # such as 'Pit to Quay'
    str, StringConstraints(max_length=2 * limits.NAME_LENGTH + 4), AfterValidator(_tidy_name)
]
Ordinal = Annotated[int, Field(ge=1), NUMERIC]
Hour = Annotated[float | datetime, WrapValidator(_hour_or_date)]  # see `Tables.hour_of`
Reference = Annotated[Name, AfterValidator(_without_decimals)]  # a row's name, or its number
TrainReference = Annotated[int | str, WrapValidator(_number_or_name)]
NameList = Annotated[tuple[Reference, ...], BeforeValidator(split_names)]

_AMOUNT: TypeAdapter[float] = TypeAdapter(Amount, config=ConfigDict(allow_inf_nan=False))
_REFERENCE: TypeAdapter[str] = TypeAdapter(Reference, config=ConfigDict(coerce_numbers_to_str=True))


def format_2(default: Any, **constraints: Any) -> Any:
    """A field added in format 2. It is omitted when unused, so stored hashes stay valid."""
    return Field(default, exclude_if=lambda value: value == default, **constraints)


class Table(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _leave_out_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value for key, value in data.items() if value is not None or key not in known}
