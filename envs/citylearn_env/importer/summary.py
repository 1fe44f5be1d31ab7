"""Summarise an import for the user, as JSON figures and as lines of text."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from citylearn_env.importer.assembly import Metered
from citylearn_env.importer.sources import Source

HOUR = pd.Timedelta(hours=1)
_AT_THE_GRID = {"load": "import", "solar": "export"}


def figures_of(metered: Metered, with_batteries: Collection[str]) -> dict[str, Any]:
    table = next(iter(metered.tables.values()))
    clock = table.index + table["offset"]
    return {
        "buildings": {name: _building(metered, name) for name in metered.tables},
        "files": {
            each.path.name: _columns(each, {})
            | {"filled_hours": metered.filled_hours[each.path.name]}
            for each in metered.shared
        },
        "start": f"{clock.iloc[0]:%F %R}",
        "end": f"{clock.iloc[-1] + metered.step:%F %R}",
        "hours": len(table) * metered.step / HOUR,
        "step_minutes": metered.step.seconds // 60,
        "timezone": metered.metering.timezone,
        "notes": _notes(metered, with_batteries),
    }


def lines_of(figures: dict[str, Any]) -> list[str]:
    lines = [
        f"{figures['hours']:g} hours in steps of {figures['step_minutes']} minutes, from "
        f"{figures['start']} to {figures['end']}, of: {', '.join(figures['buildings'])}."
    ]
    for name, each in (*figures["buildings"].items(), *figures["files"].items()):
        lines.append(f"{name}: {_totals(each)}." if "load_kwh" in each else f"{name}:")
        lines += [
            f"  {column['role'].replace('_', ' ')}: '{heading}' in {column['unit']}, "
            + (f"every {minutes:g} minutes" if (minutes := column["minutes"]) else "at odd times")
            + ", stamped at the end" * column["stamped_at_end"]
            for heading, column in each["columns"].items()
        ]
    return [*lines, *figures["notes"]]


def _totals(building: dict[str, Any]) -> str:
    own = "load {load_kwh:,.2f} kWh with a peak of {peak_kw:,.2f} kW"
    if building["load_kwh"] is None:
        own = "net load {net_load_kwh:,.2f} kWh with a peak of {peak_kw:,.2f} kW"
    elif building["solar_kwh"]:
        own += ", PV {solar_kwh:,.2f} kWh"
    text = (own + ", import {import_kwh:,.2f} kWh, export {export_kwh:,.2f} kWh").format(**building)
    prices = (key for key in ("price", "export_price") if f"mean_{key}" in building)
    means = (f"mean {key.replace('_', ' ')} {building[f'mean_{key}']:.4g}" for key in prices)
    return ", ".join([text, *means])


def _building(metered: Metered, name: str) -> dict[str, Any]:
    table, hours = metered.tables[name], metered.step / HOUR
    net = table["load"] - table["solar"]
    is_net_only = name in metered.metering.net_load_only
    amounts = {
        "load_kwh": table["load"].sum() * hours,
        "solar_kwh": table["solar"].sum() * hours,
        "net_load_kwh": net.sum() * hours,
        "peak_kw": (net if is_net_only else table["load"]).max(),
        "import_kwh": net.clip(lower=0).sum() * hours,
        "export_kwh": (-net).clip(lower=0).sum() * hours,
        **{f"mean_{key}": table[key].mean() for key in ("price", "export_price") if key in table},
        "filled_hours": metered.filled_hours[name],
    }
    rounded = {key: round(float(amount), 6) for key, amount in amounts.items()}
    unknown = dict.fromkeys(("load_kwh", "solar_kwh") if is_net_only else ())
    return rounded | unknown | _columns(metered.meters[name], _AT_THE_GRID if is_net_only else {})


def _columns(source: Source, renamed: Mapping[str, str]) -> dict[str, Any]:
    columns = {
        each.heading: {
            "role": renamed.get(each.role, each.role),
            "unit": each.unit,
            "minutes": each.step / 60 or None,
            "stamped_at_end": each.are_ends,
        }
        for each in source.series
    }
    return {"columns": columns, "left_out": source.left_out}


def _notes(metered: Metered, with_batteries: Collection[str]) -> list[str]:
    sources = (*metered.meters.values(), *metered.shared)
    notes = [f"{each.path.name}: {note}" for each in sources for note in each.notes]
    notes += [
        f"{name}: filled {hours:.4g} hours of gaps."
        for name, hours in metered.filled_hours.items()
        if hours
    ]
    notes += [f"'{name}' has no battery." for name in metered.tables if name not in with_batteries]
    notes += [
        f"'{name}' is metered only at the grid, so only its net load is known."
        for name in metered.metering.net_load_only
    ]
    if not metered.metering.has_local_clock:
        notes.append(
            "The times are in UTC or market time. A tariff with hours or days needs --timezone."
        )
    if metered.metering.has_real_time_prices:
        notes.append("The prices are set in real time, so no controller but 'lp' sees them ahead.")
    if "price" not in next(iter(metered.tables.values())):
        notes.append("There are no prices. Give --prices, or set tariff.import_price when you run.")
    return [*dict.fromkeys([*notes, *metered.notes])]
