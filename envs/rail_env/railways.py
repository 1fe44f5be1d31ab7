"""Many copies of one scenario, stepped together."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rail_env.kernel.batch import BEGIN, DISPATCH, PARK, RESUME, Outputs, advance
from rail_env.kernel.features import FEATURE_LIMIT, FEATURES, feature_units, unbend
from rail_env.kernel.forecast import blank_forecast
from rail_env.kernel.state import NOBODY, Rules, State, blank_states
from rail_env.network import Network, build_network
from rail_env.opening import opening_state
from rail_env.program import Program, solve_program
from rail_env.scenario import Scenario
from rail_env.schema import Disturbances
from rail_env.snapshot import read_snapshot
from rail_env.worth import ceiling_t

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
    """`count` independent railways, each stopped where one of its trains needs a flow.

    `reset` and `step` write `observation`, `mask`, `reward` and `done` in place. A railway is done
    until it is first reset, and from the end of its episode until it is reset again.

    Episodes of a scenario with a `state` table begin there, with the demand as written.

    `calm` turns the disturbances off. Without `shaping`, the reward is the plain gain in value.
    Without `parking`, the mask ignores demand, so that trains work on after it is covered.
    """

    def __init__(
        self,
        scenario: Scenario,
        count: int,
        *,
        calm: bool = False,
        shaping: bool = True,
        parking: bool = True,
    ) -> None:
        self.scenario = scenario
        self.count = count
        network, program, self.bound_t = _prepare(scenario)
        self._units = feature_units(network, program)
        self.reward_unit_t = float(self._units.gain)

        flows = len(scenario.flows)
        shape = (flows, len(FEATURES))
        self.observation_space = spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, shape, np.float32)
        self.action_space: spaces.Discrete = spaces.Discrete(flows)
        self.observation = np.zeros((count, *shape), np.float32)
        self.mask = np.zeros((count, flows), bool)
        self.reward = np.zeros(count, np.float32)
        self.done = np.ones(count, bool)

        disturbances = Disturbances() if calm else scenario.disturbances
        rules = Rules(
            transit_spread=disturbances.transit_spread,
            service_spread=disturbances.service_spread,
            demand_spread=disturbances.demand_spread,
            outage_every_h=disturbances.outage_every_h or np.inf,
            outage_h=disturbances.outage_h or 0.0,
            parking=bool(parking),
            shaping=bool(shaping),
            reward_unit_t=self.reward_unit_t,
        )
        self._network = network
        self._states = blank_states(network, rules, count)
        self._opening = None
        if scenario.state:
            snapshot = read_snapshot(scenario, scenario.state, network)
            self._opening = opening_state(network, rules, snapshot)
        self._outputs = Outputs(self.observation, self.mask, self.reward, self.done)
        scales = 1 / np.array(self._units, np.float32)
        self._advance = functools.partial(
            advance,
            network,
            program,
            rules,
            scales,
            self._states,
            blank_forecast(network),
            self._outputs,
        )

    def reset(self, seeds: ArrayLike, where: ArrayLike | None = None) -> None:
        """Begin an episode on each selected railway. Its seed fixes every disturbance."""
        selected, seeds = self._selection(where), self._one_each(seeds, np.int64, "seeds")
        if self._opening is None:
            self._advance(selected, seeds, BEGIN)
        else:
            self._resume(self._opening, 0, selected, seeds)

    def branch(self, source: "Railways", index: int, seeds: ArrayLike) -> None:
        """Make every railway a copy of one of `source`, with the future that its seed draws.

        `source` has the same scenario. Nothing of its own future is carried over.
        """
        seeds = self._one_each(seeds, np.int64, "seeds")
        self._resume(source._states, range(source.count)[index], self._selection(None), seeds)

    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> None:
        """Send each free train on a flow. A masked action becomes the first allowed flow."""
        self._advance(
            self._selection(where), self._one_each(actions, np.int64, "actions"), DISPATCH
        )

    def park(self, where: ArrayLike | None = None) -> None:
        """Take each free train out of service for good."""
        self._advance(self._selection(where), np.zeros(self.count, np.int64), PARK)

    @property
    def train(self) -> np.ndarray:
        """[count]: the train that awaits a decision, from 0."""
        return self._states.episode["deciding"].copy()

    @property
    def now_h(self) -> np.ndarray:
        """[count]: the hour of the decision."""
        return self._states.episode["now_h"].copy()

    def feature(self, name: str) -> np.ndarray:
        """[count, flows]: one of `FEATURES`, back in its own unit (hours, tonnes or loads)."""
        column = FEATURES.index(name)
        return unbend(self.observation[:, :, column]) * self._units[column]

    def results(self, where: ArrayLike | None = None) -> dict[str, np.ndarray]:
        """The totals so far of each selected railway."""
        flows = self._states.flows[self._selection(where)]
        met_t = np.minimum(flows["delivered_t"], flows["demand_t"])
        return {
            "value_t": (met_t * self._network.flows["priority"]).sum(axis=1),
            "operated_t": flows["operated_t"].sum(axis=1),
            "delivered_t": flows["delivered_t"].sum(axis=1),
            "demand_met_t": met_t.sum(axis=1),
            "demand_met": met_t.sum(axis=1) / flows["demand_t"].sum(axis=1),
        }

    def flow_results(self) -> dict[str, np.ndarray]:
        """[count, flows]: each flow's demand in this episode, and its totals so far."""
        keys = "demand_t", "operated_t", "delivered_t"
        return {key: self._states.flows[key].copy() for key in keys}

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

    def _resume(self, source: State, index: int, selected: np.ndarray, seeds: np.ndarray) -> None:
        for ours, theirs in zip(self._states[:-1], source[:-1], strict=True):
            ours[selected] = theirs[index]
        trains = len(self._network.trains)  # a calm source has no outage clocks after them
        self._states.event_h[selected, :trains] = source.event_h[index, :trains]
        self._advance(selected, seeds, RESUME)

    def _plain_arrays(self) -> dict[str, np.ndarray]:
        """Views of all that changes, with records split by field so that any format holds them."""
        arrays: dict[str, np.ndarray] = {}
        for name, array in (self._states._asdict() | self._outputs._asdict()).items():
            if array.dtype.names:
                arrays |= {f"{name}.{field}": array[field] for field in array.dtype.names}
            else:
                arrays[name] = array
        return arrays

    def _selection(self, where: ArrayLike | None) -> np.ndarray:
        return np.ones(self.count, bool) if where is None else self._one_each(where, bool, "where")

    def _one_each(self, values: ArrayLike, dtype: type, name: str) -> np.ndarray:
        """A fresh array: the kernel checks no bounds, and would recompile for another layout."""
        array: np.ndarray = np.asarray(values).astype(dtype, casting="same_kind")
        if array.shape != (self.count,):
            raise ValueError(f"{name} must have shape ({self.count},), not {array.shape}.")
        return array


@functools.lru_cache(maxsize=8)
def _prepare(scenario: Scenario) -> tuple[Network, Program, float]:
    """Features follow the whole month's program, as in training, even from a `state` on."""
    network = build_network(scenario)
    program = solve_program(network)
    return network, program, ceiling_t(scenario) if scenario.state else program.bound_t
