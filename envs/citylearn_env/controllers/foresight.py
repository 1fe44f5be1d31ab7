"""The cheapest use of each battery by a controller that knows the future, as a linear program.

The program gives a battery its best efficiency and its full power at every charge, and no wear. So
its bill is a bound that no controller of the batteries can beat, and replaying its plan costs more.
"""

import hashlib
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from citylearn_env.controllers.rules import action_per_kwh, battery_actions
from citylearn_env.data.download import cache_folder
from citylearn_env.errors import DatasetError
from citylearn_env.simulation.districts import Districts
from citylearn_env.simulation.metrics import relative_cost
from citylearn_env.simulation.rollout import Act, Rollout
from citylearn_env.tariffs.rates import Rates


@dataclass(frozen=True, eq=False)
class Plan:
    energy: np.ndarray  # [the dataset's rows, buildings], in kWh into the battery
    total_cost: float
    cost_total: float | None  # relative to no battery, like the KPI

    def replay(self, districts: Districts) -> Act:
        if districts.settings.follows_grid:
            load, solar = districts.metered()
            actions = (load - solar + self.energy) / districts.dataset.step_hours
        else:
            actions = self.energy * action_per_kwh(districts)
        return lambda observation: battery_actions(districts, actions[districts.rows])


class Problem(NamedTuple):
    """One building over one or more periods. Energy is in kWh a step."""

    net: np.ndarray  # with the battery at rest
    buy: np.ndarray
    sell: np.ndarray
    month: np.ndarray  # counted from 0
    is_first: np.ndarray  # whether a step begins a period, at the initial charge
    demand_charges: np.ndarray  # [steps, charges]; 0 where a step doesn't count
    most_moved: float
    one_way_efficiency: float
    kept: float  # share of the charge that survives a step
    usable: float  # above the lowest charge allowed
    initial: float


def plan_with_foresight(idle: Rollout, rates: Rates | None = None) -> Plan:
    """Plan the hours of a rollout with the batteries at rest, by default at its own rates."""
    buildings, rates = idle.flows.shape[1], rates or idle.districts.rates
    energy = np.zeros((idle.districts.dataset.steps + 1, buildings))
    bills = idle.districts.charges_from_other_split(idle.rows).sum(0)
    bills += rates.standing[idle.rows].sum()
    # Periods in the same month share its peak, so demand charges make them one problem.
    for steps in [np.arange(len(idle.rows))] if rates.demand.any() else idle.periods:
        for building in range(buildings):
            solution = _solve_cached(_problem(idle, rates, steps, building))
            bills[building] += solution[0]
            energy[idle.rows[steps], building] = solution[1:]
    return Plan(energy, float(bills.sum()), relative_cost(bills, idle.flows["idle_bill"].sum(0)))


def _problem(idle: Rollout, rates: Rates, steps: np.ndarray, building: int) -> Problem:
    districts, flows = idle.districts, idle.flows[steps, building]
    battery, rows = districts.batteries[building], idle.rows[steps]
    hours = districts.dataset.step_hours
    return Problem(
        net=flows["net"],
        buy=rates.buy[rows, building],
        sell=rates.sell[rows, building],
        month=rates.month[rows] - rates.month[rows[0]],
        is_first=np.diff(rows, prepend=-2) != 1,
        demand_charges=rates.peak_prices(rows),
        most_moved=districts.battery_limit[building] * battery["capacity"] * hours,
        one_way_efficiency=np.sqrt(battery["best_efficiency"]) or 1.0,
        kept=1 - battery["standby_loss"] * hours,
        usable=battery["capacity"] * (1 - battery["min_soc"]),
        initial=battery["capacity"] * (battery["initial_soc"] - battery["min_soc"]),
    )


def _solve_cached(problem: Problem) -> np.ndarray:
    """Cache solutions on disk: a year takes seconds, and every training run needs one."""
    numbers = np.hstack([np.ravel(each) for each in problem])
    key = hashlib.sha256(Path(__file__).read_bytes() + numbers.tobytes()).hexdigest()
    path = cache_folder() / "plans" / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    solution = _solve(problem)
    with suppress(OSError):  # a cache that can't be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.save(file, solution)
        Path(file.name).replace(path)
    return solution


def _solve(problem: Problem) -> np.ndarray:
    """Solve the program. Returns the lowest bill, then the kWh into the battery at each step."""
    steps, charges = problem.demand_charges.shape
    # Each month has a peak for each demand charge, which bounds the steps that count towards it.
    counted, charge = np.nonzero(problem.demand_charges)
    peak = problem.month[counted] * charges + charge
    peak_prices = np.zeros((problem.month[-1] + 1) * charges)
    peak_prices[peak] = problem.demand_charges[counted, charge]
    zero, one = np.zeros(steps), np.ones(steps)
    # Bounding both flows keeps the program finite when exports pay more than imports cost.
    variables = {  # each with its price and its upper bound
        "charge": (zero, one * problem.most_moved),
        "discharge": (zero, one * problem.most_moved),
        "stored": (zero, one * problem.usable),
        "bought": (problem.buy, (problem.net + problem.most_moved).clip(0)),
        "sold": (-problem.sell, (problem.most_moved - problem.net).clip(0)),
        "peak": (peak_prices, np.full(len(peak_prices), np.inf)),
    }
    prices, highest = map(np.concatenate, zip(*variables.values(), strict=True))

    now = sparse.eye_array(steps)
    before = sparse.diags_array(1.0 - problem.is_first[1:], offsets=-1, shape=(steps, steps))
    counts, its_peak = now.tocsr()[counted], sparse.eye_array(len(peak_prices)).tocsr()[peak]
    efficiency = problem.one_way_efficiency
    rows = sparse.block_array(
        [
            [-efficiency * now, now / efficiency, now - problem.kept * before, None, None, None],
            [-now, now, None, now, -now, None],  # the meter
            [None, None, None, counts, None, -its_peak],  # no import exceeds its month's peak
        ],
        format="csr",
    )
    result = linprog(
        prices,
        A_eq=rows[: 2 * steps],
        b_eq=np.concatenate([problem.initial * problem.is_first, problem.net]),
        A_ub=rows[2 * steps :],
        b_ub=np.zeros(len(counted)),
        bounds=np.column_stack([np.zeros_like(highest), highest]),
    )
    if not result.success:
        raise DatasetError(f"The linear program failed ({result.message}). Check the prices.")
    charged, discharged = result.x[: 2 * steps].reshape(2, steps)
    return np.concatenate([[result.fun], charged - discharged])
