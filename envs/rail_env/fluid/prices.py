"""Lagrange multipliers (prices) for the capacities of sites, stocks and demand.

They minimise the model's dual, whose gradient is each limit less its use. Softmax smoothing suits
it to L-BFGS, and spreads the plan over similar trips, as disturbances do in a real month.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from rail_env.fluid.model import Model
from rail_env.fluid.sweeps import sweep_back, sweep_forward

TEMPERATURES = 0.2, 0.07, 0.03  # in loads; each solution warm-starts the next
ITERATIONS = 50
SPILL_SHARPNESS = 3  # of the smoothing of unused supply, relative to that of choices
WORTHLESS = -1e3  # a trip that can fill no demand


class Solution(NamedTuple):
    site_price: np.ndarray  # [site, step]
    worth: np.ndarray  # [size, flow, step]: what the load earns, less the price of its demand
    free: np.ndarray  # see `sweeps` for this, `loading` and `sent`
    loading: np.ndarray
    sent: np.ndarray


class Dual:
    """The dual function, with its variables scaled to have about the same curvature.

    A stock's price is parametrised by its later changes, `falls` and `rises`. These are the
    multipliers of the constraints that the stock is not below empty and not above full.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        stock_scale = 0.3 / np.sqrt(np.maximum(model.stock_supply.cumsum(axis=1), 1)).ravel()
        demand_scale = 1 / np.sqrt(np.maximum(model.demand, 1))
        parts = np.ones(model.site_capacity.size), stock_scale, stock_scale, demand_scale
        self.scale = np.concatenate(parts)
        self._edges = np.cumsum([len(part) for part in parts[:-1]])
        self._shape = (*model.rest.shape, model.starters.shape[-1])
        self._site_costs, self._stock_costs = model.site_use.T, model.stock_use.T
        self._filling, self._first_fills = np.unique(model.fills.trip, return_index=True)

    def evaluate(self, x: np.ndarray, temperature: float) -> tuple[float, np.ndarray, Solution]:
        """The dual's value and gradient, and the plan at these prices."""
        model, fills, steps = self.model, self.model.fills, self._shape[-1]
        site_price, falls, rises, demand_price = np.split(x * self.scale, self._edges)
        stock_price = (falls - rises).reshape(-1, steps)[:, ::-1].cumsum(axis=1)[:, ::-1].ravel()
        worth, shares = self._best_rows(demand_price, temperature)
        reward = worth - self._site_costs @ site_price - self._stock_costs @ stock_price

        moves = model.empty, model.rest, model.origin_after, temperature
        free, loading = sweep_back(reward.reshape(self._shape), *moves)
        sent, started = sweep_forward(free, loading, model.starters, *moves)
        started = started.ravel()

        # Supply is discarded where its price is negative.
        supply, sharpness = model.stock_supply.ravel(), SPILL_SHARPNESS / temperature
        kept = supply * expit(sharpness * stock_price) - model.stock_use @ started
        level, room = (
            kept.reshape(-1, steps).cumsum(axis=1).ravel(),
            model.stock_capacity.repeat(steps),
        )
        filled = np.bincount(
            fills.row, started[fills.trip] * shares * fills.amount, len(model.demand)
        )
        capacity = model.site_capacity.ravel()
        gradients = capacity - model.site_use @ started, level, room - level, model.demand - filled
        value = (
            (free * model.starters).sum()
            + capacity @ site_price
            + supply @ np.logaddexp(0, sharpness * stock_price) / sharpness
            + room @ rises
            + model.demand @ demand_price
        )
        plan = Solution(
            site_price.reshape(-1, steps), worth.reshape(self._shape), free, loading, sent
        )
        return value, np.concatenate(gradients) * self.scale, plan

    def _best_rows(self, price: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        """What each trip earns from the rows that pay best, and each fill's share of its trip."""
        fills, worth = self.model.fills, np.full(np.prod(self._shape), WORTHLESS)
        logits = (fills.value - fills.amount * price[fills.row]) / temperature
        worth[self._filling] = temperature * np.logaddexp.reduceat(logits, self._first_fills)
        return worth, np.exp(logits - worth[fills.trip] / temperature)


def solve(model: Model) -> Solution:
    dual = Dual(model)
    x = np.zeros(len(dual.scale))
    for temperature in TEMPERATURES:
        x = minimize(
            lambda x, temperature: dual.evaluate(x, temperature)[:2],
            x,
            args=(temperature,),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(0, np.inf),
            options={"maxiter": ITERATIONS, "maxfun": 2 * ITERATIONS, "maxcor": 6},
        ).x
    return dual.evaluate(x, TEMPERATURES[-1])[2]
