"""Learned routers beside the rules and the bound, all on the same months."""

from collections.abc import Mapping
from typing import Any

from rail_env import Railways, Scenario
from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.results import (
    BOUND_NOTE,
    NO_BOUND_NOTE,
    Results,
    Unit,
    bound_that_holds,
    means_in_words,
    met_in_words,
    on_time_t,
    summarise,
)
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.registry import RULES, is_lookahead, rule_results
from rl_platform.tasks.rail.routers.tuned import can_be_tuned


def compare(
    scenario: Scenario,
    entrants: Mapping[str, Router],
    episodes: int = 200,
    seed: int = 0,
    calm: bool = False,
    fit_on: Scenario | None = None,
) -> tuple[Table, dict[str, Any]]:
    """The results of the entrants and of every rule, best first: as a table, and for JSON."""
    results = play_all(scenario, entrants, episodes, seed, calm, fit_on)
    return ranking(scenario, results, episodes, seed, calm)


def play_all(
    scenario: Scenario,
    entrants: Mapping[str, Router],
    episodes: int,
    seed: int,
    calm: bool,
    fit_on: Scenario | None = None,
) -> dict[str, Results]:
    """The monthly results of every rule and of the entrants."""
    rules = [name for name in RULES if name != "tuned" or can_be_tuned(fit_on or scenario)]
    results = {name: rule_results(name, scenario, episodes, seed, calm, fit_on) for name in rules}
    for name, router in entrants.items():
        title = f"{name} (learned)" if name in RULES else name
        results[title] = monthly_results(scenario, router, episodes, seed, calm)
    return results


def ranking(
    scenario: Scenario, results: Mapping[str, Results], episodes: int, seed: int, calm: bool
) -> tuple[Table, dict[str, Any]]:
    ranked = dict(sorted(results.items(), key=lambda item: -item[1]["value_t"].mean()))

    calm_bound_t = Railways(scenario, 1).bound_t
    bound_t, unit = bound_that_holds(calm_bound_t, *results.values()), Unit.suited_to(calm_bound_t)
    winner, runner_up, *_ = ranked
    lead = estimate(ranked[winner]["value_t"] - ranked[runner_up]["value_t"])
    decisive = lead.margin is not None and lead.mean > lead.margin
    table = Table(
        title=f"Routers on {scenario.name}: {means_in_words(episodes, seed, calm)}",
        columns=[
            "router",
            f"value, {unit.name}",
            "of bound",
            f"{'met on time' if scenario.demand else 'demand met'}, {unit.name}",
            "of demand",
        ],
        rows=[
            *([] if bound_t is None else [["bound", unit.mean(bound_t), "", "", ""]]),
            *(_row(name, each, bound_t, unit) for name, each in ranked.items()),
        ],
        notes=[
            *_verdicts(ranked, decisive, unit),
            NO_BOUND_NOTE if bound_t is None else BOUND_NOTE,
        ],
    )
    return table, {
        "scenario": scenario.name,
        "episodes": episodes,
        "seed": seed,
        "calm": calm,
        "bound_t": bound_t,
        "calm_bound_t": calm_bound_t,
        "routers": {name: summarise(each) for name, each in ranked.items()},
        "winner": winner,
        "runner_up": runner_up,
        "lead_t": lead.mean,
        "lead_margin_t": lead.margin,
        "decisive": decisive,
    }


def _row(name: str, results: Results, bound_t: float | None, unit: Unit) -> list[str]:
    return [
        name,
        unit.mean(results["value_t"]),
        f"{results['value_t'].mean() / bound_t:.1%}" if bound_t else "",
        unit.mean(on_time_t(results)),
        met_in_words(results),
    ]


def _verdicts(ranked: dict[str, Results], decisive: bool, unit: Unit) -> list[str]:
    """The winner, and each learned router's gap to it. Gaps are paired month by month."""
    winner, runner_up, *others = ranked

    def gap(name: str) -> str:
        return f"{unit.mean(ranked[winner]['value_t'] - ranked[name]['value_t'])} {unit.name}"

    lead = f"{_titled(winner)} is ahead of {_titled(runner_up)} by {gap(runner_up)}"
    verdict = f"Winner: {lead}." if decisive else f"No clear winner: {lead}, which may be chance."
    trailing = [name for name in others if name not in RULES]
    return [verdict, *(f"'{name}' is behind '{winner}' by {gap(name)}." for name in trailing)]


def _titled(name: str) -> str:
    if name in RULES:
        return f"the rule '{name}'"
    return f"'{name}'" if is_lookahead(name) or ":" in name else f"the trained router '{name}'"
