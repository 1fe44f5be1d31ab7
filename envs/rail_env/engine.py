"""The arrays of a batch of railways, bound to the compiled kernel."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof

from rail_env.kernel.batch import Outputs, advance
from rail_env.kernel.forecast import blank_forecast
from rail_env.kernel.guidance import NO_GUIDE, Guide
from rail_env.kernel.state import PASSAGE, Rules, blank_states
from rail_env.network import Network
from rail_env.program import Program


class Engine:
    def __init__(
        self,
        network: Network,
        program: Program,
        rules: Rules,
        scales: np.ndarray,
        count: int,
        trace: bool = False,
        guide: Guide = NO_GUIDE,
    ) -> None:
        flows = len(network.flows)
        self.states = blank_states(network, rules, count)
        self.outputs = Outputs(
            observation=np.zeros((count, flows, len(scales)), np.float32),
            mask=np.zeros((count, flows), bool),
            reward=np.zeros(count, np.float32),
            done=np.ones(count, bool),
        )
        turns = len(network.lanes) if trace else 0  # a trip passes each lane at most once
        self.passages = np.zeros((count, len(network.trains), turns), PASSAGE)
        working = self.states, blank_forecast(network), self.outputs, self.passages
        guide = guide._replace(
            flow_lag=guide.flow_lag.copy(), terminal_lag=guide.terminal_lag.copy()
        )
        self._arguments = network, program, guide, rules, scales, *working

    def advance(self, selected: np.ndarray, inputs: np.ndarray, command: int) -> None:
        """Run `kernel.batch.advance`, unchecked: pass contiguous arrays of bool and int64."""
        self._kernel(*self._arguments, selected, inputs, command)

    @functools.cached_property
    def _kernel(self) -> Callable[..., None]:
        """The kernel for these argument types. Numba's dispatch takes ten times a step's time."""
        arguments = *self._arguments, np.zeros(1, bool), np.zeros(1, np.int64), 0
        return advance.compile(tuple(map(typeof, arguments)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}
