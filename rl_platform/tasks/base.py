"""The interface between training and a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.columns import column_names
from rl_platform.experience.envs import Envs
from rl_platform.experience.rules import Rule
from rl_platform.policies.district.spec import Cooperation
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import BaseRule, FeatureMap, PolicySpec
from rl_platform.policies.weights import NamedWeights
from rl_platform.reports.tables import Table
from rl_platform.tasks.baselines import Comparison
from rl_platform.workers.baselines import Baseline

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# What a task's environments share. If they share anything, episodes run one at a time.
Sharing = Literal["nothing", "simulator", "instance"]


class Assessment(NamedTuple):
    table: Table
    figures: dict[str, Any]  # for JSON; always has `return_mean`

    @property
    def verdict(self) -> str | None:
        """A sentence if the policy is no better than random actions."""
        return self.figures.get("verdict")

    @property
    def conclusions(self) -> list[str]:
        """The notes that a run ends with: the verdict, and the outcome against each user's rule."""
        rules = self.figures.get("baselines", {}).items()
        outcomes = [Comparison.from_figures(each).outcome(name) for name, each in rules]
        return [*filter(None, [self.verdict]), *outcomes]

    def with_baselines(self, rules: Mapping[str, Comparison]) -> "Assessment":
        """Adds the user's rules. The winner is None if the policy and the best of them tie."""
        if not rules:
            return self
        best = max(rules, key=lambda name: rules[name].baseline_return.mean)
        winner = best if rules[best].baseline_is_better else None
        figures = {
            "baselines": {name: each.figures() for name, each in rules.items()},
            "winner": "learned" if rules[best].policy_is_better else winner,
        }
        notes = [*self.table.notes, *(each.outcome(name) for name, each in rules.items())]
        return Assessment(replace(self.table, notes=notes), figures | self.figures)

    def with_verdict(self, against_random: Comparison) -> "Assessment":
        """Adds the verdict to the figures and, if there is one, to the table's notes."""
        verdict = against_random.verdict("random actions")
        notes = [*self.table.notes, verdict] if verdict else self.table.notes
        return Assessment(replace(self.table, notes=notes), self.figures | {"verdict": verdict})


class WarmStartWeights(NamedTuple):
    weights: NamedWeights | None  # None if this network can't imitate the rule
    note: str


class Task(ABC):
    """A problem to train on. It stays in the driver.

    `training_envs` and `validation_envs` are pickled and sent to workers, so they must hold all
    that they need.
    """

    label: str
    spaces: Spaces
    training_envs: Callable[[int], Envs]
    validation_envs: Callable[[int], Envs]
    inputs: Mapping[str, str] = {}  # the SHA-256 of each input file or dataset
    rules: Mapping[str, Rule] = {}  # those of `env.baselines` that can play in its `Envs`
    solved: float | None = None
    feature_map: FeatureMap | None = None
    base_rule: BaseRule | None = None
    cooperation: Cooperation | None = None
    choice_names: list[str] | None = None
    candidate_features: list[str] | None = None
    given_names: Sequence[str] = ()  # for `feature_names`
    supports_memory = False  # whether `assess` can run a recurrent policy
    has_warm_start = False
    reports_cost = False  # of a constraint, in `Envs.cost`
    is_as_trained = True  # false in an evaluation that changes the environment's settings
    sharing: Sharing = "nothing"
    reduction_reason = "this simulator is slow"  # shown to the user with `reduced_settings`

    @abstractmethod
    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        """The policy beside the task's baselines, on episodes with seeds from `seed` on."""

    def validation_baselines(self) -> Mapping[str, Baseline]:
        """What the policy is set beside while it trains. They are pickled for the validator."""
        return {}

    def best_rule(self, figures: Mapping[str, Any]) -> str | None:
        """The rule that did best in an assessment, if the task can play it in `returns_of`."""
        return None

    def returns_of(self, player: Policy | str, episodes: int, seed: int) -> np.ndarray:
        """Each episode's return, for a policy or a named rule. Needed only with `best_rule`."""
        raise NotImplementedError

    def pictures(self, policy: Policy) -> dict[str, "Figure"]:
        """Charts of the policy's behaviour for the run's report, by title."""
        return {}

    @property
    def feature_names(self) -> list[str]:
        """The names of the observation's values, or of one row's if it has a row per action."""
        if self.spaces.has_rows:
            usual = [f"feature {i}" for i in range(self.spaces.observation_shape[1])]
        else:
            usual = column_names(self.spaces.observations[0], "observation")
        return list(map(str, self.given_names)) if len(self.given_names) == len(usual) else usual

    def obstacle_to_copying(self, any_size: bool) -> str | None:
        """Why its training environments can't be copied, as a clause. None if they can."""
        return "this task's episodes can't be copied"

    def reduced_settings(self, settings: Settings) -> dict[str, int]:
        """Lower settings, by dotted key, for any that are too large for this simulator."""
        return {}

    def warm_start_weights(self, policy: Policy) -> WarmStartWeights:
        """With `has_warm_start`: weights with which a fresh policy acts as a rule does."""
        raise NotImplementedError

    def settings_for(self, spec: PolicySpec) -> dict[str, Any]:
        """The changes to the settings, by dotted key, that a saved policy's observations need."""
        return {}

    def keep_inputs(self, folder: Path) -> dict[str, str]:
        """Copy small inputs into a run's folder. Returns their file names, by setting."""
        return {}

    def render_episode(self, policy: Policy, seed: int) -> tuple[list[np.ndarray], float]:
        """The rendered frames of one episode, and the frames per second."""
        raise UserError(f"--gif: {self.label} draws no pictures. Leave the option out.")

    def adopt(self, policy: Policy) -> Policy:
        """A saved policy, adapted to this task. Raises UserError if its spaces don't match."""
        if difference := policy.spaces.difference(self.spaces):
            raise UserError(
                f"The policy was trained on other spaces than {self.label} has: {difference}. "
                "Give the environment the spaces that it had, or train a new policy."
            )
        return policy
