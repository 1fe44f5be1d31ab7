"""A prioritized draw of 512 from a million CartPole-sized steps and its update, beside cpprb."""

import timeit
from statistics import median

import numpy as np
from cpprb import PrioritizedReplayBuffer

from rl_platform.config.learning import ReplaySettings
from rl_platform.experience.fragment import Fragment
from rl_platform.experience.n_step import ReturnWindow
from rl_platform.experience.replay import Replay

SLOTS, ENVS, BATCH, CALLS = 1000, 1000, 512, 500
rng = np.random.default_rng(0)
observation = rng.random((SLOTS, ENVS, 1, 4), np.float32)
errors = rng.random(BATCH, np.float32)

ours = Replay(ReplaySettings(kind="prioritized", capacity=SLOTS * ENVS), range(ENVS), 1, SLOTS)
valid = np.ones((SLOTS, ENVS, 1), bool)
action, reward = np.zeros((*valid.shape, 1), np.int64), valid.astype(np.float32)
fragment = Fragment(range(ENVS), 0, observation, action, reward, ~valid, valid)
fragment.returns = ReturnWindow(1, 0.99).release(fragment)
ours.add(fragment)

fields = {"obs": {"shape": 4}, "next_obs": {"shape": 4}, "act": {}, "rew": {}, "done": {}}
theirs = PrioritizedReplayBuffer(SLOTS * ENVS, fields, alpha=0.6)
seen, scalars = observation.reshape(-1, 4), reward.ravel()
theirs.add(obs=seen, next_obs=seen, act=scalars, rew=scalars, done=scalars)


def our_round() -> None:
    ours.update(ours.draw(BATCH, rng), errors)


def their_round() -> None:
    theirs.update_priorities(theirs.sample(BATCH, beta=0.4)["indexes"], errors)


our_round()
rounds = [
    [timeit.timeit(f, number=CALLS) / CALLS for f in (our_round, their_round)] for _ in range(7)
]
our_s, their_s = (median(times) for times in zip(*rounds, strict=True))
print(f"ours {our_s * 1e6:.0f} µs, cpprb {their_s * 1e6:.0f} µs: {their_s / our_s:.1f}× faster")
