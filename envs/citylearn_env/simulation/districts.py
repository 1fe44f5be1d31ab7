"""Many copies of a district, stepped together, on either engine."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from citylearn_env.data import columns
from citylearn_env.data.dataset import Dataset
from citylearn_env.data.known_ahead import without_hindsight
from citylearn_env.engines.choice import make_engine
from citylearn_env.engines.grid_following import GridFollowing
from citylearn_env.errors import DatasetError
from citylearn_env.mpc.inputs import inputs_of
from citylearn_env.mpc.planner import Planner
from citylearn_env.mpc.tabulated import TabulatedPlanner
from citylearn_env.settings import DistrictSettings, Split
from citylearn_env.simulation import totals
from citylearn_env.simulation.district_plan import DistrictPlan
from citylearn_env.simulation.extras import ExtraObservations
from citylearn_env.simulation.limits import LimitChecker
from citylearn_env.simulation.rewards import make_rewarder
from citylearn_env.simulation.splits import Episodes, buildings_of
from citylearn_env.tariffs.billing import Billing, charges_from_elsewhere
from citylearn_env.tariffs.rates import rates_of


class Districts:
    """`count` copies of a dataset's district, each in an episode of its own.

    `reset` and `step` write `observation` [count, buildings, features], `reward` and `flows`
    [count, buildings] and `done` [count] in place. `where` picks the copies that take part. An
    episode ends only by running out of time, and stays ended until it is reset. Where
    limits are set, `cost` is like `reward`, and is 1 for a building whose step broke one.

    A battery's action is the share of its capacity to charge in an hour; a discharge is negative.
    With a grid-following inverter it is the import to hold, in kW, or `NO_SET_POINT` to rest.
    """

    def __init__(
        self,
        dataset: Dataset,
        count: int = 1,
        settings: DistrictSettings | None = None,
        split: Split = "train",
        *,
        whole_days: bool = False,
        tabulated: bool = False,
    ) -> None:
        """With `whole_days`, training episodes begin where the metrics' days do.

        With `tabulated`, the advice of `mpc` that is observed comes from a `TabulatedPlanner`.
        """
        settings = settings or DistrictSettings()
        settings = settings.model_copy(update={"delay": settings.is_late(dataset.schema)})
        self.settings = settings
        self.count, self.split = count, split
        self._episodes = Episodes(dataset, settings, split, whole_days)
        self.longest_episode = self._episodes.longest
        self.building_names = buildings_of(dataset, settings, split)
        district = dataset.with_buildings(self.building_names)
        if settings.reward.own_generation and district.net_load_only.any():
            raise DatasetError(
                f"reward.own_generation: the meters of {dataset.name} give no PV. Leave it out, "
                "or import files that have a PV column."
            )
        if settings.delay:
            district = without_hindsight(district)
        self.rates = rates_of(district, settings.tariff)
        if settings.tariff.sets_import_price:
            district = district.with_price_forecasts(self.rates.price_forecast)
        self.dataset = district  # the split's buildings, at the tariff's prices
        self._write_rewards = make_rewarder(settings.reward, dataset.step_hours)
        engine = make_engine(district, count, settings)
        is_battery = [name == columns.BATTERY for name in engine.action_names]
        self.battery_limit = engine.action_high[:, is_battery].sum(1)  # 0 where none is controlled
        self._engine = engine = GridFollowing(engine, district) if settings.follows_grid else engine

        self.engine_name = engine.name
        self.has_comfort = district.has_comfort
        self.observation_names, self.action_names = engine.observation_names, engine.action_names
        self.action_low, self.action_high = engine.action_low, engine.action_high
        self.batteries, self.hvac_kw = engine.batteries, engine.hvac_kw
        self.capacity_kwh = engine.batteries["capacity"].copy()
        self.power_kw = engine.batteries["power"].copy()

        self.observation, self.flows = engine.observation, engine.flows
        self._add_extra_observations(tabulated)
        self.reward: np.ndarray = np.zeros(self.flows.shape, np.float32)
        self.limit_checker = LimitChecker(settings.limits, dataset, engine.batteries)
        self.cost = np.zeros_like(self.reward) if settings.limits.any else None
        self._day_start, self._day_steps = 0, dataset.steps_in(24)
        self.done = np.ones(count, bool)
        self.rows = np.zeros(count, np.int64)  # the dataset's row that the next action applies to
        self._spans = np.zeros((count, 2), np.int64)  # each episode's first row, and its stop
        self._stops = self._spans[:, 1]
        self._totals = np.zeros(count, totals.TOTALS)
        self._billing = Billing(self.rates, count)

    def reset(self, seeds: ArrayLike, where: ArrayLike | None = None) -> None:
        """Start episodes. The seed alone decides where in the split an episode lies."""
        chosen = self._mask(where)
        seeds = np.broadcast_to(np.asarray(seeds, np.int64), self.count)
        self._spans[chosen] = self._episodes.choose(seeds[chosen])
        self.rows[chosen] = self._spans[chosen, 0]
        self._billing.reset(chosen)
        self._begin(chosen)

    def begin_at(self, row: int, month_peak_kw: np.ndarray) -> None:
        """Start every copy at this row, with each building's highest import so far this month."""
        self.rows[:], self._spans[:] = row, (row, self.dataset.steps)
        self._billing.set_peaks(self.dataset.buildings[0].series["month"].iloc[row], month_peak_kw)
        self._begin(self._mask(None))

    def begin_after_replay(
        self,
        row: int,
        month_peak_kw: np.ndarray,
        day_start: int,
        act: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """As `begin_at`, with the day's peak and the last import that `act` would have made.

        It plays from a day before `day_start`, the row at which the day began.
        """
        self._day_start, everywhere = day_start, self._mask(None)
        self.begin_at(max(day_start - self._day_steps, 0), month_peak_kw)
        while self.rows[0] < row:
            self.step(act(self.observation))
        is_net = np.equal(self._engine.observation_names, columns.NET)
        day_peak, net = self._totals["day_peak"].copy(), self._engine.observation[..., is_net]
        self.begin_at(row, month_peak_kw)
        self._totals["day_peak"], self._engine.observation[..., is_net] = day_peak, net
        self._observe_at_rest(everywhere)

    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> None:
        """Apply actions [count, buildings, actions], clipped to their bounds."""
        chosen = self._mask(where)
        actions = np.ascontiguousarray(actions, np.float64)
        if actions.shape != (shape := (self.count, *self.action_low.shape)):
            raise ValueError(f"Actions must be shaped {shape}, not {actions.shape}.")
        if np.isnan(actions).any() and np.isnan(actions[chosen]).any():
            raise ValueError("An action is NaN. The controller may have diverged.")
        if (self.done & chosen).any():
            raise RuntimeError("An episode has ended, or has not begun. Reset it first.")
        self._engine.step(self.rows, actions, chosen)
        self._billing.charge(self.flows, self.rows, self._spans, chosen)
        totals.add_step(
            self._totals, self.flows, self.rows - self._day_start, self._day_steps, chosen
        )
        self._write_rewards(self.reward, self.flows, chosen)
        if self._extras:
            self._extras.update(actions, self._totals["day_peak"], chosen)
        if self.cost is not None:
            np.greater(self.limit_checker.violations(self.flows), 0, out=self.cost)
        self.rows += chosen
        np.greater_equal(self.rows, self._stops, out=self.done)
        self._observe_forecast(chosen)

    def make_planner(self) -> Planner:
        inputs = inputs_of(self.dataset, self.settings, self.split, self.rates, self._engine)
        return Planner(inputs, self.observation_names)

    def results(self, where: ArrayLike | None = None) -> dict[str, np.ndarray]:
        """The chosen episodes so far: bill and peak relative to no battery, and comfort."""
        return totals.summarise(self._totals[self._mask(where)], self.has_comfort)

    def month_peak_kw(self) -> np.ndarray:
        """[count, buildings, charges]: the import already paid for under each demand charge."""
        return self._billing.peak_kw(self.rows)

    def charges_from_other_split(self, rows: np.ndarray) -> np.ndarray:
        """[rows, buildings]: these rows' share of demand charges from peaks in the other split."""
        if self.split == "all" or not self.settings.held_out_weeks:
            return np.zeros((len(rows), len(self.building_names)))
        load, solar = self.metered()
        return charges_from_elsewhere(self.rates, rows, (load - solar)[: self.dataset.steps])

    def metered(self) -> tuple[np.ndarray, np.ndarray]:
        """The load, with ideal heating and cooling, and the PV, in kWh [rows, buildings]."""
        return self._engine.metered()

    def state_dict(self) -> dict[str, np.ndarray] | None:
        """The arrays needed to resume exactly. None on the citylearn engine."""
        return {name: array.copy() for name, array in self._live_state().items()} or None

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        live = self._live_state()
        if not live or _shapes(state) != _shapes(live):
            raise ValueError("This state is from other districts: the engine or a size differs.")
        for name, array in live.items():
            array[...] = state[name]
        self._spans[:, 0] = self._episodes.ending_at(self._stops)[:, 0]

    def _add_extra_observations(self, tabulated: bool) -> None:
        settings, dataset = self.settings, self.dataset
        self._extras = ExtraObservations(self._engine, settings) if settings.also_observe else None
        if self._extras:
            self.observation, self.observation_names = self._extras.observation, self._extras.names
        names = self.observation_names
        self._planner: Planner | TabulatedPlanner | None = None
        if settings.observes_forecast:
            self._planner = planner = self.make_planner()
            if tabulated:
                shape = dataset.steps + 1, len(dataset.buildings)
                self._planner = TabulatedPlanner(planner, names, *shape)
        self._district_plan = None
        if "district_plan" in settings.also_observe:
            hours, follows_grid = dataset.step_hours, settings.follows_grid
            self._district_plan = DistrictPlan(names, self.batteries, hours, follows_grid)

    def _begin(self, chosen: np.ndarray) -> None:
        self.done[chosen] = False
        self._totals[chosen] = 0
        self._engine.reset(self.rows, self._stops, chosen)
        self._observe_at_rest(chosen)

    def _observe_at_rest(self, chosen: np.ndarray) -> None:
        if self._extras:
            at_rest = np.zeros((self.count, *self.action_low.shape))
            self._extras.update(at_rest, self._totals["day_peak"], chosen)
        self._observe_forecast(chosen)

    def _observe_forecast(self, chosen: np.ndarray) -> None:
        if self._planner:
            seen = self.observation
            self._planner.plan(seen, seen, self.rows, self.month_peak_kw(), chosen)
        if self._district_plan:
            self._district_plan.update(self.observation, chosen)

    def _live_state(self) -> dict[str, np.ndarray]:
        if (physics := self._engine.state()) is None:
            return {}
        episode = {"rows": self.rows, "stops": self._stops, "done": self.done}
        if self._extras:
            episode["shown"] = self.observation
        accounts = {"reward": self.reward, "totals": self._totals, "peaks": self._billing.state}
        return {
            key: plain
            for name, array in (physics | episode | accounts).items()
            for key, plain in _split_fields(name, array).items()
        }

    def _mask(self, where: ArrayLike | None) -> np.ndarray:
        """A checked copy of `where`. Callers may pass `done`, which is about to change."""
        mask = np.ones(self.count, bool) if where is None else np.array(where, bool)
        if mask.shape != (self.count,):
            raise ValueError(f"`where` must be {self.count} flags, not shaped {mask.shape}.")
        return mask


def _split_fields(name: str, array: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_{field}": array[field] for field in array.dtype.names or ()} or {name: array}


def _shapes(state: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(array) for name, array in state.items()}
