"""What holds a railway back: the program's binding limits, and what each fleet size delivers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rail_env import Railways, Scenario, ScenarioError
from rail_env.resizing import with_trains
from rail_env.worth import MOST_OF_A_KIND, STEP_T, Worth, binding_limits, ceiling_t
from rl_platform.core.errors import as_user_error
from rl_platform.core.tables import Table
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.planning.summary import BOUND_NOTE, Unit, means_in_words, summarise
from rl_platform.tasks.rail.routers.base import Router

_USUAL_FLEET_SHARES = np.linspace(0.6, 1.4, 9)
_NOUNS = {
    "train": "one more train",
    "terminal": "one more hour at a terminal",
    "stock": "more stock",
    "demand": "more demand",
}


def limits_in_words(scenario: Scenario) -> tuple[list[str], dict[str, Any]]:
    """As sentences, and as figures for JSON."""
    worths, bound_t = binding_limits(scenario), ceiling_t(scenario)
    wanted_t = sum(
        t * f.priority for t, f in zip(scenario.flow_demand_t, scenario.flows, strict=True)
    )
    unit, steps = Unit.suited_to(wanted_t), [_step(scenario, worth) for worth in worths]
    sentences = [
        f"At best, a calm month is worth {unit.mean(bound_t)} {unit.name}, of the "
        f"{unit.mean(wanted_t)} that all demand would be. Tonnes are weighted by priority.",
        *(f"{step} adds {each.gain_t:,.0f} t." for step, each in zip(steps, worths, strict=True)),
    ]
    has_stocks = any(terminal.stocks for terminal in scenario.terminals)
    binding = {worth.kind for worth in worths}
    slack = [_NOUNS[k] for k in _NOUNS if k not in binding and (has_stocks or k != "stock")]
    if slack:
        sentences.append(f"Nothing is added by {', or by '.join(slack)}.")
    sentences.append(
        "These are gains in a linear program's ceiling, each taken alone, and at most "
        f"{MOST_OF_A_KIND} of a kind. The program has no queues, so a router may gain where it "
        "shows nothing: simulate the change, or run 'rlp rail fleet'."
    )
    return sentences, {
        "scenario": scenario.name,
        "bound_t": bound_t,
        "limits": [
            {"kind": worth.kind, "step": step, "gain_t": worth.gain_t}
            for step, worth in zip(steps, worths, strict=True)
        ],
    }


def _step(scenario: Scenario, worth: Worth) -> str:
    match worth.kind:
        case "train":
            return f"One more train of {scenario.trains[worth.number].capacity_t:,.0f} t"
        case "terminal":
            terminal = scenario.terminals[worth.number]
            work = "loading" if terminal.kind == "mine" else "unloading"
            return f"One more hour of {work} at {terminal.name}"
        case "stock":
            stocks = [(each, stock) for each in scenario.terminals for stock in each.stocks]
            terminal, stock = stocks[worth.number]
            room = "room for " if terminal.kind == "port" else ""
            return f"Another {STEP_T:,.0f} t of {room}{stock.product or 'cargo'} at {terminal.name}"
        case "demand":
            return f"Another {STEP_T:,.0f} t of demand from {scenario.flow_names[worth.number]}"


def usual_fleet_sizes(scenario: Scenario) -> list[int]:
    return sorted({max(1, round(share * len(scenario.trains))) for share in _USUAL_FLEET_SHARES})


def fleet_curve(
    scenario: Scenario, name: str, router: Router, sizes: Sequence[int], episodes: int, seed: int
) -> tuple[Table, dict[str, Any]]:
    """One router's results for each fleet size, on the same months: as a table, and for JSON."""
    with as_user_error(ScenarioError):
        variants = {size: with_trains(scenario, size) for size in sorted(sizes)}
    results = {
        size: monthly_results(each, router, episodes, seed) for size, each in variants.items()
    }
    bounds_t = {size: Railways(each, 1).bound_t for size, each in variants.items()}
    unit = Unit.suited_to(max(bounds_t.values()))

    def row(size: int, smaller: int | None) -> list[str]:
        value_t = results[size]["value_t"]
        gain = (
            unit.mean((value_t - results[smaller]["value_t"]) / (size - smaller)) if smaller else ""
        )
        return [
            f"{size} (now)" if size == len(scenario.trains) else str(size),
            unit.mean(value_t),
            gain,
            f"{results[size]['demand_met'].mean():.1%}",
            unit.mean(bounds_t[size]),
        ]

    table = Table(
        title=f"Fleet sizes on {scenario.name} by {name}: {means_in_words(episodes, seed)}",
        columns=[
            "trains",
            f"value, {unit.name}",
            f"for each added train, {unit.name}",
            "demand met",
            f"bound, {unit.name}",
        ],
        rows=list(map(row, results, [None, *results])),
        notes=[BOUND_NOTE],
    )
    return table, {
        "scenario": scenario.name,
        "router": name,
        "episodes": episodes,
        "seed": seed,
        "fleets": [
            {"trains": size, **summarise(results[size]), "bound_t": bounds_t[size]}
            for size in results
        ],
    }
