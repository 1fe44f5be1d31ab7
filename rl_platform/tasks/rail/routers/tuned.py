"""The `tuned` router: a linear score over the features, fitted by cross-entropy search."""

import contextlib
import functools
import itertools

import numpy as np

from rail_env import FEATURES, Railways, Scenario, ScenarioError
from rail_env.fluid.model import mean_round_trip_h
from rail_env.network import build_network
from rail_env.resizing import with_shorter_horizon
from rl_platform.core.errors import UserError
from rl_platform.tasks.rail.cache import cached
from rl_platform.tasks.rail.episodes import decisions, play_out
from rl_platform.tasks.rail.routers.base import Router, Scoring

# The weighted features, and the search's starting point: `lp-guided` with more weight on value.
_FIRST_GUESS = {
    "empty_run": -1.0,
    "mine_wait": -1.0,
    "port_wait": -1.0,
    "delay_caused": -1.0,
    "trip": 0.0,
    "slack": -0.5,
    "uncommitted": 1.0,
    "planned": 0.5,
    "lag": 0.5,
    "priority": 0.0,
    "gain": 1.0,
}
_COLUMNS = [FEATURES.index(name) for name in _FIRST_GUESS]

_FIRST_SEED = 2**33  # beyond the seeds of evaluation and validation
_GENERATIONS = 40
_FEWEST_USEFUL_GENERATIONS = 5
_POPULATION = 40
_ELITE = 8
_FIRST_SPREAD = 0.7
_LEAST_SPREAD = 0.1  # a noise floor, against premature convergence
_MOST_MONTHS = 24
_SHORTER_DAYS = 30, 20, 15, 10, 7, 5, 3, 2, 1  # horizons to try where the whole costs too much
_FEWEST_ROUND_TRIPS = 3  # in a shortened horizon
# Decisions × (trains + flows). Work is counted and not timed, so a fit is the same on any machine.
_WORK_BUDGET = 90_000_000


def tuned_router(scenario: Scenario) -> Router:
    return _linear_router(_cached_weights(scenario))


def tuned_weights(scenario: Scenario) -> np.ndarray:
    """The fitted weight of each of `FEATURES`."""
    return _by_feature(_cached_weights(scenario))[:, 0]


def can_be_tuned(scenario: Scenario) -> bool:
    return _scenario_to_fit(scenario.without_state()) is not None


def _cached_weights(scenario: Scenario) -> np.ndarray:
    """The weights from the cache, or else from a fit, which takes some seconds."""
    fitted_on = _scenario_to_fit(scenario.without_state())  # one fit serves every day
    if fitted_on is None:
        raise UserError(f"'{scenario.name}' is too large to fit 'tuned' on. Use 'general'.")
    content = fitted_on.content()
    return cached(lambda: {"weights": fit_weights(fitted_on)}, "weights", content)["weights"]


@functools.lru_cache(maxsize=8)
def _scenario_to_fit(scenario: Scenario) -> Scenario | None:
    """The scenario, shortened as far as the fitting budget requires. None if that fails."""
    if _affordable_decisions(scenario) < _FEWEST_USEFUL_GENERATIONS * len(scenario.trains):
        return None  # not even for one decision by each train
    round_trip_days = mean_round_trip_h(build_network(scenario)) / 24
    shortest = _FEWEST_ROUND_TRIPS * round_trip_days
    horizons = sorted({max(days, shortest) for days in _SHORTER_DAYS}, reverse=True)
    shorter = (with_shorter_horizon(scenario, d) for d in horizons if d < scenario.horizon_days)
    with contextlib.suppress(ScenarioError):  # the first days hold no demand, or no train
        for each in itertools.chain([scenario], shorter):
            if _affordable_search(each)[0] >= _FEWEST_USEFUL_GENERATIONS:
                return each
    return None


def fit_weights(scenario: Scenario) -> np.ndarray:
    generations, months = _affordable_search(scenario)
    railways = Railways(scenario, _POPULATION * months, shaping=False)
    generator = np.random.default_rng(0)
    mean, spread = np.array([*_FIRST_GUESS.values()]), np.array(_FIRST_SPREAD)
    for generation in range(generations):
        candidates = generator.normal(mean, spread, (_POPULATION, len(mean)))
        seeds = _FIRST_SEED + generation * months + np.arange(months)  # the same for all candidates
        router = _linear_router(candidates.repeat(months, axis=0))
        play_out(railways, router, np.tile(seeds, _POPULATION))
        values_t = railways.results()["value_t"].reshape(_POPULATION, months).mean(axis=1)
        elite = candidates[np.argsort(-values_t, kind="stable")[:_ELITE]]
        mean, spread = elite.mean(axis=0), elite.std(axis=0) + _LEAST_SPREAD
    return mean


@functools.lru_cache(maxsize=8)
def _affordable_search(scenario: Scenario) -> tuple[int, int]:
    """How many generations, and months for each candidate, fit in the budget."""
    router = _linear_router(np.array([*_FIRST_GUESS.values()]))
    affordable_decisions = _affordable_decisions(scenario)
    episode = decisions(Railways(scenario, 1), router, np.array([_FIRST_SEED]))
    too_many = affordable_decisions // _FEWEST_USEFUL_GENERATIONS + 1
    months_in_all = affordable_decisions // max(len([*itertools.islice(episode, too_many)]), 1)
    months = min(max(months_in_all // _GENERATIONS, 1), _MOST_MONTHS)
    return min(months_in_all, _GENERATIONS), months


def _affordable_decisions(scenario: Scenario) -> int:
    """The decisions that the budget allows each candidate, over all generations."""
    return _WORK_BUDGET // (_POPULATION * (len(scenario.trains) + len(scenario.flows)))


def _linear_router(weights: np.ndarray) -> Router:
    """`weights` is one row for all railways, or a row for each."""
    by_feature = _by_feature(weights)
    return Scoring(
        lambda railways: (railways.observation[..., : len(FEATURES)] @ by_feature)[..., 0]
    )


def _by_feature(weights: np.ndarray) -> np.ndarray:
    by_feature = np.zeros((*weights.shape[:-1], len(FEATURES), 1), np.float32)
    by_feature[..., _COLUMNS, 0] = weights
    return by_feature
