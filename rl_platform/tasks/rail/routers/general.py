"""The `general` router: one small scorer, trained across generated railways and fitted to none.

`experiments/general_router.py` remakes its weights.
"""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rail_env import Railways
from rl_platform.tasks.rail.routers.base import Router, Scoring
from rlp_common.jit import compiled

WEIGHTS_FILE = Path(__file__).with_name("general.json")
FEATURE_SET = 2


class ScorerWeights(NamedTuple):
    """A skip scorer as plain arrays, so that using one needs no torch."""

    mean: np.ndarray  # [feature], as are `deviation` and `linear`
    deviation: np.ndarray
    linear: np.ndarray
    hidden: np.ndarray  # [unit, feature]
    bias: np.ndarray  # [unit], as is `output`
    output: np.ndarray
    clip: np.ndarray  # the limit on a standardised feature

    def scores(self, railways: Railways) -> np.ndarray:
        return _scores(railways.observation, railways.mask, *self[:-1], self.clip[()])


@partial(compiled, fastmath={"reassoc", "contract"})
def _scores(
    observation: np.ndarray,
    mask: np.ndarray,
    mean: np.ndarray,
    deviation: np.ndarray,
    linear: np.ndarray,
    hidden: np.ndarray,
    bias: np.ndarray,
    output: np.ndarray,
    clip: float,
) -> np.ndarray:
    """[railway, flow], and 0 for a flow that is not allowed."""
    scores, x = np.zeros(mask.shape, np.float32), np.empty_like(mean)
    for railway, flow in np.argwhere(mask):
        seen, score = observation[railway, flow], np.float32(0)
        for i in range(len(x)):
            x[i] = min(max((seen[i] - mean[i]) / deviation[i], -clip), clip)
            score += x[i] * linear[i]
        for unit in range(len(bias)):
            total = bias[unit]
            for i in range(len(x)):
                total += x[i] * hidden[unit, i]
            score += max(total, np.float32(0)) * output[unit]
        scores[railway, flow] = score
    return scores


def general_weights() -> ScorerWeights:
    saved = json.loads(WEIGHTS_FILE.read_bytes())
    return ScorerWeights(*(np.array(saved[name], np.float32) for name in ScorerWeights._fields))


def general_router() -> Router:
    return Scoring(general_weights().scores, FEATURE_SET)
