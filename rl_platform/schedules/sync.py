"""Collect, then learn, in turn. With a budget in steps, the same seed gives the same run.

Several actors send their state with each fragment, where the environments can be saved. Another
actor can then play a late one's share with the same result.
"""

from typing import Any

from rl_platform.core.progress import Progress
from rl_platform.schedules.base import ActorLearner, Context
from rl_platform.workers.host import Call
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.share_collector import State
from rl_platform.workers.stragglers import SharedRounds


class Sync(ActorLearner):
    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context, context.factory.share_collector)
        self._rounds, self._is_alone = SharedRounds(self.pool), len(self.pool) == 1
        self._states: list[State] = [None] * len(self.pool)
        self._holders: dict[int, tuple[int, int]] = {}  # the actor that is in each share's state

    def advance(self, progress: Progress) -> list[LearnResult]:
        def request(actor: int, share: int) -> Call:
            is_held = self._holders.get(share) == self.pool.identity(actor)
            state = None if is_held else self._states[share]
            saves = not self._is_alone
            return self.pool.call(actor, "collect", share, state, self.weights, progress, saves)

        factory = self.context.factory
        # Without its state a moved share starts new episodes, which a repeatable run can't have.
        may_move = factory.side_by_side and (all(self._states) or not factory.is_repeatable)
        fragments = []
        for share, (actor, played) in enumerate(self._rounds.play(request, may_move) or ()):
            fragment, self._states[share] = played
            self._holders[share] = self.pool.identity(actor)
            fragments.append(fragment)
        result, self._weights = self.learners.call("learn", progress, *fragments).result()
        return [result]

    def state_dict(self) -> dict[str, Any]:
        collectors = self.pool.ask_each("state_dict", [()]) if self._is_alone else self._states
        return super().state_dict() | {"collectors": list(collectors)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        saved = state["collectors"]
        if not all(saved) or len(saved) != len(self.pool):  # the actors start new episodes
            return
        if self._is_alone:
            self.pool.ask_each("load_state_dict", [(saved[0],)])
        else:
            self._states, self._holders = list(saved), {}
