"""A tariff as a user writes it: prices and demand charges, by season, weekday and time of day."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    field_validator,
    model_validator,
)

from citylearn_env.data.columns import DAY_MINUTES, HOLIDAY
from citylearn_env.tariffs.public_holidays import read_holidays
from citylearn_env.tariffs.standing_charge import read_standing_charge
from citylearn_env.tariffs.typed_rates import TypedRates

MOST_PERIODS, MOST_DEMAND_CHARGES = 300, 12

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DAY_NAMES = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES, 1)}
_DAYS = {name: number for number, name in enumerate(_DAY_NAMES, 1)}
_DAY_GROUPS = {"weekday": range(1, 6), "weekend": range(6, HOLIDAY + 1), "holiday": [HOLIDAY]}
_CLOCK = re.compile(r"(\d\d?)(?:[:.h](\d\d)(?::00)?)? ?([ap]m)?")

Prices = float | tuple[float, ...]


def _joined(spans: Any) -> Any:
    return ", ".join(map(str, spans)) if isinstance(spans, list | tuple) else spans


Spans = Annotated[str, Field(max_length=500), BeforeValidator(_joined)]


class Strict(BaseModel):
    """Settings that refuse unknown keys and don't change."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Period(Strict):
    """Rates for certain months, days and hours. Leaving one out means all of them."""

    name: str = ""
    months: Spans = "jan-dec"
    days: Spans = "weekdays, weekends"
    hours: Spans = "0-24"
    import_price: float | None = None
    export_price: float | None = None
    demand_charge: NonNegativeFloat | None = None  # on the month's highest import at these times

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.covers(*np.ones((3, 1), int))
        if (self.import_price, self.export_price, self.demand_charge) == (None, None, None):
            raise ValueError("give the period an import_price, export_price or demand_charge.")
        return self

    def covers(self, month: np.ndarray, day_type: np.ndarray, minute: np.ndarray) -> np.ndarray:
        in_season = np.isin(month, _months(self.months))
        return in_season & np.isin(day_type, _days(self.days)) & _minutes(self.hours)[minute]


class Tariff(Strict):
    """What each building pays. A price is one number per kWh, or a day's, starting at midnight."""

    import_price: Prices | None = None  # None: the dataset's
    export_price: Prices | None = None  # None: the dataset's, or 0 if it has none
    demand_charge: NonNegativeFloat = 0.0  # per kW of a building's highest import in each month
    carbon_tax: NonNegativeFloat = 0.0  # per kg of CO₂
    # Of each building, such as "25 per month".
    standing_charge: Annotated[str | None, BeforeValidator(read_standing_charge)] = None
    # Countries, regions and dates. These days count as holidays, and as Sundays.
    holidays: Annotated[tuple[str, ...], BeforeValidator(read_holidays)] = ()
    # Where periods overlap, the later one's price holds. Their demand charges add up.
    periods: Annotated[tuple[Period, ...], Field(max_length=MOST_PERIODS)] = ()

    @model_validator(mode="before")
    @classmethod
    def _read_units(cls, given: Any) -> Any:
        return TypedRates("tariff").as_numbers(given)

    @field_validator("import_price", "export_price")
    @classmethod
    def _cover_the_day(cls, prices: Prices | None) -> Prices | None:
        if isinstance(prices, tuple) and len(prices) not in (24, 48, 96):
            raise ValueError(
                f"give one price, or 24 for the hours of a day (or 48, or 96), not {len(prices)}."
            )
        return prices

    @field_validator("periods")
    @classmethod
    def _have_few_demand_charges(cls, periods: tuple[Period, ...]) -> tuple[Period, ...]:
        if sum(bool(period.demand_charge) for period in periods) > MOST_DEMAND_CHARGES:
            raise ValueError(f"at most {MOST_DEMAND_CHARGES} periods may have a demand_charge.")
        return periods

    def sets(self, price: str) -> bool:
        prices = getattr(self, price), *(getattr(period, price) for period in self.periods)
        return any(each is not None for each in prices)

    @property
    def sets_import_price(self) -> bool:
        return self.sets("import_price")

    @property
    def needs_local_time(self) -> bool:
        """Whether a rate depends on the time of day or on the weekday."""
        days = np.arange(1, 8)
        return any(
            isinstance(prices, tuple) and len(set(prices)) > 1
            for prices in (self.import_price, self.export_price)
        ) or not all(
            _minutes(period.hours).all() and np.isin(days, _days(period.days)).all()
            for period in self.periods
        )

    @property
    def names_holidays(self) -> bool:
        """Whether a period is for holidays by that name."""
        return any("holiday" in period.days.lower() for period in self.periods)

    def without(self, price: str) -> "Tariff":
        """The same tariff, leaving `import_price` or `export_price` to the dataset."""
        periods = tuple(period.model_copy(update={price: None}) for period in self.periods)
        return self.model_copy(update={price: None, "periods": periods})

    @property
    def has_demand_charge(self) -> bool:
        return bool(self.demand_charge_names)

    @property
    def demand_charge_names(self) -> list[str]:
        """A distinct name for each demand charge, in the order of `Rates.demand`."""
        names = ["all hours"] if self.demand_charge else []
        for number, period in enumerate(self.periods, 1):
            if period.demand_charge:
                name = period.name or "period"
                names.append(name if period.name and name not in names else f"{name} {number}")
        return names


