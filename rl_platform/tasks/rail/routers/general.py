"""The `general` router: one small scorer, trained across generated railways and fitted to none.

`experiments/general_router.py` remakes its weights.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rail_env import Railways
from rl_platform.tasks.rail.routers.base import Router, Scoring

WEIGHTS_FILE = Path(__file__).with_name("general.json")
FEATURE_SET = 2


class ScorerWeights(NamedTuple):
    """A skip scorer as plain arrays, so that using one needs no torch."""

    mean: np.ndarray  # [feature], like the next two
    deviation: np.ndarray
    linear: np.ndarray
    hidden: np.ndarray  # [unit, feature]
    bias: np.ndarray  # [unit], like the next
    output: np.ndarray
    clip: np.ndarray  # of a standardised feature

    def scores(self, railways: Railways) -> np.ndarray:
        x = np.clip((railways.observation - self.mean) / self.deviation, -self.clip, self.clip)
        return x @ self.linear + np.maximum(x @ self.hidden.T + self.bias, 0) @ self.output


def general_weights(path: Path = WEIGHTS_FILE) -> ScorerWeights:
    saved = json.loads(path.read_bytes())
    return ScorerWeights(*(np.array(saved[name], np.float32) for name in ScorerWeights._fields))


def general_router() -> Router:
    return Scoring(general_weights().scores, FEATURE_SET)
