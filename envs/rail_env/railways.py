"""Many copies of one scenario, stepped together."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rail_env.engine import Engine
from rail_env.fluid.guide import make_guide
from rail_env.kernel.batch import BEGIN, DISPATCH, OPEN, PARK, RESUME
from rail_env.kernel.features import FEATURE_LIMIT, FEATURES, feature_units, unsquash
from rail_env.kernel.guidance import NO_GUIDE, Guidance, Guide, guidance_units
from rail_env.kernel.state import NOBODY, Rules, State
from rail_env.network import Network
from rail_env.opening import opening_state, take_snapshot
from rail_env.program import Program, solve_program
from rail_env.references import References
from rail_env.results import demand_totals, totals
from rail_env.scenario import Scenario
from rail_env.schema import Disturbances
from rail_env.sensitivity import upper_bound_t
from rail_env.snapshot import state_table
from rail_env.tracing import Tracer
from rail_env.track import with_traffic
from rail_env.validation import validate_scenario
from rail_env.work import initial_conditions, remaining_work

# A released feature set never changes, since saved routers depend on it.
FEATURE_SETS = {1: FEATURES, 2: FEATURES + Guidance._fields}

# When each phase of a trip began.
TRIP_TIMES = (
    "decided_h",
    "at_mine_h",
    "load_start_h",
    "load_end_h",
    "left_mine_h",
    "at_port_h",
    "unload_start_h",
    "unload_end_h",
    "free_h",
)


class Railways:
    """A batch of `count` independent railways, each paused until a free train is given a flow.

    `reset` and `step` write `observation`, `mask`, `reward` and `done` in place. A railway is done
    until it is first reset, and from the end of its episode until it is reset again.

    If the scenario has a `state` table, episodes start from it, and demand is not randomised. If it
    has a warm-up, they all start where that ends, and each draws its own demand.

    `calm` turns the disturbances off. Without `shaping`, the reward is the plain gain in value.
    Without `parking`, the mask ignores demand, so that trains work on after it is covered.
    Without `observe`, no forecast is made: the observation stays 0, and the reward is plain.
    `until_h` ends the episodes at another hour than the horizon, which routers still plan for.
    `trace` records each train's `passages` through the sections of the line.
    `feature_set` picks the observation's columns from `FEATURE_SETS`. Set 2 begins with set 1, and
    leaves the row of a masked flow at 0.
    """

    def __init__(
        self,
        scenario: Scenario,
        count: int,
        *,
        calm: bool = False,
        shaping: bool = True,
        parking: bool = True,
        observe: bool = True,
        until_h: float | None = None,
        trace: bool = False,
        feature_set: int = 1,
    ) -> None:
        if feature_set not in FEATURE_SETS:
            raise ValueError(f"feature_set must be one of {list(FEATURE_SETS)}, not {feature_set}.")
        self.scenario = scenario
        self.count = count
        network, program, self.bound_t = _prepare(scenario)
        units = feature_units(network, program)
        self.feature_names = FEATURE_SETS[feature_set]
        self._units = (*units, *guidance_units(units))[: len(self.feature_names)]
        self.reward_unit_t = float(units.gain)

        flows = len(scenario.flows)
        shape = (flows, len(self.feature_names))
        self.observation_space = spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, shape, np.float32)
        self.action_space: spaces.Discrete = spaces.Discrete(flows)

        disturbances = Disturbances() if calm else scenario.disturbances
        self._end_h = max(float(network.horizon_h if until_h is None else until_h), scenario.now_h)
        rules = Rules(
            end_h=self._end_h,
            transit_spread=disturbances.transit_spread,
            service_spread=disturbances.service_spread,
            demand_spread=disturbances.demand_spread,
            outage_every_h=disturbances.outage_every_h or np.inf,
            outage_h=disturbances.outage_h or 0.0,
            parking=bool(parking),
            observing=bool(observe),
            shaping=bool(shaping and observe),
            reward_unit_t=self.reward_unit_t,
        )
        self._network = network
        scales = 1 / np.array(self._units, np.float32)
        guide = _guide(scenario) if feature_set > 1 and observe else NO_GUIDE
        engine = Engine(network, program, rules, scales, count, trace, guide)
        self._states, self._outputs = engine.states, engine.outputs
        self.observation, self.mask, self.reward, self.done = engine.outputs
        self._tracer = Tracer(network, engine) if trace else None
        self._advance = self._tracer.advance if self._tracer else engine.advance
        snapshot = initial_conditions(scenario).snapshot
        self._opening = None if snapshot is None else opening_state(network, rules, snapshot)

    def reset(self, seeds: ArrayLike, where: ArrayLike | None = None) -> None:
        """Begin an episode on each selected railway. Its seed fixes every disturbance."""
        selected, seeds = self._selection(where), self._per_railway(seeds, np.int64, "seeds")
        if self._opening is None:
            self._advance(selected, seeds, BEGIN)
        else:
            self._resume(self._opening, 0, selected, seeds, RESUME if self.scenario.state else OPEN)

    def branch(self, source: "Railways", index: int, seeds: ArrayLike) -> None:
        """Copy railway `index` of `source` into every railway, and redraw each future from a seed.

        `source` must have the same scenario. None of its random draws for the future are copied.
        """
        seeds = self._per_railway(seeds, np.int64, "seeds")
        self._resume(
            source._states, range(source.count)[index], self._selection(None), seeds, RESUME
        )

    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> None:
        """Send each free train on a flow. A masked action becomes the first allowed flow."""
        self._advance(
            self._selection(where), self._per_railway(actions, np.int64, "actions"), DISPATCH
        )

    def park(self, where: ArrayLike | None = None) -> None:
        """Take each free train out of service for good."""
        self._advance(self._selection(where), np.zeros(self.count, np.int64), PARK)

    @property
    def train(self) -> np.ndarray:
        """[count]: the train that awaits a decision, from 0."""
        return self._states.episode["deciding"].copy()

    @property
    def is_next_order(self) -> np.ndarray:
        """[count]: whether this is the train's first decision of the episode."""
        return self._states.trains["trips"][np.arange(self.count), self.train] == 0

    @property
    def now_h(self) -> np.ndarray:
        """[count]: the hour of the decision."""
        return self._states.episode["now_h"].copy()

    def feature(self, name: str) -> np.ndarray:
        """[count, flows]: one feature, converted back to its natural unit, such as hours."""
        column = self.feature_names.index(name)
        return unsquash(self.observation[:, :, column]) * self._units[column]

    def results(self, where: ArrayLike | None = None) -> dict[str, np.ndarray]:
        """The totals so far of each selected railway."""
        selected = self._selection(where)
        return totals(self.scenario, self._network, self._states, selected)

    def flow_results(self) -> dict[str, np.ndarray]:
        """[count, flows]: each flow's demand in this episode, and its totals so far."""
        keys = "demand_t", "operated_t", "delivered_t"
        return {key: self._states.flows[key].copy() for key in keys}

    def demand_results(self) -> dict[str, np.ndarray]:
        """[count, rows of dated demand]: each row's tonnes, and how they have been filled so far.

        `late_h` is how long after the due time the last late load came.
        """
        return demand_totals(self.scenario, self._network, self._states)

    def passages(self, index: int = 0) -> dict[str, np.ndarray]:
        """Each passage of a train through a section since the reset, as `tracing` describes it."""
        if self._tracer is None:
            raise ValueError("Passages are recorded only by railways made with trace=True.")
        return self._tracer.passages(index)

    def as_scenario(self, index: int = 0) -> Scenario:
        """The scenario, with one railway's present as its `state` and only the remaining orders.

        The present is the time of the pending decision, or `until_h` once the episode is over.
        """
        now_h = self._end_h if self.done[index] else self.now_h[index]
        snapshot = take_snapshot(self._network, self._states, index, float(now_h))
        begun, references = self._states.trains["trips"][index].copy(), References(self.scenario)
        orders = []
        for order in self.scenario.orders:
            begun[train := references.train(order.train)] -= 1
            if begun[train] < 0:
                orders.append(order)
        state = state_table(self.scenario, self._network, snapshot)
        return validate_scenario(self.scenario.as_data() | {"state": state, "orders": orders})

    def latest_trips(self, index: Any = ...) -> dict[str, np.ndarray]:
        """[count, trains]: each train's latest flow and load, and the hour of each step.

        A train that has made no trip has flow -1, and a step not yet reached is NaN. `index` picks
        some of them, as it would from each array, and saves copying the rest.
        """
        trains = self._states.trains[index]
        began_h = np.where(trains["flow"][..., None] == NOBODY, np.nan, trains["began_h"])
        times = {name: began_h[..., phase] for phase, name in enumerate(TRIP_TIMES)}
        return {"flow": trains["flow"].copy(), "load_t": trains["load_t"].copy(), **times}

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._plain_arrays().items()}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        arrays = self._plain_arrays()
        for name, array in arrays.items():
            if name not in state or np.shape(state[name]) != array.shape:
                raise ValueError(f"The saved '{name}' is not from railways like these.")
        for name, array in arrays.items():
            array[...] = state[name]

    def _resume(
        self, source: State, index: int, selected: np.ndarray, seeds: np.ndarray, command: int
    ) -> None:
        for ours, theirs in zip(self._states[:-1], source[:-1], strict=True):
            ours[selected] = theirs[index]
        trains = len(self._network.trains)  # a calm source has no outage clocks after them
        self._states.event_h[selected, :trains] = source.event_h[index, :trains]
        self._advance(selected, seeds, command)

    def _plain_arrays(self) -> dict[str, np.ndarray]:
        """Views of all mutable state, with record arrays split by field for saving."""
        arrays: dict[str, np.ndarray] = {}
        for name, array in (self._states._asdict() | self._outputs._asdict()).items():
            if array.dtype.names and not array.size:
                continue  # unused by format 1, so that format's stored checkpoints lack it
            if array.dtype.names:
                arrays |= {f"{name}.{field}": array[field] for field in array.dtype.names}
            else:
                arrays[name] = array
        return arrays

    def _selection(self, where: ArrayLike | None) -> np.ndarray:
        return (
            np.ones(self.count, bool) if where is None else self._per_railway(where, bool, "where")
        )

    def _per_railway(self, values: ArrayLike, dtype: type, name: str) -> np.ndarray:
        """A checked copy, since the kernel checks no bounds and recompiles for other layouts."""
        array: np.ndarray = np.asarray(values).astype(dtype, casting="same_kind")
        if array.shape != (self.count,):
            raise ValueError(f"{name} must have shape ({self.count},), not {array.shape}.")
        return array


@functools.lru_cache(maxsize=8)
def _prepare(scenario: Scenario) -> tuple[Network, Program, float]:
    """The network, program and bound. The program is the whole month's, as in training."""
    network, running_start, _ = initial_conditions(scenario)
    program = solve_program(*remaining_work(network, running_start)[:2])
    lanes = with_traffic(network.lanes, program.link_h / network.horizon_h, len(network.trains))
    bound_t = upper_bound_t(scenario) if scenario.state else program.bound_t
    return network._replace(lanes=lanes), program, bound_t


@functools.lru_cache(maxsize=8)
def _guide(scenario: Scenario) -> Guide:
    network, running_start = _prepare(scenario)[0], initial_conditions(scenario).running_start
    return make_guide(*remaining_work(network, running_start)[:2])
