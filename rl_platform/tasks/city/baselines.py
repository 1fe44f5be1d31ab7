"""What a district's controller is set beside while it trains."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

from citylearn_env import DatasetError, MakeAct
from citylearn_env.controllers.baselines import RULES
from citylearn_env.controllers.user import by_name
from rl_platform.core.errors import as_user_error
from rl_platform.core.user_code import import_callable
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import play
from rl_platform.tasks.city.envs import CityEnvs
from rl_platform.workers.baselines import Baseline


def validation_baselines(
    make_envs: Callable[[int], Envs], own: Iterable[str]
) -> dict[str, Baseline]:
    """Our controllers and the user's, with the rewards that the policy is validated on."""
    ours: dict[str, Baseline] = {name: partial(_returns, each) for name, each in RULES.items()}
    return ours | {name: partial(_in_turn, make_envs, name) for name in own}


def _returns(make_act: MakeAct, envs: Envs, seeds: range, max_steps: int | None) -> list[float]:
    with as_user_error(DatasetError):
        act = make_act(cast(CityEnvs, envs).districts)
        episodes = play(envs, lambda seen, mask, state: (act(seen), None), seeds, max_steps)
    return [episode["return"] for episode in episodes]


def _in_turn(
    make_envs: Callable[[int], Envs],
    name: str,
    envs: Envs,
    seeds: range,
    max_steps: int | None,
) -> list[float]:
    """A user's controller may keep state, so it plays one episode at a time, each afresh."""
    alone, make_act = make_envs(1), by_name(import_callable(name, "env.baselines"), name)
    return [_returns(make_act, alone, range(seed, seed + 1), max_steps)[0] for seed in seeds]
