"""The check that an environment reports a constraint's cost."""

from typing import Any

import gymnasium
import numpy as np

from rl_platform.errors import UserError
from rl_platform.spaces import find_mask


def require_cost(env: Any, key: str, name: str) -> None:
    """By taking one step."""
    observation, info = env.reset(seed=0)
    if isinstance(env, gymnasium.Env):
        infos = [env.step(_allowed(env.action_space, observation, info))[-1]]
    else:
        actions = {
            agent: _allowed(env.action_space(agent), observation[agent], info.get(agent, {}))
            for agent in env.agents
        }
        infos = list(env.step(actions)[-1].values())
    costs = [np.asarray(each[key]) for each in infos if key in each]
    if not costs or any(cost.ndim or cost.dtype.kind not in "biuf" for cost in costs):
        raise UserError(
            f"env.cost: a step of {name} gives no number as info['{key}']. Report one in every "
            "step, or set env.cost to the key that holds it."
        )


def _allowed(space: gymnasium.Space, observation: Any, info: dict[str, Any]) -> Any:
    mask = find_mask(observation, info)
    if mask is None or not isinstance(space, gymnasium.spaces.Discrete):
        return space.sample()
    return space.sample(np.asarray(mask, np.int8))
