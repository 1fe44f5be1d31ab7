"""The best of a task's baselines on the validation episodes, to set beside a run as it trains."""

from collections.abc import Callable, Mapping
from statistics import fmean

from rl_platform.core import seeds
from rl_platform.core.errors import UserError
from rl_platform.experience.envs import Envs

# From the validation environments, some seeds and a limit on steps, to a return for each seed.
Baseline = Callable[[Envs, range, int | None], list[float]]

RANKING_EPISODES = 32  # only the best baseline plays more than these


class Baselines:
    """Plays each episode once for each baseline, however often its score is asked for."""

    def __init__(self, players: Mapping[str, Baseline], envs: Envs) -> None:
        self._players, self._envs = players, envs
        self._returns: dict[str, list[float]] = {name: [] for name in players}

    def best(self, episodes: int, max_steps: int | None) -> tuple[str, float] | None:
        """Its name, and its mean return on the first `episodes` validation episodes."""
        ranked_on = min(episodes, RANKING_EPISODES)
        for name in list(self._returns):
            self._play_up_to(ranked_on, name, max_steps)
        if not self._returns:
            return None
        name = max(self._returns, key=lambda each: fmean(self._returns[each][:ranked_on]))
        self._play_up_to(episodes, name, max_steps)
        if name not in self._returns:
            return self.best(episodes, max_steps)
        return name, fmean(self._returns[name][:episodes])

    def _play_up_to(self, count: int, name: str, max_steps: int | None) -> None:
        try:
            if wanted := seeds.VALIDATION[len(self._returns[name]) : count]:
                self._returns[name] += self._players[name](self._envs, wanted, max_steps)
        except UserError:  # training goes on without it, and the final evaluation says why
            del self._returns[name]
