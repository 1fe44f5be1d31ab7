"""Districts as the environments that collectors step."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from citylearn_env import Dataset, DatasetError, Districts, DistrictSettings
from citylearn_env.mpc.planner import CHARGE_VALUE
from rl_platform.core.errors import as_user_error
from rl_platform.core.spaces import Spaces
from rl_platform.experience.envs import Envs


def spaces_of(districts: Districts) -> Spaces:
    seen = Box(-np.inf, np.inf, (len(districts.observation_names),))
    bounds = zip(districts.action_low, districts.action_high, strict=True)
    actions = tuple(Box(low, high) for low, high in bounds)
    return Spaces((seen,) * len(actions), actions, names=tuple(districts.building_names))


class CityEnvs(Envs):
    """Batched districts. Observations and rewards are the simulator's arrays, not copies."""

    def __init__(
        self, dataset: Dataset, settings: DistrictSettings, count: int, **options: bool
    ) -> None:
        self.districts = districts = Districts(dataset, count, settings, "train", **options)
        super().__init__(spaces_of(districts), count)
        self.observation, self.reward = districts.observation, districts.reward
        self.cost = districts.cost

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


class PairedCityEnvs(CityEnvs):
    """Rewards relative to a reference district that follows the base rule in the same hours.

    The reference is a control variate: no action changes its rewards, which have the same noise
    from weather and load. Charge held beyond the reference's is credited by potential-based shaping
    (Ng et al., 1999), so that a correction is rewarded when it is made, and not hours later.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: DistrictSettings,
        rule: np.ndarray,
        count: int,
        **options: bool,
    ) -> None:
        """`rule` is linear in the observation: [building, observed value, action]."""
        super().__init__(dataset, settings, count, **options)
        self._reference, self._rule = Districts(dataset, count, settings, "train", **options), rule
        self.reward = np.zeros_like(self.districts.reward)
        self._potential = np.zeros_like(self.reward)
        self._mean_price = self.districts.rates.buy.mean(axis=0)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self._reference.reset(seeds, where)
        self._potential[where] = 0
        super().reset(seeds, where)

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        reference = self._reference
        with as_user_error(DatasetError):
            reference.step(np.einsum("dbo,boa->dba", reference.observation, self._rule), where)
        super().step(action, where)
        extra_kwh = (self.districts.flows["soc"] - reference.flows["soc"]) * reference.capacity_kwh
        potential = extra_kwh * self._worth_of_charge()
        self.reward[where] = (
            self.districts.reward - reference.reward + potential - self._potential
        )[where]
        self._potential[where] = potential[where]

    def state_dict(self) -> dict[str, Any] | None:
        paired = {"reward": self.reward.copy(), "potential": self._potential.copy()}
        return {"own": super().state_dict(), "twin": self._reference.state_dict(), **paired}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._reference.load_state_dict(state["twin"])
        self.reward[:], self._potential[:] = state["reward"], state["potential"]
        super().load_state_dict(state["own"])

    def _worth_of_charge(self) -> np.ndarray:
        names = self._reference.observation_names
        if CHARGE_VALUE in names:
            return self._reference.observation[..., names.index(CHARGE_VALUE)]
        return self._mean_price
