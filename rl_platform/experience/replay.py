"""Prioritized experience replay (Schaul et al., 2016), which stores each observation once."""

from typing import Any, NamedTuple

import numpy as np

from rl_platform.config.learning import ReplaySettings
from rl_platform.core.spaces.images import FrameStack
from rl_platform.experience.fragment import Fragment
from rl_platform.experience.frames import restacked
from rl_platform.experience.sum_tree import SumTree

LEAST_ERROR = 1e-4  # so that every step can be drawn again
STEP_COLUMNS = ("action", "reward", "discount", "valid")


class Draw(NamedTuple):
    rows: Any
    written_at: Any  # tells whether a row has been replaced since
    arrays: dict[str, Any]
    least_priority: Any  # which the weights are scaled by


class Replay:
    """A ring of slots for each environment. Row `slot * envs + env` points to its n-step outcome.

    A row can be drawn only once its return has come, n slots after it. Rows point forwards and the
    oldest is replaced first, so an outcome outlives every row that points to it.
    """

    def __init__(
        self,
        settings: ReplaySettings,
        envs: range,
        n_step: int,
        fragment: int,
        stack: FrameStack | None = None,
    ) -> None:
        self.settings, self.envs, self.n_step, self.stack = settings, envs, n_step, stack
        self._lags = np.arange(stack.size if stack else 1)[::-1].copy()
        kept = 0 if settings.kind == "none" else settings.capacity // len(envs)
        self.slots = max(kept, fragment) + n_step + len(self._lags) - 1
        self.capacity = self.slots * len(envs)
        self.exponent = settings.priority_exponent if settings.kind == "prioritized" else 0.0
        self.tree: Any = SumTree(self.capacity)
        self.columns: dict[str, Any] = {}
        self.largest_error: Any = 1.0
        self.size = 0  # rows that can be drawn
        self._drawable = np.zeros(self.capacity, bool)
        # By environment: slots written, the position due next, and the first slot after a gap.
        self.written, self._due, self._joined_at = np.zeros((3, len(envs)), np.int64)

    def add(self, fragment: Fragment) -> None:
        returns = fragment.returns
        assert returns is not None
        env = (np.array(fragment.envs, int) - self.envs.start) // self.envs.step
        slot = self.written[env] + np.arange(len(fragment.valid))[:, None]
        self._note_gaps(fragment, env)
        self.written[env] += len(slot)

        # The rows just ahead lose the earlier frames of their stacks.
        self._clear(self._rows(np.vstack([slot, slot[-1] + self._lags[:-1, None]]), env))
        rows, state = self._rows(slot, env), fragment.extras.get("state")
        self._write(rows, observation=fragment.observation, mask=fragment.mask, written_at=slot)
        self._write(rows, action=fragment.action, valid=fragment.valid, state=state)
        self._write(rows, age=fragment.age)

        slot = slot - self.n_step
        rows = self._rows(slot, env)
        outcome = self._rows(slot + returns.span, env).reshape(slot.shape)
        self._write(rows, reward=returns.reward, discount=returns.discount, outcome=outcome)
        is_step = ((returns.span > 0) & (slot >= self._joined_at[env])).ravel()
        self._admit(
            rows[is_step], None if returns.error is None else returns.error.ravel()[is_step]
        )

    def draw(self, count: int, rng: np.random.Generator) -> Draw:
        rows = self._choose(count, rng)
        weight, least = self._importance(rows)
        arrays = self._steps(rows) | {"weight": weight}
        return Draw(rows, self._take("written_at", rows), arrays, least)

    def update(self, draw: Draw, errors: Any) -> None:
        if self.exponent:
            unchanged = self._take("written_at", draw.rows) == draw.written_at
            unchanged &= self._drawable[draw.rows]
            self.tree.set(draw.rows[unchanged], self._priority(errors[unchanged]))
            self.largest_error = max(self.largest_error, float(errors.max()))

    def state_dict(self) -> dict[str, Any]:
        used = min(int(self.written.max()), self.slots) * len(self.envs)
        return {
            "columns": {name: self._host(column[:used]) for name, column in self.columns.items()},
            "priorities": self._host(self.tree.weights[:used]),
            "written": self.written,
            "due": self._due,
            "joined_at": self._joined_at,
            "largest_error": float(self.largest_error),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        rows = np.arange(len(state["priorities"]))
        self._write(rows, **{name: column[None] for name, column in state["columns"].items()})
        self.tree.set(self._placed(rows), self._placed(state["priorities"]))
        self.written[:] = state["written"]
        self._due[:], self._joined_at[:] = state.get("due", 0), state.get("joined_at", 0)
        self.largest_error = self._placed(np.array(state["largest_error"], float))[()]
        self._drawable[rows] = state["priorities"] > 0
        self.size = int(np.count_nonzero(self._drawable))

    def _note_gaps(self, fragment: Fragment, env: np.ndarray) -> None:
        """After a lost fragment, mark the rows whose returns or frame stacks would span the gap."""
        reach = 0 if fragment.age is None else fragment.age[0].clip(max=self._lags.size - 1)
        is_gap = self._due[env] != fragment.position
        self._joined_at[env[is_gap]] = (self.written[env] + reach)[is_gap]
        self._due[env] = fragment.position + len(fragment.valid)

    def _choose(self, count: int, rng: np.random.Generator) -> Any:
        """Stratified sampling by priority. With replay.kind=none, all the new rows."""
        if self.settings.kind == "none":
            return np.flatnonzero(self._drawable)
        return self.tree.spread(rng.random(count))

    def _steps(self, rows: Any) -> dict[str, Any]:
        outcome = self._take("outcome", rows)
        arrays = {name: self._take(name, rows) for name in STEP_COLUMNS}
        arrays["observation"] = self._observations(rows)
        arrays["next_observation"] = self._observations(outcome)
        if arrays["valid"].shape[1] > 1:
            arrays["next_valid"] = self._take("valid", outcome)
        if "mask" in self.columns:
            arrays["mask"], arrays["next_mask"] = (self._take("mask", r) for r in (rows, outcome))
        return arrays

    def _observations(self, rows: Any) -> Any:
        if self.stack is None:
            return self._take("observation", rows)
        frames, age = self.columns["observation"], self._take("age", rows)
        return restacked(frames, rows, age, len(self.envs), self.stack, self._lag_array())

    def _importance(self, rows: Any) -> tuple[Any, Any]:
        """Importance-sampling weights, scaled so that the largest is 1."""
        if not self.exponent:
            return np.ones(len(rows), np.float32), 1.0
        drawn = self.tree.weights[rows].astype(np.float32)
        least = drawn.min()
        return (least / drawn) ** np.float32(self.settings.importance_exponent), least

    def _priority(self, errors: Any) -> Any:
        return (errors + LEAST_ERROR) ** self.exponent

    def _clear(self, rows: np.ndarray) -> None:
        self.size -= int(np.count_nonzero(self._drawable[rows]))
        self._drawable[rows] = False
        self.tree.set(self._placed(rows), self._placed(np.zeros(len(rows))))

    def _admit(self, rows: np.ndarray, errors: np.ndarray | None) -> None:
        self.size += len(rows)
        self._drawable[rows] = True
        first = self._placed(np.ones(len(rows)) if errors is None else errors)
        first = first * self.largest_error if errors is None else first
        self.tree.set(self._placed(rows), self._priority(first))

    def _rows(self, slot: np.ndarray, env: np.ndarray) -> np.ndarray:
        return (slot % self.slots * len(self.envs) + env).ravel()

    def _write(self, rows: np.ndarray, **arrays: np.ndarray | None) -> None:
        places = self._placed(rows)
        for name, array in arrays.items():
            if array is not None:
                values = self._placed(array.reshape(len(rows), *array.shape[2:]))
                if name not in self.columns:
                    self.columns[name] = self._new_column(values)
                self.columns[name][places] = values

    # Where the rows are kept, which a replay on a GPU overrides.

    def _new_column(self, values: Any) -> Any:
        return np.zeros((self.capacity, *values.shape[1:]), values.dtype)

    def _take(self, name: str, rows: Any) -> Any:
        return self.columns[name].take(rows, 0)

    def _lag_array(self) -> Any:
        return self._lags

    def _placed(self, array: np.ndarray) -> Any:
        return array

    def _host(self, array: Any) -> np.ndarray:
        return array
