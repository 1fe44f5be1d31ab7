"""A CityLearn district as a task to train on, with a building for each agent."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from plotly.graph_objects import Figure

from citylearn_env import (
    Act,
    Dataset,
    DatasetError,
    Districts,
    DistrictSettings,
    MakeAct,
    load_dataset,
)
from rl_platform.config import Settings
from rl_platform.config.env import CitySettings
from rl_platform.errors import UserError, as_user_error
from rl_platform.experience.envs import Envs
from rl_platform.models.blueprint import Blueprint
from rl_platform.models.policy import Policy
from rl_platform.models.weights import load_weights, named_weights
from rl_platform.overrides import validated
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.spaces import Spaces
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.city import stages
from rl_platform.tasks.city.comparison import compare
from rl_platform.tasks.city.pictures import week_picture
from rl_platform.user_code import import_callable

LEARNED = "learned"
MOST_SLOW_COPIES, USUAL_SLOW_COPIES = 16, 4


class CityEnvs(Envs):
    """Its observations and rewards are the simulator's own arrays."""

    def __init__(self, dataset: Dataset, settings: DistrictSettings, count: int) -> None:
        self.districts = districts = Districts(dataset, count, settings, "train")
        super().__init__(_spaces(districts), count)
        self.observation, self.reward = districts.observation, districts.reward

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.districts.reset(seeds, where)
        self._mark_active()

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        with as_user_error(DatasetError):
            self.districts.step(action, where)
        self._mark_active()

    def results(self, where: np.ndarray) -> dict[str, np.ndarray]:
        return self.districts.results(where)

    def state_dict(self) -> dict[str, Any] | None:
        return self.districts.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.districts.load_state_dict(state)
        self._mark_active()

    def _mark_active(self) -> None:
        self.active[:] = ~self.districts.done[:, None]


class CityTask(Task):
    def __init__(self, settings: CitySettings) -> None:
        self.settings = validated(DistrictSettings, settings.district, "settings", "env.district")
        if function := self.settings.reward.function:
            import_callable(function, "env.district.reward.function")
        with as_user_error(DatasetError):
            self.dataset = load_dataset(settings.dataset)
            self.districts = districts = Districts(self.dataset, 1, self.settings, "train")
        self.label, self.inputs = self.dataset.name, {"dataset": self.dataset.digest}
        self.spaces, self.feature_map = _spaces(districts), stages.feature_map(districts)
        if settings.correction is not None:
            self.base_rule = stages.self_consumption(districts, settings.correction)
        self.training_envs = self.validation_envs = partial(CityEnvs, self.dataset, self.settings)

    def cuts(self, settings: Settings) -> dict[str, int]:
        """A copy of citylearn is slow to load and to step, so hundreds would never learn."""
        if self.districts.engine_name == "fast":
            return {}
        envs, cuts = settings.collect.envs, {}
        if envs > max(MOST_SLOW_COPIES, settings.actors):
            cuts["collect.envs"] = copies = max(USUAL_SLOW_COPIES, settings.actors)
            if settings.algorithm.name == "ppo":
                cuts["algorithm.batch"] = max(1, settings.algorithm.batch * copies // envs)
        if settings.evaluation.validation_episodes > MOST_SLOW_COPIES:
            cuts["evaluation.validation_episodes"] = USUAL_SLOW_COPIES // 2
        return cuts

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        """Over the whole of each split, which leaves no episodes to choose."""
        with as_user_error(DatasetError):
            table, figures = compare(self.dataset, self.settings, {LEARNED: _controller(policy)})
        scored = figures.get("test", figures["train"])
        own = scored["controllers"][LEARNED]
        headline = {"return_mean": own["return"], "scored_on": scored["label"]}
        return Assessment(table, headline | own | figures)

    def pictures(self, policy: Policy) -> dict[str, Figure]:
        return {
            "A week in the district": week_picture(self.dataset, self.settings, _controller(policy))
        }

    def adopt(self, policy: Policy) -> Policy:
        return _moved_to(self.districts, policy)


def controller_from_run(run: str | Path) -> MakeAct:
    return _controller(SavedPolicy.load(run).build())


def _controller(policy: Policy) -> Callable[[Districts], Act]:
    if not isinstance(policy, Policy):  # RLlib's, which only acts on its own dataset
        return lambda districts: policy.joint_action
    return lambda districts: _moved_to(districts, policy).joint_action


def _spaces(districts: Districts) -> Spaces:
    seen = Box(-np.inf, np.inf, (len(districts.observation_names),))
    bounds = zip(districts.action_low, districts.action_high, strict=True)
    actions = tuple(Box(low, high) for low, high in bounds)
    return Spaces((seen,) * len(actions), actions, names=tuple(districts.building_names))


def _moved_to(districts: Districts, policy: Policy) -> Policy:
    """The same weights, with these buildings' batteries and bounds around them."""
    old: Blueprint = policy.blueprint
    spaces, features = _spaces(districts), stages.feature_map(districts)
    if old.feature_map is None:
        raise UserError("This run is not a district's. Train one: rlp train mappo-citylearn")
    if (
        old.feature_map.observed != features.observed
        or old.spaces.action_size != spaces.action_size
    ):
        raise UserError(
            f"The policy was trained on other observations or actions than those of "
            f"{districts.dataset.name}. Train one on this dataset."
        )
    if old.network.agents != "shared" and old.spaces.agents != spaces.agents:
        raise UserError(
            f"The policy is for {old.spaces.agents} buildings, and here there are {spaces.agents}. "
            "Train with network.agents=shared for one that suits any number."
        )
    rule = old.base_rule and stages.self_consumption(districts, min(old.base_rule.reach))
    new = old.model_copy(update={"spaces": spaces, "feature_map": features, "base_rule": rule})
    moved = Policy(new, policy.networks.custom)
    load_weights(moved, named_weights(policy))
    return moved.eval()
