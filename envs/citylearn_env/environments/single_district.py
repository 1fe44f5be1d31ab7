"""The base class of the Gymnasium and PettingZoo environments: a single district."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, get_args

import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils.seeding import np_random

from citylearn_env.data.dataset import Dataset, load_dataset
from citylearn_env.environments.rendering import render_text
from citylearn_env.errors import DatasetError
from citylearn_env.settings import DistrictSettings, RewardType, Split
from citylearn_env.simulation.districts import Districts
from citylearn_env.simulation.metrics import Figures, measure
from citylearn_env.simulation.rollout import Recorder
from rlp_common.errors import suggest

DEFAULT_DATASET = "citylearn_challenge_2022_phase_1"
RENDER_MODES = ["ansi", "human"]


class SingleDistrict(ABC):
    """One district. Without `settings`, an episode is the whole dataset, as in citylearn."""

    def __init__(
        self,
        dataset_name: str | Path | Dataset = DEFAULT_DATASET,
        reward_type: RewardType | None = None,
        settings: DistrictSettings | None = None,
        split: Split = "train",
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise ValueError(f"render_mode must be one of {RENDER_MODES}, not {render_mode!r}.")
        dataset = dataset_name if isinstance(dataset_name, Dataset) else load_dataset(dataset_name)
        settings = _with_reward(settings or DistrictSettings(window_hours=None), reward_type)
        self.districts = Districts(dataset, 1, settings, split)
        self.num_buildings = len(self.districts.building_names)
        self.render_mode = render_mode
        self._recorder = Recorder(self.districts)
        self._seeds, _ = np_random()
        self._define_spaces()

    def evaluate(self) -> Figures:
        """CityLearn's KPIs and the other metrics, over the episode so far."""
        rollout = self._recorder.rollout()
        if not rollout.rows.size:
            raise RuntimeError("There is nothing to evaluate yet. Take a step first.")
        return measure(rollout)

    def render(self) -> Any:
        """Each building's state, the energy flows and the running metrics, as text."""
        text = render_text(self._recorder.rollout())
        if self.render_mode == "human":
            print(text)
            return None
        return text

    @abstractmethod
    def _define_spaces(self) -> None: ...

    def _begin(self, seed: int | None) -> np.ndarray:
        """Start an episode. Returns the observation, [buildings, features]."""
        if seed is not None:
            self._seeds, _ = np_random(seed)
        self._recorder.reset(self._seeds.integers(2**31) if seed is None else seed)
        return self.districts.observation[0].copy()

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """Take a step. Returns the observation, the rewards, and whether time has run out."""
        districts = self.districts
        self._recorder.step(actions[None], np.ones(1, bool))
        if self.render_mode == "human":
            self.render()
        return districts.observation[0].copy(), districts.reward[0].copy(), bool(districts.done[0])


def unbounded(size: int) -> Box:
    return Box(-np.inf, np.inf, (size,), np.float32)


def _with_reward(settings: DistrictSettings, kind: RewardType | None) -> DistrictSettings:
    if kind is None:
        return settings
    if kind not in get_args(RewardType):
        raise DatasetError(f"'{kind}' is not a reward type. {suggest(kind, get_args(RewardType))}")
    return settings.model_copy(update={"reward": settings.reward.model_copy(update={"type": kind})})
