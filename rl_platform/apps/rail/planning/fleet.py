"""What each size of fleet delivers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rail_env import Scenario, ScenarioError
from rail_env.resizing import with_trains
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.months import play_months
from rl_platform.core.errors import as_user_error
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.results import (
    BOUND_NOTE,
    Unit,
    bound_that_holds,
    means_in_words,
    met_in_words,
    summarise,
)

_USUAL_FLEET_SHARES = np.linspace(0.6, 1.4, 9)


def usual_fleet_sizes(scenario: Scenario) -> list[int]:
    return sorted({max(1, round(share * len(scenario.trains))) for share in _USUAL_FLEET_SHARES})


def fleet_curve(
    case: Case, sizes: Sequence[int], episodes: int, seed: int
) -> tuple[Table, dict[str, Any]]:
    """One router's results for each fleet size, on the same months: as a table, and for JSON."""
    scenario = case.scenario
    with as_user_error(ScenarioError):
        variants = {
            size: case.with_scenario(with_trains(case.written, size)) for size in sorted(sizes)
        }
    months = {
        size: play_months(each.scenario, each.router, episodes, seed)
        for size, each in variants.items()
    }
    unit = Unit.suited_to(max(each.bound_t for each in months.values()))
    bounds_t = {size: bound_that_holds(each.bound_t, each.results) for size, each in months.items()}

    def row(size: int, smaller: int | None) -> list[str]:
        results, gain = months[size].results, ""
        if smaller:
            gains_t = results["value_t"] - months[smaller].results["value_t"]
            gain = unit.mean(gains_t / (size - smaller))
        return [
            f"{size} (now)" if size == len(scenario.trains) else str(size),
            unit.mean(results["value_t"]),
            gain,
            met_in_words(results),
            "" if (bound_t := bounds_t[size]) is None else unit.mean(bound_t),
        ]

    table = Table(
        title=f"Fleet sizes on {scenario.name} by {case.router_name}: "
        f"{means_in_words(episodes, seed)}",
        columns=[
            "trains",
            f"value, {unit.name}",
            f"for each added train, {unit.name}",
            "demand met",
            f"bound, {unit.name}",
        ],
        rows=list(map(row, months, [None, *months])),
        notes=[
            BOUND_NOTE,
            *(["A blank bound is one that a lucky month passed."] * (None in bounds_t.values())),
            *case.notes,
        ],
    )
    return table, {
        "scenario": scenario.name,
        "router": case.router_name,
        "episodes": episodes,
        "seed": seed,
        "fleets": [
            {"trains": size, **summarise(each.results)}
            | {"bound_t": bounds_t[size], "calm_bound_t": each.bound_t}
            for size, each in months.items()
        ],
    }
