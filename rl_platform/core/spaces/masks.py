"""Reads action masks in the forms that Gymnasium, PettingZoo and sb3-contrib define."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from rl_platform.core.errors import UserError
from rl_platform.core.spaces.action_layout import ActionLayout


def find_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    """The action mask in an observation or an info, or None."""
    if isinstance(observation, dict) and "action_mask" in observation:
        return observation["action_mask"]
    return info.get("action_mask")


class MaskReader:
    """Turns a mask for one action space into a flag for each option, in the space's order.

    A mask is either those flags already (sb3-contrib's form), or what `space.sample(mask=...)`
    takes: a dict or tuple with a mask or None for each part, and 0, 1 or 2 for each bit of a
    MultiBinary.
    """

    def __init__(self, space: Space) -> None:
        counts, self._is_binary = ActionLayout(space).counts, isinstance(space, MultiBinary)
        self.size, self._first_options = int(counts.sum()), np.cumsum(counts) - counts
        self._parts = {str(key): MaskReader(part) for key, part in masked_parts(space).items()}

    def read(self, mask: Any, field: str = "action_mask", strict: bool = False) -> np.ndarray:
        """Any positive number allows an option, unless `strict` asks for 0 and 1 only."""
        if mask is not None and not self._parts:  # the usual case, in every step
            return self._from_numbers(_numbers(mask, field), field, strict)
        flags = self._flags(mask, field, strict)
        if self._is_by_part(mask) and flags.any():
            # Gymnasium takes the first option of a part whose mask allows none.
            has_option = np.logical_or.reduceat(flags, self._first_options)
            flags[self._first_options[~has_option]] = True
        return flags

    def _flags(self, mask: Any, field: str, strict: bool) -> np.ndarray:
        if mask is None:
            return np.ones(self.size, bool)
        if not self._is_by_part(mask):
            return self._from_numbers(_numbers(mask, field), field, strict)
        if isinstance(mask, Mapping):
            given = {str(key): part for key, part in mask.items()}
            if not given.keys() <= self._parts.keys():
                raise UserError(
                    f"{field}: should have the action's keys {list(self._parts)}, "
                    f"not {list(given)!s:.80}."
                )
            mask = [given.get(key) for key in self._parts]
        if len(mask) != len(self._parts):  # the flags in pieces, such as with no None for a Box
            joined = np.hstack([_numbers(piece, field) for piece in mask])
            return self._from_numbers(joined, field, strict)
        parts = zip(self._parts.items(), mask, strict=True)
        return np.concatenate(
            [reader._flags(part, f"{field}[{key}]", strict) for (key, reader), part in parts]
        )

    def _is_by_part(self, mask: Any) -> bool:
        if not self._parts:
            return False
        if isinstance(mask, list | tuple):
            return not all(map(np.isscalar, mask))
        return isinstance(mask, Mapping)

    def _from_numbers(self, values: np.ndarray, field: str, strict: bool) -> np.ndarray:
        if self._is_binary and 2 * values.size == self.size:
            if values.dtype == bool or not ((values == 0) | (values == 1) | (values == 2)).all():
                raise UserError(
                    f"{field}: should hold a number for each bit: 0 if it must be 0, "
                    "1 if it must be 1, and 2 if it is free."
                )
            return np.stack([values != 1, values != 0], axis=1).ravel()
        if values.size != self.size:
            raise UserError(
                f"{field}: should have shape [{self.size}], an entry for each option, "
                f"not [{values.size}]."
            )
        # A mask of 0 and -inf, to add to logits, would be read as its opposite.
        is_negative = values.dtype.kind == "f" and not (values >= 0).all()
        if is_negative or (strict and ((values != 0) & (values != 1)).any()):
            raise UserError(f"{field}: should hold 1 or true where allowed, and else 0 or false.")
        return values.astype(bool)


def masked_parts(space: Space) -> dict[Any, Space]:
    """The parts of an action space that each have their own mask, by key or index."""
    if isinstance(space, Dict):
        return dict(space.spaces)
    if isinstance(space, Tuple):
        return dict(enumerate(space.spaces))
    if isinstance(space, MultiDiscrete) and space.nvec.ndim:
        return {i: MultiDiscrete(n) if n.ndim else Discrete(n) for i, n in enumerate(space.nvec)}
    return {}


def _numbers(mask: Any, field: str) -> np.ndarray:
    try:
        values = np.asarray(mask)
    except ValueError:  # rows of unequal length
        values = np.empty(0, object)
    if values.dtype.kind not in "biuf":
        raise UserError(f"{field}: should be an array of 0 and 1, not {mask!r:.40}.")
    return values.ravel()
