"""Small environments with known best actions, and rules for them."""

import random
import threading

import gymnasium
import numpy as np
from gymnasium import spaces


class Guess(gymnasium.Env):
    """Shows a number from 0 to 2, and pays 1 for repeating it, plus luck that no action changes."""

    observation_space = spaces.Dict({"number": spaces.Discrete(3), "noise": spaces.Box(0, 1, (1,))})
    action_space = spaces.Discrete(3)

    def __init__(self, masked=False, locked=False):
        self.masked, self.lock = masked, threading.Lock() if locked else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show()

    def step(self, action):
        self.steps += 1
        reward = self.pay(action) + self.np_random.normal()
        observation, info = self.show()
        return observation, reward, self.steps == 10, False, info

    def pay(self, action):
        assert not (self.masked and action == (self.number + 1) % 3)
        return float(action == self.number)

    def show(self):
        self.number = int(self.np_random.integers(3))
        info = {"action_mask": np.arange(3) != (self.number + 1) % 3} if self.masked else {}
        return {"number": self.number, "noise": self.np_random.random(1, np.float32)}, info


class GuessTwice(Guess):
    action_space = spaces.MultiDiscrete([3, 3], start=[1, 0])

    def pay(self, action):
        return (int(action[0] - 1 == self.number) + int(action[1] == self.number)) / 2


class Aim(Guess):
    action_space = spaces.Box(-1, 4, (1,))

    def pay(self, action):
        return 1 - abs(float(action[0]) - self.number)


class GuessAndAim(Guess):
    action_space = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 4, (1,))])

    def pay(self, action):
        return (int(action[0] == self.number) + 1 - abs(float(action[1][0]) - self.number)) / 2


def right(observation):
    return observation["number"]


def timid(observation, most=1):
    """Wrong for one number in three."""
    return min(observation["number"], most)


def timid_twice(observation):
    return [timid(observation) + 1, timid(observation)]


def timid_both(observation):
    return timid(observation), [timid(observation)]


def first_allowed(observation, mask):
    return np.argmax(mask)


def too_high(observation):
    return 3


def next_number(observation):
    return (observation["number"] + 1) % 3


def broken(observation):
    return observation["stock"]


def rail_rule(observation, mask):
    from rail_env import FEATURES

    assert observation.shape == (len(mask), len(FEATURES))
    return int(np.where(mask, observation[:, 0], np.inf).argmin())


class Delayed(gymnasium.Env):
    """Investing costs 1 now and pays 3 after `delay` steps, which the observation never shows."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, delay=40, luck="own"):
        self.delay, self.luck, self.rng = delay, luck, random.Random()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.due = [0] * self.delay
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.due.append(3 * action)
        source = {"own": self.np_random, "attribute": self.rng, "global": np.random}[self.luck]
        draws = [source.random() for _ in range(1 + action)]  # so an action shifts the stream
        return np.zeros(1, np.float32), self.due.pop(0) - action + draws[0], False, False, {}


class Entangled(Delayed):
    """A copy's closure still changes the original."""

    def reset(self, *, seed=None, options=None):
        self.invest = lambda action: self.due.append(3 * action) or self.due.pop(0)
        return super().reset(seed=seed)

    def step(self, action):
        return np.zeros(1, np.float32), self.invest(action), False, False, {}


class Forgetful(Delayed, gymnasium.utils.EzPickle):
    """A copy is built anew from the constructor's arguments."""

    def __init__(self):
        Delayed.__init__(self, delay=3)
        gymnasium.utils.EzPickle.__init__(self)
        self.due = [0] * 3
