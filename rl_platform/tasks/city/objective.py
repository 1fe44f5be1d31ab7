"""What `env.objective` asks a district's controller to make as low as it can."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Protocol

import numpy as np

from citylearn_env import Baselines, Dataset, DistrictSettings, Rollout, Split, measure
from citylearn_env.simulation import relative
from citylearn_env.simulation.relative import Load
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.user_code import describe_error, import_callable
from rl_platform.tasks.city.figures import AMOUNTS, LABELS

HIGHER_IS_BETTER = ("saving", "export_earnings", "load_factor", "comfort_score", "return")
EITHER_WAY = ("export_kwh", "consumption_over_generation")
NEED_PRICES = ("cost_total", "total_cost", "saving", "import_cost")
NO_CONTROL = "is the same under any controller. Leave it out."
UNSUITABLE = {
    "no_battery_cost": NO_CONTROL,
    "no_battery_peak_kw": NO_CONTROL,
    "standing_charges": NO_CONTROL,
    "daily_one_minus_load_factor_average": (
        "explodes on a day whose peak is near 0. Use daily_peak_average or load_factor."
    ),
}


class Objective(Protocol):
    """Lower is better. It is pickled for the workers, and prints as the user gave it."""

    def of(self, rollout: Rollout) -> float:
        """Its value on a whole split."""

    def of_episode(self, rollout: Rollout) -> float:
        """Its value on an episode of the training data."""


def open_objective(
    given: str | Mapping[str, float], dataset: Dataset, settings: DistrictSettings
) -> Objective:
    """Check the objective on each split with the batteries at rest, so that it fails early."""
    splits: list[Split] = ["train", "test"] if settings.holds_out else ["train"]
    plain = settings.model_copy(update={"also_observe": ()})
    idle = [Baselines(dataset, plain, split).play("no-battery") for split in splits]
    objective: Objective
    if isinstance(given, str) and ":" in given:
        objective = UsersFunction(given)
    else:
        objective = WeightedMetrics({given: 1.0} if isinstance(given, str) else given, idle[0])
    for rollout in idle:
        objective.of(rollout)
    return objective


class WeightedMetrics:
    def __init__(self, weights: Mapping[str, float], idle: Rollout) -> None:
        """`idle` is the training data with no battery."""
        self.weights = {name: weight for name, weight in weights.items() if weight}
        _require_sound(weights, idle)
        self.steps = len(idle.rows)
        self.idle_amounts = {
            name: relative.amounts(name, Load.idle(idle)) for name in relative.AMOUNTS
        }
        self._offsets: dict[tuple[str, int, int], np.ndarray] = {}

    def __str__(self) -> str:
        terms = (name if w == 1 else f"{w:g} × {name}" for name, w in self.weights.items())
        return " + ".join(terms).replace("+ -", "− ")

    def of(self, rollout: Rollout) -> float:
        values = self._absolute_metrics(rollout)
        for name in self.weights.keys() - values.keys():
            values[name] = relative.relative_metric(name, rollout)
        for name, value in values.items():
            if not math.isfinite(value):
                raise _not_applicable(name, rollout)
        return float(sum(weight * values[name] for name, weight in self.weights.items()))

    def of_episode(self, rollout: Rollout) -> float:
        """The objective of the training data, if all of it went as this episode did.

        An episode's own ratios would overweight the weeks in which little is bought, and its own
        totals would weigh too little beside the ratios.
        """
        stretch = self.steps / len(rollout.rows)
        values = {
            name: value * stretch if _is_a_total(name) else value
            for name, value in self._absolute_metrics(rollout).items()
        }
        own = Load.controlled(rollout)
        for name in self.weights.keys() - values.keys():
            amounts = relative.amounts(name, own) + self._offset(name, rollout)
            values[name] = relative.mean_ratio(name, amounts, self.idle_amounts[name])
        terms = (weight * values[name] for name, weight in self.weights.items())
        return float(sum(filter(math.isfinite, terms)))  # a week with no PV has no share of PV

    def _offset(self, name: str, episode: Rollout) -> np.ndarray:
        """How far the training data's amounts with no battery are above this episode's."""
        if (key := (name, episode.rows[0], len(episode.rows))) not in self._offsets:
            own = relative.amounts(name, Load.idle(episode))
            self._offsets[key] = self.idle_amounts[name] - own
        return self._offsets[key]

    def _absolute_metrics(self, rollout: Rollout) -> dict[str, float]:
        """Those of its metrics that aren't relative to no battery. NaN where one doesn't apply."""
        names = self.weights.keys() - relative.AMOUNTS.keys()
        figures = measure(rollout) if names else {}
        return {name: math.nan if (value := figures[name]) is None else value for name in names}


class UsersFunction:
    def __init__(self, name: str) -> None:
        self._name, self._function = name, import_callable(name, "env.objective")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return UsersFunction, (self._name,)

    def __str__(self) -> str:
        return self._name

    def of(self, rollout: Rollout) -> float:
        try:
            value = self._function(rollout.flows.copy())
        except Exception as error:
            raise UserError(
                f"env.objective: '{self._name}' raised {describe_error(error)}. It is called with "
                "an episode's flows, a record array of steps by buildings."
            ) from error
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise UserError(
                f"env.objective: '{self._name}' must return one finite number, not {value!r:.60}."
            )
        return float(value)

    of_episode = of


def _require_sound(weights: Mapping[str, float], idle: Rollout) -> None:
    figures, districts = measure(idle), idle.districts
    for name in weights:
        if name not in figures:
            remedy = suggest(name, figures.keys() - UNSUITABLE.keys())
            if name.endswith("_violations") or name == "import_excess_kwh":
                remedy = "Set its limit under env.district.limits."
            raise UserError(f"env.objective: {name!r:.60} is not a metric here. {remedy}")
    if not any(weights.values()):
        raise UserError("env.objective: it weighs nothing. Write it like {cost_total: 1}.")
    lacks = {
        name: "prices. Set env.district.tariff.import_price, or import the meters with --prices"
        for name in NEED_PRICES
        if not districts.rates.buy.any()
    }
    if not districts.dataset.has_carbon:
        lacks["carbon_emissions_total"] = "carbon intensities. Import the meters with --carbon"
    if not districts.rates.demand.any():
        lacks["demand_charges"] = "a demand charge. Set env.district.tariff.demand_charge"
    for name, weight in weights.items():
        if weight and name in lacks:
            raise UserError(f"env.objective: {name} needs {lacks[name]}.")
        if weight and name in UNSUITABLE:
            raise UserError(f"env.objective: {name} {UNSUITABLE[name]}")
        _require_sign(name, weight)


def _require_sign(name: str, weight: float) -> None:
    is_higher_better = name in HIGHER_IS_BETTER
    if weight and name not in EITHER_WAY and (weight > 0) == is_higher_better:
        better, sign = ("higher", "negative") if is_higher_better else ("lower", "positive")
        raise UserError(
            f"env.objective: it is made as low as possible, and a {better} {name} is better. "
            f"Give that a {sign} weight, as in {{{name}: {-weight:g}}}."
        )


def _not_applicable(name: str, rollout: Rollout) -> UserError:
    dataset, part = rollout.districts.dataset.name, LABELS[rollout.districts.split]
    remedy = "The bills there are below 0: use total_cost." if name == "cost_total" else ""
    return UserError(
        f"env.objective: {name} has no value on {dataset} ({part}). {remedy or 'Leave it out.'}"
    )


def _is_a_total(name: str) -> bool:
    """Whether a metric adds up over time."""
    return name in AMOUNTS or name.endswith(("_kwh", "_violations"))
