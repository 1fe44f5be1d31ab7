"""Compare routers on one railway, or railways under one router."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rail_env import Scenario
from rail_env.formats.tables import flatten
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.options import compare_variants
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.comparison import compare
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.registry import RULES

_MOST_LISTED = 12


def compare_routers(
    case: Case, names: Sequence[str], episodes: int | None, seed: int
) -> tuple[Table, dict[str, Any]]:
    cases = [replace(case, requested_router=name) for name in names if name not in RULES]
    entrants = {each.router_name: each.router for each in cases}
    episodes = episodes or min(
        (router.usual_months for router in entrants.values()), default=Router.usual_months
    )
    table, figures = compare(case.scenario, entrants, episodes, seed, fit_on=case.fit_on)
    table.notes += case.notes
    return table, figures


def compare_railways(
    base: Case, labels: Sequence[str], others: Sequence[Scenario], episodes: int, seed: int
) -> tuple[Table, dict[str, Any]]:
    """Compare scenarios under one router. `labels` names the base, and then each of the others."""
    variants = [base.with_scenario(each) for each in others]
    for label, variant in zip(labels[1:], variants, strict=True):
        variant.check_state(label, gives_orders=False)
    table, figures = compare_variants(base, labels[0], list(labels[1:]), variants, episodes, seed)
    table.title = table.title.replace(f"What-ifs on {base.scenario.name}", f"Against {labels[0]}")
    table.columns[0] = "railway"
    for entry, other in zip(figures["options"], others, strict=True):
        entry["differences"] = found = differences(base.written, other)
        table.notes += ["", f"{entry['option']} differs in:" if found else "The tables are equal."]
        table.notes += [f"  {each}" for each in found[:_MOST_LISTED]]
        if len(found) > _MOST_LISTED:
            table.notes.append(f"  and {len(found) - _MOST_LISTED:,} more, which --json lists")
    return table, figures


def differences(old: Scenario, new: Scenario) -> list[str]:
    """List what differs: changed cells, or dropped and added rows if a table's length changed."""
    found = []
    for (table, (header, *before)), (_, *after) in zip(
        flatten(old).items(), flatten(new).values(), strict=True
    ):
        if len(before) == len(after):
            found += [
                f"{table}, {_row_name(number, was)}, {column}: {_cell(one)} to {_cell(other)}"
                for number, (was, now) in enumerate(zip(before, after, strict=True), 1)
                for column, one, other in zip(header, was, now, strict=True)
                if one != other and column != "format_version"
            ]
        else:
            found += [f"{table}, dropped: {row}" for row in _only_in(before, after)]
            found += [f"{table}, added: {row}" for row in _only_in(after, before)]
    return found


def _only_in(rows: list[list[Any]], others: list[list[Any]]) -> list[str]:
    known = set(map(_row_text, others))
    return [text for text in map(_row_text, rows) if text not in known]


def _row_text(row: list[Any]) -> str:
    return ", ".join(_cell(cell) for cell in row if cell is not None)


def _row_name(number: int, row: list[Any]) -> str:
    names = [cell for cell in row[:2] if isinstance(cell, str)]
    return f"row {number} ({', '.join(names)})" if names else f"row {number}"


def _cell(value: Any) -> str:
    return "blank" if value is None else str(value)
