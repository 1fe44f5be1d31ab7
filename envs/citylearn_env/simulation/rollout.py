"""Play a controller through every hour of a split, and record each step."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from citylearn_env.data.dataset import Dataset
from citylearn_env.settings import DistrictSettings, Split
from citylearn_env.simulation.districts import Districts
from citylearn_env.simulation.splits import Episodes
from citylearn_env.tariffs.billing import bills

Act = Callable[[np.ndarray], np.ndarray]  # observations to actions, both [count, buildings, ...]
MakeAct = Callable[[Districts], Act]


@dataclass(frozen=True, eq=False)
class Rollout:
    """A row for each step. A split's periods follow one another, and each starts afresh."""

    districts: Districts
    rows: np.ndarray  # [steps], in the dataset
    flows: np.ndarray  # [steps, buildings] of engine.FLOWS
    actions: np.ndarray  # [steps, buildings, actions], within their bounds; set points as given
    rewards: np.ndarray  # [steps, buildings]
    accounts: dict[str, np.ndarray] = field(default_factory=dict)  # a market's kWh and payments

    @property
    def periods(self) -> list[np.ndarray]:
        """The steps of each unbroken stretch of time."""
        return np.split(np.arange(len(self.rows)), np.flatnonzero(np.diff(self.rows) != 1) + 1)


class Recorder:
    """Steps districts whose episodes don't overlap, and records each step by its row."""

    def __init__(self, districts: Districts) -> None:
        self._districts, steps = districts, districts.dataset.steps
        self._played = np.zeros(steps, bool)
        self._flows = np.zeros((steps, len(districts.building_names)), districts.flows.dtype)
        self._actions = np.zeros((steps, *districts.action_low.shape))
        self._rewards = np.zeros(self._flows.shape)

    def reset(self, seeds: ArrayLike) -> None:
        self._districts.reset(seeds)
        self._played[:] = False

    def step(self, actions: np.ndarray, where: np.ndarray) -> None:
        districts, rows = self._districts, self._districts.rows[where]
        districts.step(actions, where)
        self._played[rows] = True
        self._actions[rows], self._rewards[rows] = actions[where], districts.reward[where]
        # NumPy copies records field by field, which would take longer than simulating them.
        self._flows.view(np.uint8)[rows] = districts.flows.view(np.uint8)[where]

    def rollout(self) -> Rollout:
        districts, rows = self._districts, np.flatnonzero(self._played)
        actions, flows = self._actions[rows], self._flows[rows]
        if not districts.settings.follows_grid:
            actions = actions.clip(districts.action_low, districts.action_high)
        if districts.rates.demand.any():  # periods in the same month share its peak
            shared = districts.charges_from_other_split(rows)
            for bill, net in (("bill", "net"), ("idle_bill", "idle_net")):
                flows[bill] = bills(districts.rates, rows, flows[net]) + shared
        return Rollout(districts, rows, flows, actions, self._rewards[rows])


def play(
    dataset: Dataset,
    settings: DistrictSettings,
    make_act: MakeAct,
    split: Split = "all",
    in_turn: bool = False,
) -> Rollout:
    """Play a split's periods as one batch, or `in_turn` for a controller that keeps state."""
    settings = settings.model_copy(update={"window_hours": None})
    periods = len(Episodes(dataset, settings, split))
    districts = Districts(dataset, periods, settings, split)
    recorder = Recorder(districts)
    recorder.reset(np.arange(periods))
    act = make_act(districts)
    while (running := ~districts.done).any():
        if in_turn:
            running[running.argmax() + 1 :] = False
        recorder.step(np.asarray(act(districts.observation)), running)
    return recorder.rollout()
