"""Credits a reward for an agent that has left to the last action that the agent took."""

import math
from collections import deque

import numpy as np

from rl_platform.experience.episodes import LONGEST_EPISODE
from rl_platform.experience.fragment import Fragment

NEGLIGIBLE_DISCOUNT = 1e-3


class LateRewards:
    """A queue of one collector's fragments, which leave it once their rewards are complete.

    Learners train only on steps in which an agent acted, so a later reward is discounted and added
    to its last such step. Until an environment first pays such a reward, nothing waits.
    """

    def __init__(self, gamma: float) -> None:
        self.gamma, self.horizon = gamma, LONGEST_EPISODE
        if gamma < 1:
            self.horizon = min(self.horizon, int(math.log(NEGLIGIBLE_DISCOUNT, gamma or 1e-9)))
        self._fragments: deque[Fragment] = deque()
        # `[env, agent]`: the position of the last action in this episode, or -1.
        self._last_action: np.ndarray | None = None

    def add(self, fragment: Fragment) -> None:
        self._fragments.append(fragment)
        if self._last_action is None:
            if fragment.valid.shape[2] == 1 or not fragment.reward[~fragment.valid].any():
                return
            self._last_action = np.full(fragment.valid.shape[1:], -1)
        for slot, (reward, acted) in enumerate(zip(fragment.reward, fragment.valid, strict=True)):
            position = fragment.position + slot
            self._last_action[acted] = position
            self._last_action[~acted.any(axis=1)] = -1  # between two episodes
            for env, agent in np.argwhere((reward != 0) & ~acted):
                self._credit(env, agent, position, reward[env, agent])
            reward[~acted] = 0

    def pop(self, active: np.ndarray) -> Fragment | None:
        """The oldest fragment, unless an agent that left in it may still be rewarded.

        `active` says which agents are present after the newest fragment.
        """
        if not self._fragments:
            return None
        if self._last_action is not None:
            oldest, newest = self._fragments[0], self._fragments[-1]
            left_at = self._last_action[~active & active.any(axis=1, keepdims=True)]
            earliest = max(oldest.position, newest.position + len(newest.valid) - self.horizon)
            if np.any((earliest <= left_at) & (left_at < oldest.position + len(oldest.valid))):
                return None
        return self._fragments.popleft()

    def clear(self) -> None:
        self._fragments.clear()
        if self._last_action is not None:
            self._last_action[:] = -1

    def _credit(self, env: int, agent: int, position: int, reward: float) -> None:
        assert self._last_action is not None
        acted_at, oldest = self._last_action[env, agent], self._fragments[0]
        if acted_at >= oldest.position:
            index, slot = divmod(acted_at - oldest.position, len(oldest.valid))
            discounted = self.gamma ** (position - acted_at) * reward
            self._fragments[index].reward[slot, env, agent] += discounted
