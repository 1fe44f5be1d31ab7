"""Steps environments and tracks episode returns, for training and evaluation alike."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from rl_platform.core import heartbeat
from rl_platform.core.errors import UserError
from rl_platform.core.jit import compiled
from rl_platform.core.spaces import Spaces
from rl_platform.experience.envs import Envs, MismatchError
from rl_platform.experience.fragment import Episode

LONGEST_EPISODE = 250_000  # steps; with no limit given, a longer one is taken to be endless
USUAL_LONGEST_EPISODE = 10_000

State = np.ndarray | None  # of a policy with memory, `[env, controller, width]`; None at the start
Act = Callable[[np.ndarray, np.ndarray | None, State], tuple[np.ndarray, State]]


class EndlessEpisodeError(UserError):
    """An episode that has to be scored doesn't end, and no limit on its steps was given."""


def masked_state(state: State, acted: np.ndarray) -> State:
    """Zero the recurrent state of controllers that didn't act, so that episodes start from 0."""
    if state is None:
        return None
    by_agent = acted[..., None]
    return state * (by_agent if state.shape[1] > 1 else by_agent.any(axis=1, keepdims=True))


class EpisodeTracker:
    """Returns and lengths of the running episodes. Raises at once on NaN or a bad observation."""

    def __init__(self, envs: Envs, first_number: int = 0) -> None:
        self.envs, self.first_number = envs, first_number
        self.returns = np.zeros(envs.active.shape)
        self.costs = np.zeros(envs.active.shape)
        self.lengths = np.zeros(envs.count, np.int64)
        self.playing: Any = np.zeros(envs.count, bool)
        self._longest_ended = 0
        self._edges = np.cumsum((0, *envs.spaces.choices))  # of each part of the action

    def start(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.returns[where], self.costs[where], self.lengths[where] = 0, 0, 0
        try:
            self.envs.reset(seeds, where)
        except MismatchError as mismatch:
            self._refuse(*mismatch.args)
        self.playing = self.envs.active.any(axis=1)
        self._require_finite("observation", self.envs.spaces.unpacked(self.envs.observation))

    def step(self, action: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Step the environments. Returns all agents' rewards, with 0 where no step was taken."""
        heartbeat.beat()
        envs, acted = self.envs, self.envs.active.copy()
        try:
            envs.step(action, where)
        except MismatchError as mismatch:
            self.lengths += where
            self._refuse(*mismatch.args)
        reward, self.playing = _accumulate(
            self.returns, self.lengths, envs.reward, where, envs.active
        )
        self._require_finite("observation", envs.spaces.unpacked(envs.observation))
        self._require_finite("reward", reward)
        if envs.cost is not None:
            self._require_finite("cost", envs.cost)
            self.costs += envs.cost * (acted & where[:, None])
        return reward

    def unfinished(self, used: np.ndarray, max_steps: int | None) -> np.ndarray:
        """Which of the `used` environments to step next, to play each one's episode to its end.

        Episodes are cut off at `max_steps`. Without it, an endless episode raises an error.
        """
        playing, longest = self.playing & used, self.lengths.max()
        if longest < (max_steps or USUAL_LONGEST_EPISODE):
            return playing
        if max_steps:
            return playing & (self.lengths < max_steps)
        if np.any(self.lengths[playing] >= LONGEST_EPISODE):
            raise EndlessEpisodeError(
                f"env.max_steps: an episode of {self.envs.label} has not ended after "
                f"{LONGEST_EPISODE:,} steps, so it has no return. Set env.max_steps to the most "
                "steps that an episode may take."
            )
        # Unusually long episodes continue one at a time, so that an endless one is found soon.
        self._longest_ended = self.lengths[used & ~playing].max(initial=self._longest_ended)
        waiting = playing & (self.lengths >= max(USUAL_LONGEST_EPISODE, 2 * self._longest_ended))
        waiting[waiting.argmax()] = False
        return playing & ~waiting

    def mask(self) -> np.ndarray | None:
        """The action masks. An inactive agent's empty mask is filled, to keep losses finite."""
        if self.envs.mask is None:
            return None
        mask = self.envs.mask.copy()
        if (stuck := _fill_empty_masks(mask, self.envs.active, self._edges)) >= 0:
            self._refuse("an action mask that allows nothing", stuck)
        return mask

    def records(self, where: np.ndarray) -> list[Episode]:
        """The finished episodes' figures. With several agents, the return is their mean."""
        returns = self.returns[where].sum(axis=1) / self.envs.spaces.agents
        columns = {"return": returns, "length": self.lengths[where]} | self.envs.results(where)
        if self.envs.cost is not None:
            columns["constraint_cost"] = self.costs[where].mean(axis=1)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("returns", "costs", "lengths", "playing")}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        for name, array in self.state_dict().items():
            array[:] = state[name]

    def _require_finite(self, field: str, array: np.ndarray) -> None:
        if array.dtype != np.uint8 and not _all_finite(array.ravel()):
            self._refuse(f"NaN or infinity in its {field}", np.argwhere(~np.isfinite(array))[0, 0])

    def _refuse(self, fault: str, env: int) -> NoReturn:
        raise UserError(
            f"Environment {self.first_number + env} gave {fault} at step {self.lengths[env]} "
            f"of an episode. Correct {self.envs.label}."
        ) from None


@compiled
def _accumulate(
    returns: np.ndarray,
    lengths: np.ndarray,
    given: np.ndarray,
    where: np.ndarray,
    active: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add a step to returns and lengths. Returns its rewards, and which episodes continue."""
    reward, playing = np.zeros(active.shape, np.float32), np.zeros(len(where), np.bool_)
    for env in range(len(where)):
        lengths[env] += where[env]
        for agent in range(active.shape[1]):
            playing[env] |= active[env, agent]
            if where[env]:
                reward[env, agent] = given[env, agent]
                returns[env, agent] += given[env, agent]
    return reward, playing


@compiled
def _fill_empty_masks(mask: np.ndarray, active: np.ndarray, edges: np.ndarray) -> int:
    """Fill inactive agents' empty masks. Returns an environment with an active one's, or -1."""
    for env, agent, part in np.ndindex(mask.shape[0], mask.shape[1], len(edges) - 1):
        options = mask[env, agent, edges[part] : edges[part + 1]]
        if not options.any():
            if active[env, agent]:
                return env
            options[:] = True
    return -1


@compiled
def _all_finite(values: np.ndarray) -> bool:
    total = np.float32(0)
    for i in range(len(values)):
        total += np.float32(0) * values[i]  # NaN for NaN and infinity, with no branch
    return total == 0


def play(
    envs: Envs,
    act: Act,
    seeds: Sequence[int],
    max_steps: int | None,
    watch: Callable[[EpisodeTracker], None] = lambda tracker: None,
) -> list[Episode]:
    """An episode for each seed. Finished ones wait, so that short episodes don't count more.

    `watch` is called after each reset and step.
    """
    tracker = EpisodeTracker(envs)
    episodes: list[Episode] = []
    while batch := list(seeds[len(episodes) : len(episodes) + envs.count]):
        used = np.arange(envs.count) < len(batch)
        with envs.isolated(int(batch[0])) as newly_used_generators:
            tracker.start(np.resize(batch, envs.count), used)
            state = None
            watch(tracker)
            while (playing := tracker.unfinished(used, max_steps)).any():
                action, after = act(envs.observation, tracker.mask(), state)
                if state is not None and after is not None:
                    after = np.where(playing[:, None, None], after, state)
                state = masked_state(after, envs.active)
                tracker.step(action, playing)
                watch(tracker)
        # Episodes that shared a global generator are played again, now with a stream each.
        if not newly_used_generators:
            episodes += tracker.records(used)
    return episodes


def random_actions(spaces: Spaces, seed: int, alike: bool = False) -> Act:
    """Act uniformly at random among allowed actions, within -1 to 1 where they are unbounded.

    With `alike`, all environments get the same random numbers.
    """
    rng = np.random.default_rng(seed)

    def act(observation: np.ndarray, mask: np.ndarray | None, state: State) -> tuple[Any, State]:
        def uniform(size: int) -> np.ndarray:
            draws = rng.random((1 if alike else len(observation), spaces.agents, size))
            return np.broadcast_to(draws, (len(observation), spaces.agents, size))

        parts = []
        if spaces.choices:
            ratings = uniform(sum(spaces.choices)) + (0 if mask is None else mask)
            by_part = np.split(ratings, np.cumsum(spaces.choices)[:-1], axis=-1)
            parts += [part.argmax(-1, keepdims=True) for part in by_part]
        if spaces.box_size:
            low, high = spaces.bounds
            ends = np.where(np.isfinite(high - low), (low, high), np.reshape((-1, 1), (2, 1, 1)))
            parts.append((ends[0] + (ends[1] - ends[0]) * uniform(spaces.box_size)).clip(low, high))
        return np.concatenate(parts, axis=-1), None

    return act
