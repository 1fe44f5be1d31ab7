"""Replay of sequences with their stored recurrent states (Kapturowski et al., 2019)."""

import numpy as np

from rl_platform.config.learning import ReplaySettings, SequenceSettings
from rl_platform.core.spaces.images import FrameStack
from rl_platform.experience.replay import STEP_COLUMNS, Draw, Replay


class SequenceReplay(Replay):
    """Samples windows: a burn-in, a sequence to learn from, and n more slots to bootstrap from.

    Time and batch are flattened into one axis, time-major. `now` indexes each learned step in the
    windows, and `then` its n-step outcome.
    """

    def __init__(
        self,
        settings: ReplaySettings,
        envs: range,
        n_step: int,
        fragment: int,
        stack: FrameStack | None,
        sequence: SequenceSettings,
    ) -> None:
        super().__init__(settings, envs, n_step, fragment, stack)
        self.sequence = sequence
        self._offsets = np.arange(-sequence.burn_in, sequence.length + n_step)[:, None]

    def draw(self, count: int, rng: np.random.Generator) -> Draw:
        burn_in, length, envs = self.sequence.burn_in, self.sequence.length, len(self.envs)
        firsts = self._choose(max(1, count // length), rng)
        window = (firsts + envs * self._offsets) % self.capacity
        # A window may cross the ring's write position, beyond which slots are from another time.
        in_order = (
            self._take("written_at", window) == self._take("written_at", firsts) + self._offsets
        )
        leads_on = np.roll(in_order & self._drawable[window], 1, axis=0)
        leads_on[0] = False
        state = self._take("state", window)

        steps = slice(burn_in, burn_in + length)
        rows, usable = window[steps].ravel(), (in_order & self._drawable[window])[steps].ravel()
        arrays = {name: self._take(name, rows) for name in STEP_COLUMNS}
        arrays["valid"] &= usable[:, None]
        span = usable * ((self._take("outcome", rows) - rows) % self.capacity // envs)
        now = np.arange(len(rows)) + burn_in * len(firsts)
        weight, least = self._importance(firsts)
        arrays |= {
            "observation": self._observations(window.ravel()),
            "state": state,
            "carried": leads_on[..., None] & state.any(axis=-1),
            "now": now,
            "then": now + span * len(firsts),
            "weight": np.tile(weight, length),
        }
        if "mask" in self.columns:
            arrays["mask"] = self._take("mask", window.ravel())
        return Draw(rows, np.where(usable, self._take("written_at", rows), -1), arrays, least)
