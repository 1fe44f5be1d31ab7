"""Find a railway's bottlenecks: relax each likely limit by one step, and simulate again.

The linear program has no queues and no disturbances, so it misses some real bottlenecks. It only
proposes candidates, as do the hours that trains wait in a calm month.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rail_env import Scenario
from rail_env.references import References
from rail_env.sensitivity import STEP_T, MarginalGain, binding_limits, upper_bound_t
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.options import gain_figures
from rl_platform.apps.rail.planning.plan import Trip, make_plan
from rl_platform.apps.rail.planning.timeline import Timeline
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.tasks.rail.episodes import affordable_months, monthly_results
from rl_platform.tasks.rail.results import (
    Results,
    Unit,
    bound_that_holds,
    is_significant,
    means_in_words,
)

_MOST_OF_A_KIND = {"train": 3, "terminal": 6, "loop": 4, "stock": 3, "demand": 2}
_WORK = 250_000_000  # for all the steps together: see `affordable_months`
_FEWEST_MONTHS = 12


class Step(NamedTuple):
    kind: str
    words: str
    overrides: list[str]


class Limit(NamedTuple):
    step: Step
    gain_t: Estimate
    binds: bool  # the gain is statistically significant


class Limits(NamedTuple):
    tried: list[Limit]  # the largest gain first
    episodes: int
    in_the_bound: list[MarginalGain]
    unchanged: Results

    @property
    def binding(self) -> list[Limit]:
        return [each for each in self.tried if each.binds]

    @property
    def slack_in_words(self) -> list[str]:
        words = [each.step.words for each in self.tried if not each.binds]
        lowered = [each[0].lower() + each[1:] for each in words]
        return [f"No clear gain from: {'; '.join(lowered)}."] if words else []


def find_limits(case: Case, episodes: int | None, seed: int, most_months: int = 200) -> Limits:
    """Simulate each candidate's gain. Without `episodes`, play a few seconds' worth of months."""
    scenario, gains = case.scenario, binding_limits(case.scenario)
    plan = make_plan(scenario, case.base_router, seed, calm=True)
    steps = _shortlist(scenario, plan, gains)
    episodes = episodes or affordable_months(
        scenario, len(plan), _WORK / (1 + len(steps)), _FEWEST_MONTHS, most_months
    )

    def played(variant: Case) -> Results:
        return monthly_results(variant.scenario, variant.base_router, episodes, seed)

    before, tried = played(case), []
    for step in steps:
        try:
            variant = case.with_overrides(step.overrides)
        except UserError:  # the step would pass one of a scenario's limits
            continue
        gains_t = played(variant)["value_t"] - before["value_t"]
        binds = gains_t.mean() > 0 and (episodes == 1 or is_significant(gains_t))
        tried.append(Limit(step, estimate(gains_t), bool(binds)))
    return Limits(sorted(tried, key=lambda each: -each.gain_t.mean), episodes, gains, before)


def limits_in_words(case: Case, episodes: int | None, seed: int) -> tuple[str, dict[str, Any]]:
    """A scenario's bottlenecks as sentences, and as figures for JSON."""
    scenario, found = case.scenario, find_limits(case, episodes, seed)
    calm_bound_t = upper_bound_t(scenario)
    bound_t = bound_that_holds(calm_bound_t, found.unchanged)
    wanted_t = np.dot(scenario.flow_demand_t, [flow.priority for flow in scenario.flows])
    unit = Unit.suited_to(wanted_t)
    at_best = "" if bound_t is None else f" At best, a calm month is worth {unit.mean(bound_t)}."
    sentences = [
        f"A month is worth {unit.mean(found.unchanged['value_t'])} {unit.name}, of the "
        f"{unit.mean(wanted_t)} that all demand would be.{at_best} "
        "Tonnes are weighted by priority.",
        "",
        *(f"{each.step.words} adds {each.gain_t:,.0f} t." for each in found.binding),
        *found.slack_in_words,
        "",
        f"Each step is taken alone, by {case.base_router_name}, in "
        f"{means_in_words(found.episodes, seed)}. 'rlp rail options' tries others.",
    ]

    def entry(limit: Limit) -> dict[str, Any]:
        kind, words, overrides = limit.step
        return {"kind": kind, "step": words, **gain_figures(limit.gain_t), "changes": overrides}

    return "\n".join(sentences), {
        "scenario": scenario.name,
        "router": case.base_router_name,
        "episodes": found.episodes,
        "seed": seed,
        "bound_t": bound_t,
        "calm_bound_t": calm_bound_t,
        "limits": [entry(each) for each in found.binding],
        "no_clear_gain": [entry(each) for each in found.tried if not each.binds],
        "bound_limits": [
            {"kind": each.kind, "step": _bound_step(scenario, each), "gain_t": each.gain_t}
            for each in found.in_the_bound
        ],
    }


