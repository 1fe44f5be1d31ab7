"""Rebuilds frame stacks from single frames, so that each frame is sent and stored once."""

from typing import Any

import numpy as np

from rl_platform.core.spaces.images import FrameStack
from rl_platform.experience.fragment import Fragment


def restacked(frames: Any, rows: Any, age: Any, stride: int, stack: FrameStack, lags: Any) -> Any:
    """The stacked observations at these rows of `frames`, in which a step is `stride` rows.

    `age` is each row's step in its episode. `lags` is `size - 1, ..., 1, 0`. Works on arrays and on
    tensors.
    """
    age = age[:, None]
    reach = lags - (lags - age) * (lags > age)  # no further back than the episode's first frame
    stacks = frames[(rows[:, None] - stride * reach) % len(frames)]
    if stack.zero_padded:
        stacks *= (lags <= age).reshape(*reach.shape, *[1] * (frames.ndim - 1))
    return stacks.swapaxes(1, 2)


def whole_observations(fragment: Fragment, stack: FrameStack | None) -> np.ndarray:
    """A fragment's observations with their stacks rebuilt, `[time, env, agent, ...]`."""
    if stack is None:
        return fragment.observation
    assert fragment.age is not None
    assert fragment.earlier_frames is not None
    (time, envs), lags = fragment.age.shape, np.arange(stack.size)[::-1]
    frames = np.concatenate([fragment.earlier_frames, fragment.observation])
    frames = frames.reshape(len(frames) * envs, *frames.shape[2:])
    rows = np.arange(len(frames) - time * envs, len(frames))
    stacks = restacked(frames, rows, fragment.age.ravel(), envs, stack, lags)
    return stacks.reshape(time, envs, *stacks.shape[1:])
