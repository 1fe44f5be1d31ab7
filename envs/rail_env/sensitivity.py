"""Sensitivity analysis: how much more of each scarce resource would raise the upper bound."""

from typing import Literal, NamedTuple

import numpy as np

from rail_env.network import Network
from rail_env.program import Problem, build_problem
from rail_env.scenario import Scenario
from rail_env.work import Work, initial_conditions, remaining_work

Kind = Literal["train", "terminal", "stock", "demand"]

STEP_T = 1000.0  # of stock or demand; a terminal's step is an hour of one slot
MOST_OF_A_KIND = 5
_NEGLIGIBLE_T = 0.5


class MarginalGain(NamedTuple):
    kind: Kind
    number: int  # of a train that the new one copies, or of the terminal, stock or flow; from 0
    gain_t: float


def upper_bound_t(scenario: Scenario) -> float:
    network, under_way, secured_t = _open_work(scenario)
    return secured_t - build_problem(network, under_way).solve().fun


def binding_limits(scenario: Scenario) -> list[MarginalGain]:
    """The most valuable few limits of each kind, best first.

    A dual price holds only for a small step, and overstates a gain where two limits bind at once.
    So prices only pick candidates, and the program is solved again for each of them.
    """
    network, under_way, _ = _open_work(scenario)
    problem = build_problem(network, under_way)
    solution = problem.solve()
    row_prices, column_prices = -solution.ineqlin.marginals, -solution.upper.marginals

    def shortlist(prices: np.ndarray, first: int, count: int) -> list[int]:
        own = prices[first : first + count]
        return [int(number) for number in np.argsort(-own, kind="stable") if own[number] > 0]

    terminal, demand = problem.first_terminal, len(problem.moves.flow)
    stock = terminal + len(network.terminals)
    candidates: dict[Kind, list[int]] = {
        "train": _earliest_of_each_size(network),
        "terminal": shortlist(row_prices, terminal, len(network.terminals)),
        "stock": shortlist(row_prices, stock, len(network.stocks)),
        "demand": shortlist(column_prices, demand, len(network.flows)),
    }

    def relaxed(kind: Kind, number: int) -> Problem:
        if kind == "train":
            trains = np.append(network.trains, network.trains[number])
            return build_problem(network._replace(trains=trains), under_way)
        if kind == "demand":
            return problem._replace(most=_raised(problem.most, demand + number, STEP_T))
        row, step = (terminal + number, 1.0) if kind == "terminal" else (stock + number, STEP_T)
        return problem._replace(allowed=_raised(problem.allowed, row, step))

    marginal_gains = []
    for kind, numbers in candidates.items():
        gains = [
            MarginalGain(kind, number, solution.fun - relaxed(kind, number).solve().fun)
            for number in numbers[: 2 * MOST_OF_A_KIND]
        ]
        marginal_gains += sorted(gains, key=lambda each: -round(each.gain_t))[:MOST_OF_A_KIND]
    return [each for each in marginal_gains if each.gain_t > _NEGLIGIBLE_T]


def _open_work(scenario: Scenario) -> Work:
    network, _, snapshot = initial_conditions(scenario)
    return remaining_work(network, snapshot)


def _earliest_of_each_size(network: Network) -> list[int]:
    by_time = np.argsort(network.trains["available_h"], kind="stable")
    _, firsts = np.unique(network.trains["size_class"][by_time], return_index=True)
    return by_time[firsts[::-1]].tolist()


def _raised(values: np.ndarray, index: int, step: float) -> np.ndarray:
    raised = values.copy()
    raised[index] += step
    return raised
