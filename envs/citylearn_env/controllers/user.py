"""A controller that the user wrote: from one building's observations, by name, to its action."""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from citylearn_env.controllers.baselines import batteries_alone
from citylearn_env.controllers.rules import battery_actions
from citylearn_env.data.dataset import Dataset
from citylearn_env.engines.grid_following import NO_SET_POINT
from citylearn_env.errors import DatasetError
from citylearn_env.settings import DistrictSettings, Split
from citylearn_env.simulation.districts import Districts
from citylearn_env.simulation.rollout import Act, MakeAct, Rollout, play


class NamedObservation(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise DatasetError(f"there is no observation '{name}'. There are: {', '.join(self)}.")


def by_name(controller: Callable[..., Any], name: str) -> MakeAct:
    """Adapt a user's controller, which takes one building's named observations, to a batch.

    If it is a class, each building gets a new instance in each period.
    """

    def make_act(districts: Districts) -> Act:
        facts = list(_facts(districts))
        instances: dict[tuple[int, int], Callable[..., Any]] = {}

        def decide(period: int, building: int, seen: list[float]) -> Any:
            if (period, building) not in instances:
                is_class = inspect.isclass(controller)
                instances[period, building] = controller() if is_class else controller
            observed = zip(districts.observation_names, seen, strict=True)
            return instances[period, building](NamedObservation(observed, **facts[building]))

        def act(observation: np.ndarray) -> np.ndarray:
            period, actions = int(districts.done.argmin()), np.zeros(len(facts))
            for building, seen in enumerate(observation[period].tolist()):
                try:
                    action = decide(period, building, seen)
                    actions[building] = _number(action, districts.settings.follows_grid)
                except Exception as error:
                    where = f"{facts[building]['building']}, step {districts.rows[period]}"
                    raise DatasetError(f"{name}, at {where}: {_reason(error)}") from error
            return battery_actions(districts, actions)

        return act

    return make_act


def play_users(
    make_act: MakeAct, dataset: Dataset, settings: DistrictSettings, split: Split
) -> Rollout:
    """Play a user's controller on the batteries, one period at a time, as it may keep state."""
    return play(dataset, batteries_alone(settings), make_act, split, in_turn=True)


def _facts(districts: Districts) -> Iterator[dict[str, Any]]:
    for index, name in enumerate(districts.building_names):
        yield {
            "building": name,
            "capacity_kwh": float(districts.capacity_kwh[index]),
            "power_kw": float(districts.power_kw[index]),
            "step_hours": districts.dataset.step_hours,
        }


def _number(action: Any, is_set_point: bool) -> float:
    if is_set_point and action is None:
        return NO_SET_POINT
    values = np.ravel(action)
    if values.size != 1 or values.dtype.kind not in "iuf" or not math.isfinite(values[0]):
        meaning = (
            "the import to hold in kW, or None to leave the battery at rest"
            if is_set_point
            else "the share of the battery's capacity to charge in an hour, negative to discharge"
        )
        raise DatasetError(f"it returned {action!r:.60}. Return one number: {meaning}.")
    return float(values[0])


def _reason(error: Exception) -> str:
    if isinstance(error, DatasetError):
        return str(error)
    frame = inspect.trace()[-1]
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})."
