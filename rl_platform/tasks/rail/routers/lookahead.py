"""The `lookahead` router: try each allowed flow in sampled futures, and let a base router go on.

One decision moves a month by less than its luck does, so the design is about noise. All flows meet
the same futures, the weakest are dropped as evidence comes in, and the base's own choice stands
unless another is clearly better. Futures run to the horizon: cut short and valued by the shaping
potential, they favour flows that pay now and cost later.
"""

import copy

import numpy as np

from rail_env import Railways
from rl_platform.tasks.rail.routers.base import Router

FIRST_SEED = 2**34  # beyond the seeds of evaluation, training and `tuned`

# Simulated decisions × (trains + flows), for each real one. Counted, so any machine gives the same.
_WORK = 1_800_000
_CHALLENGERS_KEPT = 3, 1, 1  # after each round
_FEWEST_FUTURES, _MOST_FUTURES = 4, 200  # for a flow in one round, the most at an effort of 1
_CLEARLY = 1.5  # standard errors
_BATCH = 2048


class Lookahead(Router):
    usual_months = 12

    def __init__(self, base: Router, effort: float = 1.0) -> None:
        self.base, self.effort = base, effort
        self.parking, self.feature_set = base.parking, base.feature_set

    def begin(self, seeds: np.ndarray) -> None:
        self._round = 0
        self.base.begin(seeds)

    def choose(self, railways: Railways) -> np.ndarray:
        self._round += 1
        choices = self.base.choose(railways).copy()
        for index in np.flatnonzero(railways.mask.sum(axis=1) > 1):
            choices[index] = self._best_flow(railways, int(index), choices[index])
        return choices

    def _best_flow(self, railways: Railways, index: int, incumbent: int) -> int:
        allowed = np.flatnonzero(railways.mask[index])
        challengers = allowed[allowed != incumbent]
        trials = self._affordable_trials(railways, index) // len(_CHALLENGERS_KEPT)
        if trials < _FEWEST_FUTURES * len(allowed):
            return incumbent  # too little evidence could be had to overrule it
        # The futures depend on the count of decisions alone, not on the month's seed.
        generator = np.random.default_rng(self._round)
        gains_t = np.empty((len(challengers), 0))  # over the incumbent, by future
        for kept in _CHALLENGERS_KEPT:
            flows = np.append(incumbent, challengers)
            futures = min(trials // len(flows), round(_MOST_FUTURES * max(self.effort, 1)))
            seeds = generator.integers(FIRST_SEED, 2 * FIRST_SEED, futures)
            values_t = self.try_flows(railways, index, flows, seeds)
            gains_t = np.hstack([gains_t, values_t[1:] - values_t[0]])

            mean_t = gains_t.mean(axis=1)
            doubt_t = _CLEARLY * gains_t.std(axis=1, ddof=1) / np.sqrt(gains_t.shape[1])
            ranked = np.argsort(-mean_t, kind="stable")
            hopeful = ranked[(mean_t + doubt_t)[ranked] > 0][:kept]
            if not hopeful.size:
                return incumbent
            challengers, gains_t = challengers[hopeful], gains_t[hopeful]
        return challengers[0] if (mean_t - doubt_t)[hopeful[0]] > 0 else incumbent

    def try_flows(
        self, railways: Railways, index: int, flows: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        """[flow, future]: the month's value, were the free train to take each flow."""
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

    def _affordable_trials(self, railways: Railways, index: int) -> int:
        """Trials grow shorter and so more numerous as the month goes by."""
        scenario = railways.scenario
        trains, left_h = len(scenario.trains), 24 * scenario.horizon_days - railways.now_h[index]
        trip_h = np.median(railways.feature("trip")[index, railways.mask[index]])
        decisions = 1 + trains * left_h / trip_h
        return int(self.effort * _WORK / (decisions * (trains + len(scenario.flows))))
