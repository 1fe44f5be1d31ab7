"""What a state after hour 0 leaves out.

The simulator fills such gaps with the values for hour 0, which would be made-up figures for any
later moment. A file with gaps still loads, so that it can be converted and completed.
"""

import numpy as np

from rail_env.errors import ScenarioError
from rail_env.kernel.state import NOBODY
from rail_env.network import UNLIMITED, build_network
from rail_env.references import References
from rail_env.scenario import Scenario
from rail_env.schema import Stock, StockState, Terminal
from rail_env.snapshot import read_snapshot

_MOST_NAMED = 8


def require_complete_state(
    scenario: Scenario, original: Scenario | None = None, check_stocks: bool = True
) -> None:
    """Refuse a state with gaps, except for trains and stocks that were added since `original`."""
    if not (scenario.state and scenario.now_h):
        return
    original, gaps = original or scenario, []
    existing = set(original.train_names)
    if trains := [name for name in missing_trains(scenario) if name in existing]:
        gaps.append(f"state, trains: has no row for train {_listed(trains)}.")
    stocked = {_label(each, stock) for each, stock in _stocks(original)}
    stocks = [_label(*_stocks(scenario)[number]) for number in missing_stocks(scenario)]
    if check_stocks and (stocks := [label for label in stocks if label in stocked]):
        gaps.append(f"state, stocks: has no row for {_listed(stocks)}.")
    if lacks_deliveries(scenario):
        gaps.append("state, delivered: has no row. If nothing has come, give a flow 0 tonnes.")
    if gaps:
        raise ScenarioError(
            f"{' '.join(gaps)} Add the rows as of {scenario.state.now:%Y-%m-%d %H:%M}, or start "
            "from what 'rlp rail roll' writes."
        )


def missing_trains(scenario: Scenario) -> list[str]:
    """The names of the trains that have entered service and have no row."""
    references, now_h = References(scenario), scenario.now_h
    listed = (
        {references.train(row.train) for row in scenario.state.trains} if scenario.state else ()
    )
    return [
        name
        for number, (name, train) in enumerate(
            zip(scenario.train_names, scenario.trains, strict=True)
        )
        if number not in listed and max(scenario.hour_of(train.available_h), 0) < now_h
    ]


def missing_stocks(scenario: Scenario) -> list[int]:
    """The stocks that some flow uses and that have no row, numbered as in the network."""
    if not (scenario.state and scenario.now_h):
        return []
    used = {(end, flow.product) for flow in scenario.flows for end in (flow.mine, flow.port)}
    listed = {(row.terminal, row.product) for row in scenario.state.stocks}
    return [
        number
        for number, (terminal, stock) in enumerate(_stocks(scenario))
        if (terminal.name, stock.product) in used - listed
        and not (len(terminal.stocks) == 1 and (terminal.name, None) in listed)
    ]


def lacks_deliveries(scenario: Scenario) -> bool:
    """Whether the state lists no delivery, though a train has had the time to make one."""
    if not (scenario.state and scenario.now_h) or scenario.state.delivered:
        return False
    network = build_network(scenario)
    quickest_h = (network.trip_h - np.nan_to_num(network.empty_h, posinf=0)).min()
    return bool(scenario.warm_up_days or quickest_h <= scenario.now_h)


def with_extreme_stocks(scenario: Scenario) -> tuple[Scenario, Scenario]:
    """The scenario with its missing stocks at their worst for the trains, and at their best.

    At worst, a stock has served every load that the state knows of and was never replenished.
    """
    state, network = scenario.state, build_network(scenario)
    assert state
    snapshot = read_snapshot(scenario, state, network)
    taken_t = snapshot.delivered_t.copy()
    for train in snapshot.trains:
        if train.flow != NOBODY:
            taken_t[train.flow] += train.load_t
    ends = network.flows["stock"]
    least_t = network.stocks["initial_t"].copy()
    np.subtract.at(least_t, ends[ends != UNLIMITED], taken_t[np.nonzero(ends != UNLIMITED)[0]])

    def with_usable(usable_t: np.ndarray) -> Scenario:
        rows = list(state.stocks)
        for number in missing_stocks(scenario):
            terminal, stock = _stocks(scenario)[number]
            tonnes = (
                usable_t[number] if terminal.kind == "mine" else stock.capacity_t - usable_t[number]
            )
            rows.append(StockState(terminal=terminal.name, product=stock.product, stock_t=tonnes))
        return scenario.model_copy(update={"state": state.model_copy(update={"stocks": (*rows,)})})

    return with_usable(least_t.clip(0)), with_usable(network.stocks["capacity_t"])


def _stocks(scenario: Scenario) -> list[tuple[Terminal, Stock]]:
    return [(terminal, stock) for terminal in scenario.terminals for stock in terminal.stocks]


def _label(terminal: Terminal, stock: Stock) -> str:
    return f"{terminal.name} ({stock.product})" if stock.product else terminal.name


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
