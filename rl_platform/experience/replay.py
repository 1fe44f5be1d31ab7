"""Prioritized experience replay (Schaul et al., 2016), which stores each observation once."""

from typing import Any, NamedTuple

import numpy as np

from rl_platform.config.learning import ReplaySettings
from rl_platform.core.jit import compiled
from rl_platform.experience.fragment import Fragment
from rl_platform.experience.sum_tree import SumTree

LEAST_ERROR = 1e-4  # so that every step can be drawn again


class Draw(NamedTuple):
    rows: np.ndarray
    written_at: np.ndarray  # tells whether a row has been replaced since
    arrays: dict[str, np.ndarray]


class Replay:
    """A ring of slots for each environment. Row `slot * envs + env` points to its n-step outcome.

    A row can be drawn only once its return has come, n slots after it. Rows point forwards and the
    oldest is replaced first, so an outcome outlives every row that points to it.
    """

    def __init__(self, settings: ReplaySettings, envs: range, n_step: int, fragment: int) -> None:
        self.settings, self.envs, self.n_step = settings, envs, n_step
        kept = 0 if settings.kind == "none" else settings.capacity // len(envs)
        self.slots = max(kept, fragment) + n_step
        self.capacity = self.slots * len(envs)
        self.exponent = settings.priority_exponent if settings.kind == "prioritized" else 0.0
        self.tree = SumTree(self.capacity)
        self.columns: dict[str, np.ndarray] = {}
        self.written = np.zeros(len(envs), np.int64)  # slots, by environment
        self.largest_error = 1.0
        self.size = 0  # rows that can be drawn

    def add(self, fragment: Fragment) -> None:
        returns = fragment.returns
        assert returns is not None
        env = np.arange(fragment.envs.start, fragment.envs.stop) - self.envs.start
        slot = self.written[env] + np.arange(len(fragment.valid))[:, None]
        self.written[env] += len(slot)

        rows = self._rows(slot, env)
        self.size -= int(np.count_nonzero(self.tree.weights[rows]))
        self.tree.set(rows, np.zeros(len(rows)))
        self._write(rows, observation=fragment.observation, mask=fragment.mask, written_at=slot)
        self._write(rows, action=fragment.action, valid=fragment.valid)

        slot = slot - self.n_step
        rows, is_step = self._rows(slot, env), returns.span.ravel() > 0
        outcome = self._rows(slot + returns.span, env).reshape(slot.shape)
        self._write(rows, reward=returns.reward, discount=returns.discount, outcome=outcome)
        errors = np.full(slot.shape, self.largest_error) if returns.error is None else returns.error
        self._prioritise(rows[is_step], errors.ravel()[is_step])
        self.size += int(np.count_nonzero(is_step))

    def draw(self, count: int, rng: np.random.Generator) -> Draw:
        """One row from each of `count` equal bands of priority; without replay, each new row."""
        if self.settings.kind == "none":
            rows = np.flatnonzero(self.tree.weights)
        else:
            rows = self.tree.spread(rng.random(count))
        arrays = {name: column.take(rows, 0) for name, column in self.columns.items()}
        outcome, written_at = arrays.pop("outcome"), arrays.pop("written_at")
        arrays["next_observation"] = self.columns["observation"].take(outcome, 0)
        if "mask" in arrays:
            arrays["next_mask"] = self.columns["mask"].take(outcome, 0)
        arrays["weight"] = _importance(self.tree.weights, rows, self.settings.importance_exponent)
        return Draw(rows, written_at, arrays)

    def update(self, draw: Draw, errors: np.ndarray) -> None:
        if self.exponent:
            unchanged = self.columns["written_at"][draw.rows] == draw.written_at
            self._prioritise(draw.rows[unchanged], errors[unchanged])
            self.largest_error = max(self.largest_error, float(errors.max()))

    def state_dict(self) -> dict[str, Any]:
        used = min(int(self.written.max()), self.slots) * len(self.envs)
        return {
            "columns": {name: column[:used] for name, column in self.columns.items()},
            "priorities": self.tree.weights[:used],
            "written": self.written,
            "largest_error": self.largest_error,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        rows = np.arange(len(state["priorities"]))
        self._write(rows, **{name: column[None] for name, column in state["columns"].items()})
        self.tree.set(rows, state["priorities"])
        self.written[:] = state["written"]
        self.largest_error = state["largest_error"]
        self.size = int(np.count_nonzero(state["priorities"]))

    def _rows(self, slot: np.ndarray, env: np.ndarray) -> np.ndarray:
        return (slot % self.slots * len(self.envs) + env).ravel()

    def _write(self, rows: np.ndarray, **arrays: np.ndarray | None) -> None:
        for name, array in arrays.items():
            if array is not None:
                if name not in self.columns:
                    self.columns[name] = np.zeros((self.capacity, *array.shape[2:]), array.dtype)
                self.columns[name][rows] = array.reshape(len(rows), *array.shape[2:])

    def _prioritise(self, rows: np.ndarray, errors: np.ndarray) -> None:
        self.tree.set(rows, (errors + LEAST_ERROR) ** self.exponent)


@compiled
def _importance(priorities: np.ndarray, rows: np.ndarray, exponent: float) -> np.ndarray:
    """Weights that undo the drawing's bias, scaled so that the largest is 1."""
    drawn = priorities[rows]
    least, weights = drawn.min(), np.ones(len(rows), np.float32)
    for i, priority in enumerate(drawn):
        if priority > least:
            weights[i] = np.float32(least / priority) ** np.float32(exponent)
    return weights
