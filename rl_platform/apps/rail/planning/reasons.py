"""What a router saw at each train's next decision, and why one flow beat another, in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rail_env import FEATURES, Railways, Scenario
from rl_platform.apps.rail.planning.replay import OrderFollower
from rl_platform.apps.rail.planning.wording import tonnes_in_words
from rl_platform.tasks.rail.routers.base import Router, ranked_flows

# The forecast hours that a router would rather avoid.
_LOST_HOURS = {
    "empty_run": "less empty running",
    "mine_wait": "less waiting before it loads",
    "port_wait": "less waiting before it unloads",
    "delay_caused": "less delay to other trains",
}
_FEATURES = (
    *_LOST_HOURS,
    "idle",
    "trip",
    "slack",
    "lag",
    "uncommitted",
    "priority",
    "planned",
    "load",
)
_ALSO_IN = {name: ["idle"] for name in _LOST_HOURS} | {"priority": ["gain"]}
_NOTICEABLE_H = 0.5
_MOST_REASONS = 2


class Advantage(NamedTuple):
    feature: str
    worth_h: float  # roughly, in train hours, at `lp-guided`'s rates where it has one
    words: str


class Decision(NamedTuple):
    """What a router saw and preferred at one decision. Flows count from 0."""

    allowed: np.ndarray  # [flow]
    preferred: list[int]  # the router's first choice, and its second if it has one
    features: dict[str, np.ndarray]  # [flow]
    decisive: frozenset[str] = frozenset()  # the features without which the second would win

    def runner_up(self, flow: int) -> int | None:
        return next((other for other in self.preferred if other != flow), None)

    def hours_lost(self, flow: int, other: int) -> float:
        """A rough measure of how much worse `flow` looks than `other`."""
        against, in_favour = self.advantages(other, flow), self.advantages(flow, other)
        return sum(each.worth_h for each in against) - sum(each.worth_h for each in in_favour)

    def in_favour(self, flow: int, other: int, decisive_only: bool = False) -> str:
        """The chief advantages of `flow`, as a phrase. Empty if there is none."""
        found = sorted(self.advantages(flow, other), key=lambda each: -each.worth_h)
        decisive = [each for each in found if each.feature in self.decisive]
        chief = (
            decisive if decisive_only and decisive and [flow, other] == self.preferred else found
        )
        return ", and ".join(each.words for each in chief[:_MOST_REASONS])

    def advantages(self, flow: int, other: int) -> Iterator[Advantage]:
        own, rival = (
            {name: float(row[each]) for name, row in self.features.items()}
            for each in (flow, other)
        )
        for name, words in _LOST_HOURS.items():
            if (hours := rival[name] - own[name]) > _NOTICEABLE_H:
                yield Advantage(name, hours, f"{hours:,.0f} h {words}")
        if own["slack"] >= 0 > rival["slack"]:
            yield Advantage("gain", own["trip"], "a delivery that is still in time")
        if (hours := rival["trip"] - own["trip"]) > _NOTICEABLE_H:
            yield Advantage("trip", hours / 4, f"a delivery {hours:,.0f} h sooner")
        # Slack that the trip's length doesn't explain comes from an earlier due date.
        days = (rival["slack"] + rival["trip"] - own["slack"] - own["trip"]) / 24
        if days > 1.5 and own["slack"] >= 0:
            yield Advantage("slack", 2 * days, f"demand that is due {days:,.0f} days sooner")
        if (share := 1 - rival["priority"] / own["priority"]) > 0.01:
            yield Advantage("priority", share * own["trip"], "a higher priority")
        if (loads := own["lag"] - rival["lag"]) >= 0.1:
            yield Advantage("lag", 12 * loads, f"being {loads:,.1f} loads further behind schedule")
        if own["planned"] > rival["planned"] + 0.5:
            yield Advantage("planned", 10, "a better fit with the month's best pattern of trips")
        if (tonnes := own["uncommitted"] - rival["uncommitted"]) >= 1:
            words = f"{tonnes_in_words(tonnes)} more demand still to cover"
            yield Advantage("uncommitted", 0, words)


def next_decisions(
    scenario: Scenario, router: Router, orders: np.ndarray, seed: int
) -> dict[int, Decision]:
    """Each train's next decision, in a calm month in which trains follow `orders` [train, turn]."""
    railway, ordered = router.railways(scenario, 1, calm=True), OrderFollower(router, orders)
    seeds = np.array([seed])
    found: dict[int, Decision] = {}
    railway.reset(seeds)
    ordered.begin(seeds)
    while not railway.done[0] and len(found) < len(orders):
        if (train := int(railway.train[0])) not in found:
            features = {name: railway.feature(name)[0] for name in _FEATURES}
            preferred = ranked_flows(router, railway, 0, 2)
            decision = Decision(railway.mask[0].copy(), preferred, features)
            found[train] = decision._replace(decisive=_decisive(railway, router, decision))
        railway.step(ordered.choose(railway))
    return found


def _decisive(railway: Railways, router: Router, decision: Decision) -> frozenset[str]:
    """The features that change the router's choice when swapped between its two best flows."""
    if len(decision.preferred) < 2:
        return frozenset()
    first, second = decision.preferred
    observation, found = railway.observation[0], set()
    seen = observation[[first, second]]
    for name, _, _ in decision.advantages(first, second):
        for column in map(FEATURES.index, [name, *_ALSO_IN.get(name, [])]):
            observation[[second, first], column] = seen[:, column]
        if router.choose(railway)[0] != first:
            found.add(name)
        observation[[first, second]] = seen
    return frozenset(found)
