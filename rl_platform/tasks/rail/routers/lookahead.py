"""The `lookahead` router: Monte Carlo rollouts of each allowed flow, under a base router.

One decision's effect is smaller than a month's noise. So all flows share the same sampled futures,
the weakest are dropped after each round, and the base's choice stands unless another is
significantly better. Rollouts run to the horizon, since truncated ones favour short-term gains.
"""

import copy
import math

import numpy as np

from rail_env import Railways
from rl_platform.core.errors import UserError
from rl_platform.tasks.rail.routers.base import Learned, Router, Scoring, ranked_flows

FIRST_SEED = 2**34  # beyond the seeds of evaluation, training and `tuned`

# The budget for one decision, in simulated decisions × (trains + flows). It is not a time, so that
# results are the same on any machine.
_WORK = 1_800_000
_CHALLENGERS_KEPT = 3, 1, 1  # after each round
_FEWEST_FUTURES, _MOST_FUTURES = 4, 200  # for a flow in one round, the most at an effort of 1
_SIGNIFICANCE = 1.5  # standard errors
_BATCH = 2048


class Lookahead(Router):
    usual_months = 12

    def __init__(self, base: Router, effort: float = 1.0, next_orders_only: bool = False) -> None:
        """With `next_orders_only`, a month's effort goes to each train's first decision."""
        self.base, self.effort, self.next_orders_only = base, effort, next_orders_only
        self.parking, self.feature_set = base.parking, base.feature_set

    def begin(self, seeds: np.ndarray) -> None:
        self._round = 0
        self.base.begin(seeds)

    def choose(self, railways: Railways) -> np.ndarray:
        self._round += 1
        choices = self.base.choose(railways).copy()
        open_choice = railways.mask.sum(axis=1) > 1
        if self.next_orders_only:
            open_choice &= railways.is_next_order
        for index in np.flatnonzero(open_choice):
            choices[index] = self._best_flow(railways, int(index), choices[index])
        return choices

    def _best_flow(self, railways: Railways, index: int, incumbent: int) -> int:
        trials = self._trials_a_round(railways, index)
        allowed = np.flatnonzero(railways.mask[index])
        if len(allowed) > (most := trials // _FEWEST_FUTURES):
            allowed = self._shortlist(railways, index, incumbent, most)
        challengers = allowed[allowed != incumbent]
        # The rollouts' seeds depend only on the decision count, not on the month's seed.
        generator = np.random.default_rng(self._round)
        gains_t = np.empty((len(challengers), 0))  # over the incumbent, by future
        for kept in _CHALLENGERS_KEPT:
            flows = np.append(incumbent, challengers)
            futures = min(trials // len(flows), round(_MOST_FUTURES * max(self.effort, 1)))
            seeds = generator.integers(FIRST_SEED, 2 * FIRST_SEED, futures)
            values_t = self.try_flows(railways, index, flows, seeds)
            gains_t = np.hstack([gains_t, values_t[1:] - values_t[0]])

            mean_t = gains_t.mean(axis=1)
            margin_t = _SIGNIFICANCE * gains_t.std(axis=1, ddof=1) / np.sqrt(gains_t.shape[1])
            ranked = np.argsort(-mean_t, kind="stable")
            promising = ranked[(mean_t + margin_t)[ranked] > 0][:kept]
            if not promising.size:
                return incumbent
            challengers, gains_t = challengers[promising], gains_t[promising]
        return challengers[0] if (mean_t - margin_t)[promising[0]] > 0 else incumbent

    def try_flows(
        self, railways: Railways, index: int, flows: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        """[flow, future]: the month's value if the free train takes each flow."""
        base = copy.copy(self.base)  # it may remember the real episodes
        values_t = []
        for batch in np.array_split(seeds, 1 + len(seeds) * len(flows) // _BATCH):
            every_seed = np.tile(batch, len(flows))
            trial = self.railways(railways.scenario, len(every_seed), shaping=False)
            trial.branch(railways, index, every_seed)
            trial.step(flows.repeat(len(batch)))
            base.begin(every_seed)
            while not trial.done.all():
                trial.step(base.choose(trial))
            values_t.append(trial.results()["value_t"].reshape(len(flows), len(batch)))
        return np.hstack(values_t)

    def _shortlist(self, railways: Railways, index: int, incumbent: int, count: int) -> np.ndarray:
        """The `count` flows to try: the base router's favourites, or else the least idle."""
        if isinstance(self.base, Scoring | Learned):
            return np.array(ranked_flows(self.base, railways, index, count))
        idle_h = np.where(railways.mask[index], railways.feature("idle")[index], np.inf)
        idle_h[incumbent] = -np.inf
        return np.argsort(idle_h, kind="stable")[:count]

    def _trials_a_round(self, railways: Railways, index: int) -> int:
        """How many rollouts fit in a round's budget. Late in the month they are shorter."""
        scenario = railways.scenario
        trains, left_h = len(scenario.trains), 24 * scenario.horizon_days - railways.now_h[index]
        trip_h = np.median(railways.feature("trip")[index, railways.mask[index]])
        decisions = 1 + trains * left_h / trip_h
        if self.next_orders_only:
            decisions = min(decisions, trains)
        trials = _WORK / (decisions * (trains + len(scenario.flows)) * len(_CHALLENGERS_KEPT))
        fewest = 2 * _FEWEST_FUTURES
        if max(self.effort, 1) * trials < fewest / 2:
            raise UserError(
                f"'{scenario.name}' is too large for 'lookahead' at this effort. Choose another "
                f"router, or give --effort {math.ceil(fewest / trials)} and much more time."
            )
        return max(int(self.effort * trials), fewest)
