"""Choosing among a simulator's candidates: dicts of numbers, as many as there are."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from torch import nn

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.policies.normaliser import CLIP, Normaliser
from rl_platform.policies.skip_scorer import SkipScorer

Numbers = Mapping[str, Any]

POSITION = "position in the list"  # the last feature of every row, since rules break ties by it
CONTEXT = "context."  # marks a key of the context that candidates have too
LARGEST = float(np.finfo(np.float32).max)


def candidate_spaces(features: Sequence[str], rows: int) -> Spaces:
    return Spaces((Box(-np.inf, np.inf, (rows, len(features) + 1)),), (Discrete(rows),), True)


def features_of(candidates: Sequence[Numbers], context: Numbers | None) -> list[str]:
    _require_dicts(candidates, context)
    own = sorted(candidates[0], key=str)
    if not (keys := [*own, *(context or ())]) or not all(isinstance(key, str) for key in keys):
        raise UserError(f"candidates: give each a dict of numbers by name, not keys {keys!r:.60}.")
    return own + [CONTEXT * (key in own) + key for key in sorted(context or ())]


def candidate_rows(
    features: Sequence[str], candidates: Sequence[Numbers], context: Numbers | None
) -> np.ndarray:
    """`[candidate, feature]`, with the context in every row. Other keys are ignored."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        read, shared = itemgetter(*features, POSITION), _renamed(features, context)
        rows = np.array([read({**shared, **c, POSITION: i}) for i, c in enumerate(candidates)])
        if rows.ndim == 2 and rows.dtype.kind in "biuf" and np.abs(rows).max() <= LARGEST:
            return rows.astype(np.float32)
    raise UserError(_fault(features, candidates, context))


def _renamed(features: Sequence[str], context: Numbers | None) -> dict[str, Any]:
    pairs = () if context is None else context.items()
    return {CONTEXT + key if CONTEXT + key in features else key: value for key, value in pairs}


def _require_dicts(candidates: Any, context: Any) -> None:
    is_list = isinstance(candidates, Sequence) and len(candidates) > 0
    if not (is_list and all(isinstance(each, Mapping) for each in candidates)):
        raise UserError(f"candidates: give a list of one or more dicts, not {candidates!r:.60}.")
    if not (context is None or isinstance(context, Mapping)):
        raise UserError(f"context: give a dict of numbers, not {context!r:.60}.")


def _fault(features: Sequence[str], candidates: Sequence[Numbers], context: Numbers | None) -> str:
    _require_dicts(candidates, context)
    for index, candidate in enumerate(candidates):
        values = {**_renamed(features, context), **candidate}
        for name in features:
            if name not in values:
                return f"candidates[{index}]: '{name}' is missing, and is not in the context."
            value: Any
            value, place = values[name], f"candidates[{index}]" if name in candidate else "context"
            if not (
                isinstance(value, int | float | np.number | np.bool_) and np.abs(value) <= LARGEST
            ):
                return f"{place}: '{name}' is {value!r:.40}. Give a finite number."
    return "candidates: a whole number is too large. Give it as a float."


class Chooser:
    """A rowwise scorer in NumPy, which takes a fifth of torch's time for one decision."""

    def __init__(self, network: SkipScorer, normaliser: Normaliser | None, activation: str) -> None:
        *self.hidden, self.linear, self.output = (
            (layer.weight.detach().cpu().numpy().T, layer.bias.detach().cpu().numpy())
            for layer in (*network.hidden, network.linear, network.output)
            if isinstance(layer, nn.Linear)
        )
        self.scaling = normaliser and (
            normaliser.mean.cpu().numpy(),
            normaliser.scale.cpu().numpy(),
        )
        self.is_relu = activation == "relu"

    def __call__(self, rows: np.ndarray) -> int:
        if self.scaling:
            rows = np.minimum(np.maximum((rows - self.scaling[0]) / self.scaling[1], -CLIP), CLIP)
        units = rows
        for weight, bias in self.hidden:
            units = units @ weight + bias
            units = np.maximum(units, 0) if self.is_relu else np.tanh(units)
        return int((rows @ self.linear[0] + units @ self.output[0]).argmax())
