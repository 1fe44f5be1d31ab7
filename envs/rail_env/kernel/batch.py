"""Many railways in one call, so that Python's overhead is paid once for all of them."""

from typing import NamedTuple

import numpy as np

from rail_env.kernel.demand import draw_demand
from rail_env.kernel.events import (
    begin_episode,
    dispatch,
    first_allowed,
    may_serve,
    park,
    redraw_future,
    run_to_decision,
)
from rail_env.kernel.features import delivered_value_t, expected_value_t, write_observation
from rail_env.kernel.forecast import Forecast, update_forecast
from rail_env.kernel.guidance import Guide, write_guided_observation
from rail_env.kernel.jit import entry_point, inlined
from rail_env.kernel.state import NOBODY, Rules, State, one_of
from rail_env.network import Network
from rail_env.program import Program

# Commands. BEGIN starts a new episode. RESUME continues from the present state, and OPEN does so
# with newly drawn demand. These three take seeds, and DISPATCH takes actions.
BEGIN, OPEN, RESUME, DISPATCH, PARK, GO_ON = range(6)


class Outputs(NamedTuple):
    observation: np.ndarray
    mask: np.ndarray
    reward: np.ndarray
    done: np.ndarray


@entry_point
def advance(
    network: Network,
    program: Program,
    guide: Guide,
    rules: Rules,
    scales: np.ndarray,
    states: State,
    forecast: Forecast,
    outputs: Outputs,
    passages: np.ndarray,
    selected: np.ndarray,
    inputs: np.ndarray,
    command: int,
) -> None:
    """Carry out a command on the selected railways, and bring them to their next decision.

    `passages` is [railway, train, turn], and is empty unless tracing is on.

    The commands share one function because each would otherwise compile the whole kernel.
    """
    for index in range(len(selected)):
        if not selected[index]:
            continue
        state = one_of(states, index)
        if command == BEGIN:
            begin_episode(network, rules, state, inputs[index])
        elif command <= RESUME:
            redraw_future(rules, state, inputs[index])
        elif outputs.done[index]:
            outputs.reward[index] = 0
            continue
        elif command == DISPATCH:
            dispatch(network, rules, state, _allowed_flow(network, rules, state, inputs[index]))
        elif command == PARK:
            park(state, state.episode.deciding)
        if command <= OPEN:
            draw_demand(network, rules, state)
        run_to_decision(network, rules, state, passages[index])

        done = state.episode.deciding == NOBODY
        outputs.done[index] = done
        observation, mask = outputs.observation[index], outputs.mask[index]
        if done:
            observation[:] = 0
            mask[:] = False
        else:
            for flow in range(len(mask)):
                mask[flow] = may_serve(network, rules, state, state.episode.deciding, flow)
            if rules.observing:
                update_forecast(network, state, forecast)
                if guide.steps_per_h:
                    write_guided_observation(
                        network, program, guide, state, forecast, scales, mask, observation
                    )
                else:
                    write_observation(network, program, state, forecast, scales, observation)

        if rules.shaping and not done:
            potential_t = expected_value_t(network, program, state, forecast)
        else:
            potential_t = delivered_value_t(network, state)
        gain_t = 0.0 if command <= RESUME else potential_t - state.episode.potential_t
        outputs.reward[index] = gain_t / rules.reward_unit_t
        state.episode.potential_t = potential_t


@inlined
def _allowed_flow(network: Network, rules: Rules, state: State, action: int) -> int:
    train = state.episode.deciding
    if 0 <= action < len(network.flows) and may_serve(network, rules, state, train, action):
        return action
    return first_allowed(network, rules, state, train)
