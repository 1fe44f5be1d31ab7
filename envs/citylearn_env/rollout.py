"""Play a controller through every hour of a split, and keep what happened."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from citylearn_env.dataset import Dataset
from citylearn_env.districts import Districts
from citylearn_env.settings import DistrictSettings, Split
from citylearn_env.splits import Episodes

Act = Callable[[np.ndarray], np.ndarray]  # observations to actions, both [count, buildings, ...]
MakeAct = Callable[[Districts], Act]


@dataclass(frozen=True, eq=False)
class Rollout:
    """A row for each step. A split's periods follow one another, and each starts afresh."""

    districts: Districts
    rows: np.ndarray  # [steps], in the dataset
    flows: np.ndarray  # [steps, buildings] of engine.FLOWS
    actions: np.ndarray  # [steps, buildings, actions], within their bounds
    rewards: np.ndarray  # [steps, buildings]

    @property
    def periods(self) -> list[np.ndarray]:
        """The steps of each unbroken stretch of time."""
        return np.split(np.arange(len(self.rows)), np.flatnonzero(np.diff(self.rows) != 1) + 1)


def play(
    dataset: Dataset, settings: DistrictSettings, make_act: MakeAct, split: Split = "all"
) -> Rollout:
    settings = settings.model_copy(update={"window_hours": None})
    count = len(Episodes(dataset, settings, split))
    districts = Districts(dataset, count, settings, split)
    districts.reset(np.arange(count))
    act = make_act(districts)

    played = np.zeros(dataset.steps, bool)
    flows = np.zeros((dataset.steps, len(districts.building_names)), districts.flows.dtype)
    actions = np.zeros((dataset.steps, *districts.action_low.shape))
    rewards = np.zeros(flows.shape)
    while (running := ~districts.done).any():
        rows, proposed = districts.rows[running], np.asarray(act(districts.observation))
        districts.step(proposed, running)
        played[rows], actions[rows] = True, proposed[running]
        rewards[rows] = districts.reward[running]
        _as_bytes(flows)[rows] = _as_bytes(districts.flows)[running]
    actions = actions[played].clip(districts.action_low, districts.action_high)
    return Rollout(districts, np.flatnonzero(played), flows[played], actions, rewards[played])


def _as_bytes(records: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, which takes longer than simulating them."""
    return records.view(np.uint8)
