"""Read Green Button's XML files (the ESPI Atom feed) into channels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pandas as pd
from dateutil.relativedelta import relativedelta, weekdays

from citylearn_env.errors import DatasetError
from citylearn_env.importer.channels import Channel, Recording
from citylearn_env.importer.clocks import Clock

_WATT_HOURS, _WATTS = "72", "38"
_UNITS = {_WATT_HOURS: "wh", _WATTS: "w"}
_ROLES = {"1": "import", "4": "net", "19": "export"}  # by flow direction
_NO_RULE = 0xFFFFFFFF


def is_xml(content: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|(\w+:)?(feed|entry)\b)", content))


def read_green_button(path: Path, content: bytes) -> dict[str, Recording]:
    """A recording for each usage point that measures electricity."""
    if re.search(rb"<!(DOCTYPE|ENTITY)", content):
        raise DatasetError(f"{path}: declares XML entities, which Green Button's files don't.")
    try:
        feed = ElementTree.fromstring(content.lstrip())
        points: dict[str, list[Channel]] = defaultdict(list)
        for point, channel in _channels(path, feed):
            points[point].append(channel)
    except (ElementTree.ParseError, ValueError, OverflowError, LookupError) as error:
        raise DatasetError(
            f"{path}: is not a whole Green Button file ({error!s:.100}). Download it again."
        ) from error
    if not points:
        raise DatasetError(
            f"{path}: holds no readings of electricity. Expected Green Button's XML, or CSV."
        )
    return {
        point: Recording(path, channels, [each.heading for each in channels])
        for point, channels in points.items()
    }


def _channels(path: Path, feed: Element) -> Iterator[tuple[str, Channel]]:
    """Each usage point's readings in each direction, at the shortest interval that it has."""
    blocks: dict[tuple[str, str], list[pd.DataFrame]] = defaultdict(list)
    for point, kind, entry in _blocks(feed):
        unit, role = _UNITS.get(_text(kind, "uom")), _ROLES.get(_text(kind, "flowDirection", "1"))
        if unit and role:
            scale = 10.0 ** int(_text(kind, "powerOfTenMultiplier", "0"))
            readings = [
                (int(_text(each, "start")), int(_text(each, "duration", "0")), _text(each, "value"))
                for each in entry.iterfind(".//{*}IntervalReading")
            ]
            table = pd.DataFrame(readings, columns=["start", "seconds", "value"])
            values = pd.to_numeric(table["value"].replace("", None)) * scale
            blocks[point, f"{role}_{unit}"].append(table.assign(value=values))
    settings = feed.find(".//{*}LocalTimeParameters")
    clock = Clock("fixed" if settings is None else "local")
    for (point, name), tables in blocks.items():
        table = pd.concat(tables, ignore_index=True)
        if table.empty:
            continue
        table = table[(table["seconds"] <= 3600) | (table["seconds"].min() > 3600)]
        instants = pd.to_datetime(table["start"], unit="s")
        offset = instants - instants if settings is None else _local_offsets(instants, settings)
        table = table.assign(line=table.index + 1, clock=instants + offset, offset=offset)
        heading = name.partition("_")[0]
        read = table[["line", "clock", "value", "offset"]].copy
        yield point, Channel(path, heading, name, read, clock, are_starts=True, counts="reading")


def _blocks(feed: Element) -> Iterator[tuple[str, Element, Element]]:
    """Each entry that holds readings, with its usage point and its ReadingType."""

    def entries(kind: str) -> list[Element]:
        found = feed.iterfind(".//{*}entry")
        return [each for each in found if each.find(f"{{*}}content/{{*}}{kind}") is not None]

    def links(entry: Element, *relations: str) -> set[str]:
        found = entry.iterfind("{*}link")
        return {each.get("href", "") for each in found if each.get("rel") in relations}

    kinds, meter_readings = entries("ReadingType"), entries("MeterReading")
    for block in entries("IntervalBlock"):
        own = links(block, "self", "up")
        related = {
            link
            for each in meter_readings
            if any(
                address == parent or address.startswith(f"{parent}/")
                for address in own
                for parent in links(each, "self", "related")
            )
            for link in links(each, "related")
        }
        linked = [each for each in kinds if links(each, "self") & related] or kinds
        if len(linked) != 1:
            raise ValueError("some readings have no ReadingType, which gives their unit")
        point = re.search(r"UsagePoint/([^/\s]+)", " ".join(sorted(own)))
        yield point[1] if point else "", linked[0], block


def _text(element: Element, tag: str, default: str = "") -> str:
    """The text of the first such tag inside the element, in any namespace."""
    return (element.findtext(f".//{{*}}{tag}") or default).strip()


def _local_offsets(instants: pd.Series, settings: Element) -> pd.Series:
    standard, summer = (
        timedelta(seconds=int(_text(settings, tag, "0"))) for tag in ("tzOffset", "dstOffset")
    )
    rules = [int(_text(settings, tag, "0"), 16) for tag in ("dstStartRule", "dstEndRule")]
    if not summer or {0, _NO_RULE} & {*rules}:
        return pd.Series(standard, instants.index)
    clock = instants + standard
    years = clock.dt.year
    start, end = (years.map({year: _when(each, year) for year in {*years}}) for each in rules)
    is_summer = (clock >= start) ^ (clock >= end - summer) ^ (start > end)
    return is_summer.astype(int) * pd.Timedelta(summer) + standard


def _when(rule: int, year: int) -> datetime:
    """The local time of a clock change, from the bit fields in which ESPI packs its rule."""
    month, operator, day = rule >> 28, rule >> 25 & 7, rule >> 20 & 31
    weekday = weekdays[(rule >> 17 & 7) - 1]
    moves = [
        relativedelta(day=day),
        relativedelta(day=day, weekday=weekday),
        *(relativedelta(weekday=weekday(nth)) for nth in range(1, 6)),
        relativedelta(day=31, weekday=weekday(-1)),
    ]
    time = timedelta(hours=rule >> 12 & 31, seconds=rule & 4095)
    return datetime(int(year), month, 1) + moves[operator] + time