def _shortlist(scenario: Scenario, plan: list[Trip], gains: list[MarginalGain]) -> list[Step]:
    calm = Timeline(scenario, plan)

    def candidates(kind: str, waiting_h: Any) -> list[int]:
        """Alternate between the program's binding limits and the longest waits."""
        priced = [each.number for each in gains if each.kind == kind]
        queued = [int(n) for n in np.argsort(-np.array(waiting_h), kind="stable") if waiting_h[n]]
        by_turns = sorted([*enumerate(priced), *enumerate(queued)], key=lambda pair: pair[0])
        return list(dict.fromkeys(number for _, number in by_turns))[: _MOST_OF_A_KIND[kind]]

    stocks = [
        (number, row)
        for number, terminal in enumerate(scenario.terminals)
        for row in range(len(terminal.stocks))
    ]
    terminal_h = [calm.waiting_h(terminal) for terminal in scenario.terminals]
    stock_h = [
        calm.waiting_for_stock_h(scenario.terminals[number], scenario.terminals[number].stocks[row])
        for number, row in stocks
    ]
    link_h = calm.line_waiting_h() * [link.loops is not None for link in scenario.links]
    return [
        *_train_steps(scenario),
        *(_slot_step(scenario, number) for number in candidates("terminal", terminal_h)),
        *(_loop_step(scenario, number) for number in candidates("loop", link_h)),
        *(_stock_step(scenario, *stocks[number]) for number in candidates("stock", stock_h)),
        *(_demand_step(scenario, number) for number in candidates("demand", [])),
    ]


def _train_steps(scenario: Scenario) -> Iterator[Step]:
    earliest = sorted(scenario.trains, key=lambda each: -scenario.hour_of(each.available_h))
    by_capacity = {train.capacity_t: train for train in earliest}
    for capacity_t in sorted(by_capacity, reverse=True)[: _MOST_OF_A_KIND["train"]]:
        row = by_capacity[capacity_t].model_dump_json(
            exclude={"count", "names"}, exclude_defaults=True
        )
        yield Step("train", f"One more train of {capacity_t:,.0f} t", [f"fleet.new={row}"])


def _slot_step(scenario: Scenario, number: int) -> Step:
    terminal = scenario.terminals[number]
    work = "loading" if terminal.kind == "mine" else "unloading"
    words = f"One more {work} slot at {terminal.name}"
    return Step("terminal", words, [f"terminals.{number + 1}.slots=+1"])


def _loop_step(scenario: Scenario, number: int) -> Step:
    words = f"One more passing loop on {scenario.links[number]}"
    return Step("loop", words, [f"links.{number + 1}.loops=+1"])


def _stock_step(scenario: Scenario, number: int, row: int) -> Step:
    terminal, key = scenario.terminals[number], f"terminals.{number + 1}.stocks.{row + 1}"
    stock, is_mine = terminal.stocks[row], terminal.kind == "mine"
    cargo = f"{stock.product or 'cargo'} at {terminal.name}"
    if stock.refill_t_per_h:
        return Step("stock", f"A tenth more supply of {cargo}", [f"{key}.refill_t_per_h=+10%"])
    if stock.drain_t_per_h:
        return Step("stock", f"A tenth faster shipping of {cargo}", [f"{key}.drain_t_per_h=+10%"])
    load_t = round(max(train.capacity_t for train in scenario.trains))
    columns = ["capacity_t", "initial_t"] if is_mine else ["capacity_t"]
    words = f"Another {load_t:,} t of {'' if is_mine else 'room for '}{cargo}"
    return Step("stock", words, [f"{key}.{column}=+{load_t}" for column in columns])


def _demand_step(scenario: Scenario, flow: int) -> Step:
    flow_of = References(scenario).flow
    rows = [row for row, each in enumerate(scenario.demand, 1) if flow_of(each.flow) == flow]
    keys = [f"demand.{row}.tonnes" for row in rows] or [f"flows.{flow + 1}.demand_t"]
    words = f"A tenth more demand from {scenario.flow_names[flow]}"
    return Step("demand", words, [f"{key}=+10%" for key in keys])


def _bound_step(scenario: Scenario, gain: MarginalGain) -> str:
    match gain.kind:
        case "train":
            return f"One more train of {scenario.trains[gain.number].capacity_t:,.0f} t"
        case "terminal":
            terminal = scenario.terminals[gain.number]
            work = "loading" if terminal.kind == "mine" else "unloading"
            return f"One more hour of {work} at {terminal.name}"
        case "stock":
            stocks = [(each, stock) for each in scenario.terminals for stock in each.stocks]
            terminal, stock = stocks[gain.number]
            room = "room for " if terminal.kind == "port" else ""
            return f"Another {STEP_T:,.0f} t of {room}{stock.product or 'cargo'} at {terminal.name}"
        case "demand":
            return f"Another {STEP_T:,.0f} t of demand from {scenario.flow_names[gain.number]}"