def _spans(text: str) -> list[list[str]]:
    """'Jan-Mar, Dec' as [['jan', 'mar'], ['dec']]."""
    spans = re.split(
        r"[,;&]|\band\b", " ".join(text.lower().replace(". ", " ").rstrip(".").split())
    )
    return [[end.strip() for end in re.split(r"[-–—]|\bto\b", span)] for span in spans]


def _months(text: str) -> list[int]:
    names = _MONTHS | {f"{n:0{width}}": n for n in _MONTHS.values() for width in (1, 2)}
    advice = "Write months like jun-sep, or 11-2, or [jan, jul]."
    return [month for span in _spans(text) for month in _cycle(span, names, 12, advice)]


def _days(text: str) -> list[int]:
    advice = "Write days like weekdays, weekends, holidays, mon-fri or [sat, sun]."
    days: list[int] = []
    for span in _spans(text):
        days += _DAY_GROUPS.get("-".join(span).removesuffix("s")) or _cycle(span, _DAYS, 7, advice)
    return days


def _cycle(span: list[str], names: Mapping[str, int], length: int, advice: str) -> list[int]:
    """The months or weekdays in a span, which may wrap around, as nov-feb does."""
    if span == ["all"]:
        return list(range(1, length + 2))  # with the holiday
    ends = [
        number
        for end in span
        for number in {n for name, n in names.items() if name[: max(len(end), 3)] == end}
    ]
    if len(span) > 2 or len(ends) != len(span):
        raise ValueError(f"'{'-'.join(span):.40}' can't be read. {advice}")
    return [(ends[0] - 1 + k) % length + 1 for k in range((ends[-1] - ends[0]) % length + 1)]


def _minutes(text: str) -> np.ndarray:
    """A flag for each minute of the day. A span excludes its end, and may cross midnight."""
    flags = np.zeros(DAY_MINUTES, bool)
    for span in _spans("0-24" if text.strip().lower() == "all" else text):
        ends = [minute for end in span if (minute := _minute(end)) is not None]
        half_named = len({end.endswith("m") for end in span}) > 1  # 4-9pm
        if len(span) != 2 or len(ends) != 2 or half_named:
            raise ValueError(
                f"'{'-'.join(span):.40}' is not a span of the day. "
                "Write hours like 16-21, or 22:30-06:30."
            )
        length = (ends[1] - ends[0]) % DAY_MINUTES or DAY_MINUTES
        flags[(ends[0] + np.arange(length)) % DAY_MINUTES] = True
    return flags


def _minute(text: str) -> int | None:
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hour, minute = int(clock[1]), int(clock[2] or 0)
    if clock[3]:
        hour = hour % 12 + 12 * (clock[3] == "pm")
    minute += minute % 30 == 29  # 20:59 is how some tariffs write 21:00
    return 60 * hour + minute if minute <= 60 and 60 * hour + minute <= DAY_MINUTES else None
