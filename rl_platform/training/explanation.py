"""How often a policy departs from a user's rule, and where."""

from collections import Counter
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from rl_platform.algorithms.imitation import differs
from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.core.spaces.columns import column_names, to_columns
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import State, play
from rl_platform.experience.rules import Rule
from rl_platform.policies.policy import Policy
from rl_platform.reports.tables import Table
from rl_platform.tasks.base import Task
from rl_platform.training.conditions import find_conditions, holds

DECISIONS, SIDE_BY_SIDE, LONGEST_EPISODE = 10_000, 8, 2500  # in each of the two samples
MOST_FEATURES = 1000


class Explanation(NamedTuple):
    table: Table
    figures: dict[str, Any]


class Sample(NamedTuple):
    """A row for each decision. Actions are in columns, or are the features of the chosen row."""

    features: np.ndarray
    own: np.ndarray
    rules: np.ndarray
    departs: np.ndarray


def can_explain(task: Task) -> bool:
    kinds = set(map(str, zip(task.spaces.observations, task.spaces.actions, strict=True)))
    return len(kinds) == 1 and len(task.feature_names) <= MOST_FEATURES


def explain(task: Task, policy: Policy, rule: Rule, settings: Settings) -> Explanation:
    """Find where the policy departs from a rule on some episodes, and measure it on others."""
    if not can_explain(task):
        raise UserError(
            f"{task.label}: conditions need at most {MOST_FEATURES:,} observed values, the same "
            "for every agent. Use rlp evaluate."
        )
    half = max(1, settings.evaluation.episodes // 2)
    steps = min(settings.evaluation_steps or LONGEST_EPISODE, LONGEST_EPISODE)
    count = min(half, SIDE_BY_SIDE) if task.sharing == "nothing" else 1
    with closing(task.validation_envs(count)) as envs:
        fitted, tested = (
            _sample(envs, policy, rule, range(first, first + half), steps) for first in (0, half)
        )
    names, action_names = _names(task)
    left, conditions = np.ones(len(tested.departs), bool), []
    for condition in find_conditions(fitted.features, fitted.departs) if left.size else ():
        covered = left & holds(condition, tested.features)
        if (departs := covered & tested.departs).any():
            left &= ~covered
            conditions.append(
                {
                    "when": " and ".join(test.text(names) for test in condition) or "always",
                    "share": float(covered.mean()),
                    "departure_rate": float(departs.sum() / covered.sum()),
                    "instead": _change(tested, departs, action_names, task.spaces.has_rows),
                }
            )
    figures = {
        "rule": rule.name,
        "decisions": len(left),
        "departure_rate": float(tested.departs.sum() / max(1, len(left))),
        "conditions": conditions,
        "captured": float((~left)[tested.departs].mean()) if conditions else 0.0,
        "accuracy": float((~left == tested.departs).sum() / max(1, len(left))),
    }
    return Explanation(_table(figures), figures)


def _sample(envs: Envs, policy: Policy, rule: Rule, seeds: range, max_steps: int) -> Sample:
    """Play the policy and ask the rule at each decision that has more than one allowed action."""
    spaces, rows = envs.spaces, []
    ask_rule = rule.acting_in(envs)

    def act(observation: np.ndarray, mask: Any, state: State) -> tuple[np.ndarray, State]:
        own, state = policy.joint_step(observation, mask, state)
        rules = ask_rule(observation, mask, None)[0]
        departs, is_open = differs(policy, own, rules), envs.active.copy()
        if mask is not None and not spaces.box_size:
            is_open &= mask.sum(axis=-1) > len(spaces.choices)
        for place in map(tuple, np.argwhere(is_open)):
            rows.append((*_describe(envs, place, own[place], rules[place]), departs[place]))
        return own, state

    policy.seed(seeds.start)
    while len(seeds) >= envs.count and len(rows) < DECISIONS:
        play(envs, act, seeds[: envs.count], max_steps)
        seeds = seeds[envs.count :]
    if not rows:
        return Sample(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0, bool))
    return Sample(*map(np.array, zip(*rows, strict=True)))


def _describe(envs: Envs, place: Any, own: np.ndarray, rules: np.ndarray) -> list[np.ndarray]:
    """A decision's features, in the order of `_names`, and then both actions."""
    spaces, agent = envs.spaces, place[1]
    if spaces.has_rows:
        table = envs.observation[place].astype(float)
        allowed = table if envs.mask is None else table[envs.mask[place]]
        ours, theirs = table[int(own[0])], table[int(rules[0])]
        return [np.hstack([theirs, allowed.max(0) - theirs, theirs - allowed.min(0)]), ours, theirs]
    ours, theirs = (
        to_columns(spaces.actions[0], spaces.decode_action(agent, row)) for row in (own, rules)
    )
    seen = to_columns(spaces.observations[0], envs.original(*place)[0])
    return [np.hstack([seen, theirs]), ours, theirs]


def _names(task: Task) -> tuple[list[str], list[str]]:
    """The names of the features, and of an action's columns."""
    names = task.feature_names
    if task.spaces.has_rows:
        forms = "rule's {0}", "(highest {0} - rule's {0})", "(rule's {0} - lowest {0})"
        return [form.format(name) for form in forms for name in names], names
    actions = column_names(task.spaces.actions[0], "action")
    return [*names, *(f"rule's {name}" for name in actions)], actions


def _change(sample: Sample, where: np.ndarray, names: list[str], are_rows: bool) -> str:
    """What the policy does there, in the column in which it differs most."""
    own, rules = sample.own[where], sample.rules[where]
    gaps = np.abs((own - rules).mean(0)) if are_rows else np.abs(own - rules).mean(0)
    spread = np.vstack([sample.own, sample.rules]).std(0)
    column = int((gaps / np.where(spread > 0, spread, 1)).argmax())
    own, rules = own[:, column], rules[:, column]
    if are_rows or (own != own.round()).any():
        return f"{names[column]} {own.mean():.3g} for {rules.mean():.3g}, on average"
    pairs = Counter(pair for pair in zip(own, rules, strict=True) if pair[0] != pair[1])
    ours, theirs = max(pairs, key=pairs.__getitem__, default=(own[0], rules[0]))
    return f"{names[column]} {ours:g} for {theirs:g}, most often"


def _table(figures: dict[str, Any]) -> Table:
    rows = [
        [each["when"], f"{each['share']:.1%}", f"{each['departure_rate']:.0%}", each["instead"]]
        for each in figures["conditions"]
    ]
    captured = (
        f"These conditions capture {figures['captured']:.0%} of the departures, and say rightly "
        f"whether it departs in {figures['accuracy']:.0%} of the decisions. They were found on "
        "other episodes. A decision counts under the first that holds."
    )
    return Table(
        f"The policy departs from the rule '{figures['rule']}' in "
        f"{figures['departure_rate']:.1%} of {figures['decisions']:,} decisions",
        ["where", "of decisions", "departs in", "and takes"],
        rows,
        [captured] if rows else [],
        text_columns=(0, 3),
    )
