"""The import's command-line options, checked and parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from citylearn_env.data.schema import Metering
from citylearn_env.data.units import spelling, unit_in
from citylearn_env.errors import DatasetError
from citylearn_env.importer.vocabulary import ROLES
from rlp_common.errors import suggest

STEP_MINUTES = (15, 30, 60)
LONGEST_FILL_HOURS = 31 * 24
_SYNONYMS = {"timestamp": "time", "pv": "solar", "import_price": "price", "consumption": "load"}


class Naming(NamedTuple):
    """One `--column`. A heading of `none` says that no column has the role."""

    role: str
    unit: str  # what followed the role, such as `kwh` or `ct_per_kwh`
    heading: str

    def names(self, heading: str) -> bool:
        return spelling(self.heading) == spelling(heading)

    @property
    def is_none(self) -> bool:
        return self.names("none")


@dataclass(frozen=True)
class ImportOptions:
    timezone: str | None = None
    stamped_at_end: bool = False
    columns: Iterable[str] = ()  # each NAME=HEADING
    cumulative: bool = False
    fill_gaps: float = 0.0  # the longest gap to fill, in hours
    step_minutes: int | None = None  # None: the shortest that any meter has
    where: Iterable[str] = ()  # each HEADING=VALUE, which keeps only the rows that have it
    files_stamped_at_end: Iterable[str] = ()  # as `stamped_at_end`, for these buildings only

    def __post_init__(self) -> None:
        if self.timezone is not None and self.timezone not in available_timezones():
            raise DatasetError(
                f"--timezone: '{self.timezone}' is not known. Write it like Europe/Berlin."
            )
        if not 0 <= self.fill_gaps <= LONGEST_FILL_HOURS:
            raise DatasetError(f"--fill-gaps: give from 0 to {LONGEST_FILL_HOURS} hours.")
        if self.step_minutes not in (None, *STEP_MINUTES):
            raise DatasetError("--step: give 15, 30 or 60 minutes.")

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def namings(self) -> list[Naming]:
        return [_naming(each) for each in self.columns]

    @property
    def filters(self) -> dict[str, str]:
        """The value that each `--where` keeps, by its heading."""
        return dict(map(_filter, self.where))

    def denies(self, role: str) -> bool:
        """Whether the user said that no column has this role."""
        return any(each.role == role and each.is_none for each in self.namings)

    def with_defaults(self, stored: Metering) -> "ImportOptions":
        """These options, with those stored in a dataset as the defaults."""
        roles = {each.role for each in self.namings}
        kept = [
            option
            for option in stored.columns
            if (naming := _naming(option)).role not in roles
            and (naming.is_none or not any(each.names(naming.heading) for each in self.namings))
        ]
        return replace(
            self,
            timezone=self.timezone or stored.timezone,
            stamped_at_end=self.stamped_at_end or stored.stamped_at_end,
            columns=(*self.columns, *kept),
            cumulative=self.cumulative or stored.cumulative,
            fill_gaps=self.fill_gaps or stored.fill_gaps,
            where=(*stored.where, *self.where),
            files_stamped_at_end=stored.files_stamped_at_end,
        )


def _filter(option: str) -> tuple[str, str]:
    heading, _, value = option.partition("=")
    if not spelling(heading) or not value.strip():
        raise DatasetError(f"--where: write '{option:.60}' as HEADING=VALUE, like Area=DK1.")
    return spelling(heading), value.strip()


def _naming(option: str) -> Naming:
    name, _, heading = option.partition("=")
    if not heading.strip():
        raise DatasetError(f"--column: write '{option:.60}' as NAME=HEADING, like load_kwh=Usage.")
    name, known = spelling(name), ["time", "date", *ROLES]
    for role in sorted([*known, *_SYNONYMS], key=len, reverse=True):
        if match := re.fullmatch(rf"{role}(?:_(.+))?", name):
            role, unit = _SYNONYMS.get(role, role), match[1] or ""
            if not unit or unit_in(unit) or ROLES.get(role) != "meter":
                return Naming(role, unit, heading.strip())
    raise DatasetError(
        f"--column: '{name:.60}' is not a name, or a name and a unit such as load_kwh. "
        f"{suggest(name, known)}"
    )
