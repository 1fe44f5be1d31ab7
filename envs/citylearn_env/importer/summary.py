"""What an import understood, in words and as figures."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from citylearn_env.importer.assembly import Metered
from citylearn_env.importer.sources import Source

HOUR = pd.Timedelta(hours=1)


def figures_of(metered: Metered, with_batteries: Collection[str]) -> dict[str, Any]:
    table = next(iter(metered.tables.values()))
    clock = table.index + table["offset"]
    return {
        "buildings": {name: _building(metered, name) for name in metered.tables},
        "files": {
            each.path.name: _columns(each) | {"filled_hours": metered.filled_hours[each.path.name]}
            for each in metered.shared
        },
        "start": f"{clock.iloc[0]:%F %R}",
        "end": f"{clock.iloc[-1] + metered.step:%F %R}",
        "hours": len(table) * metered.step / HOUR,
        "step_minutes": metered.step.seconds // 60,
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
            for heading, column in each["columns"].items()
        ]
    return [*lines, *figures["notes"]]


def _totals(building: dict[str, Any]) -> str:
    text = (
        "load {load_kwh:,.2f} kWh with a peak of {peak_kw:,.2f} kW, PV {solar_kwh:,.2f} kWh, "
        "import {import_kwh:,.2f} kWh, export {export_kwh:,.2f} kWh"
    ).format(**building)
    prices = (key for key in ("price", "export_price") if f"mean_{key}" in building)
    means = (f"mean {key.replace('_', ' ')} {building[f'mean_{key}']:.4g}" for key in prices)
    return ", ".join([text, *means])


def _building(metered: Metered, name: str) -> dict[str, Any]:
    table, hours = metered.tables[name], metered.step / HOUR
    net = table["load"] - table["solar"]
    amounts = {
        "load_kwh": table["load"].sum() * hours,
        "solar_kwh": table["solar"].sum() * hours,
        "peak_kw": table["load"].max(),
        "import_kwh": net.clip(lower=0).sum() * hours,
        "export_kwh": (-net).clip(lower=0).sum() * hours,
        **{f"mean_{key}": table[key].mean() for key in ("price", "export_price") if key in table},
        "filled_hours": metered.filled_hours[name],
    }
    rounded = {key: round(float(amount), 6) for key, amount in amounts.items()}
    return rounded | _columns(metered.meters[name])


def _columns(source: Source) -> dict[str, Any]:
    columns = {
        each.heading: {"role": each.role, "unit": each.unit, "minutes": each.step / 60 or None}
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
    if "price" not in next(iter(metered.tables.values())):
        notes.append("There are no prices. Give --prices, or set tariff.import_price when you run.")
    return [*dict.fromkeys([*notes, *metered.notes])]
