"""What a forked command has already imported. Ray reads its environment on import, so it waits."""

import gc

import numba

import rl_platform.cli
import rl_platform.tasks.city.task
import rl_platform.tasks.rail.task
import rl_platform.tasks.user.task
import rl_platform.training.launch  # noqa: F401

numba.njit(lambda: 0)()
gc.freeze()
