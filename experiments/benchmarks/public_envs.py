"""Public environments for `published.py`. Each needs its own package."""

import gymnasium


def repeat_previous() -> gymnasium.Env:
    from popgym.envs.repeat_previous import RepeatPreviousEasy

    return RepeatPreviousEasy()


def breakout() -> gymnasium.Env:
    from minatar.gym import BaseEnv

    return BaseEnv("breakout", use_minimal_action_set=True)
