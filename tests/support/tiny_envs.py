"""Environments whose right answers are known."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Counter(gymnasium.Env):
    """Shows (episode, t), and pays t. Episodes last 3, 5 and 7 steps, and odd ones are cut off."""

    observation_space = spaces.Box(0, np.inf, (2,))
    action_space = spaces.Discrete(2)
    episode = -1

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = self.episode + 1, 0
        return np.array([self.episode, 0], np.float32), {}

    def step(self, action):
        self.t += 1
        over, cut_off = self.t == self.length(self.episode), self.episode % 2 == 1
        observation = np.array([self.episode, self.t], np.float32)
        return observation, self.t, over and not cut_off, over and cut_off, {}

    @staticmethod
    def length(episode):
        return (3, 5, 7)[episode % 3]


class Constant(gymnasium.Env):
    """Pays 1 for ever, with no clock to see."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, continuous=False, nan_at=None, field="observation"):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.nan_at, self.field = nan_at, field

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.t += 1
        values = {"observation": 1.0, "reward": 1.0}
        if self.t == self.nan_at:
            values[self.field] = np.nan
        return np.full(1, values["observation"], np.float32), values["reward"], False, False, {}


class Strict(gymnasium.Env):
    """Raises on a forbidden action, and allows none once it is over. The highest allowed pays."""

    action_space = spaces.Discrete(4)

    def __init__(self, mask_in="info"):
        self.mask_in, bits = mask_in, spaces.MultiBinary(4)
        self.observation_space = spaces.Dict(action_mask=bits) if mask_in == "observation" else bits
        if mask_in == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self._deal()

    def step(self, action):
        if not self.mask[action]:
            raise RuntimeError(f"Action {action} is forbidden.")
        self.t, reward = self.t + 1, float(action == np.flatnonzero(self.mask)[-1])
        observation, info = self._deal()
        return observation, reward, self.t == 4, False, info

    def _deal(self):
        self.mask = np.zeros(4, np.int8)
        if self.t < 4:
            self.mask[self.np_random.choice(4, 2, replace=False)] = 1
        if self.mask_in == "observation":
            return {"action_mask": self.mask}, {}
        return self.mask, {"action_mask": self.mask} if self.mask_in == "info" else {}


class FarFromZero(gymnasium.Env):
    """Observations lie near 1,000. The best action, within 10 to 20, is 15 + their offset."""

    observation_space = spaces.Box(996, 1004, (1,))
    action_space = spaces.Box(10, 20, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(996, 1004, 1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        assert action in self.action_space
        return self.seen, -float(abs(action - (self.seen - 985))[0]), True, False, {}


SPACES = {
    "scalar": lambda: spaces.Box(-1, 1, ()),
    "matrix": lambda: spaces.Box(-2, 3, (2, 3), np.float64),
    "image": lambda: spaces.Box(0, 255, (4, 4, 3), np.uint8),
    "whole": lambda: spaces.Box(-5, 5, (2,), np.int64),
    "unbounded": lambda: spaces.Box(-np.inf, np.inf, (2,)),
    "discrete": lambda: spaces.Discrete(3, start=-1),
    "multi-discrete": lambda: spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 5]]),
    "multi-binary": lambda: spaces.MultiBinary([2, 2]),
    "tuple": lambda: spaces.Tuple([spaces.Discrete(4), spaces.Box(0, 1, (2,))]),
    "dict": lambda: spaces.Dict(b=SPACES["tuple"](), a=SPACES["multi-binary"]()),
    "text": lambda: spaces.Text(5),
    "sequence": lambda: spaces.Sequence(spaces.Discrete(2)),
}


class AnySpaces(gymnasium.Env):
    """Insists that each action lies in its space."""

    def __init__(self, observation="matrix", action="discrete"):
        self.observation_space, self.action_space = SPACES[observation](), SPACES[action]()

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space, action
        self.t += 1
        return self.observation_space.sample(), 1.0, self.t == 3, False, {}


class Team(ParallelEnv):
    """Each agent is paid for matching the sign that it sees. Agent i may leave i steps early."""

    def __init__(self, agents=2, continuous=True, leaving=False):
        self.possible_agents = [f"agent {i}" for i in range(agents)]
        self.continuous, self.leaving = continuous, leaving

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, (1,)) if self.continuous else spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.rng, self.t, self.agents = np.random.default_rng(seed), 0, list(self.possible_agents)
        return self._deal(), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.t += 1
        moves = {a: x[0] if self.continuous else 2 * x - 1 for a, x in actions.items()}
        rewards = {agent: float(move * self.signs[agent][0]) for agent, move in moves.items()}
        over = {a: self.t == 5 - self.leaving * self.possible_agents.index(a) for a in self.agents}
        observations, nothing = self._deal(), dict.fromkeys(over, False)
        self.agents = [agent for agent in self.agents if not over[agent]]
        return observations, rewards, over, nothing, {agent: {} for agent in over}

    def _deal(self):
        self.signs = {a: self.rng.choice([-1, 1], 1).astype(np.float32) for a in self.agents}
        return self.signs


class Scaled(gymnasium.RewardWrapper):
    def __init__(self, env, factor, offset=0):
        super().__init__(env)
        self.factor, self.offset = factor, offset

    def reward(self, reward):
        return self.factor * reward + self.offset


gymnasium.register("RegisteredConstant-v0", Constant, max_episode_steps=6)


class Faulty(Constant):
    """Has one of the mistakes that are common in a first environment."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        if fault == "no seed":
            self.reset = lambda: (np.ones(1), {})

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return {
            "four parts": (observation, reward, False, {}),
            "reward vector": (observation, [1, 2], *rest),
            "wide observation": (np.ones(3), reward, *rest),
            "deep observation": (np.ones((1, 1)), reward, *rest),
        }[self.fault]


def always_the_same(env=Constant()):  # noqa: B008
    return env


class Recall(gymnasium.Env):
    """Shows a sign once, and pays for naming it two steps later."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.bit = 0, self.np_random.integers(2)
        return np.float32([2 * self.bit - 1]), {}

    def step(self, action):
        self.t += 1
        over = self.t == 3
        return np.zeros(1, np.float32), float(over and action == self.bit), over, False, {}


class Spot(gymnasium.Env):
    """Pays for naming the lit half of an image, or the other if a switch beside it is on."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(6, 6, 3), switch=False, dtype="uint8"):
        self.image = spaces.Box(0, 1 if dtype == "bool" else 255, tuple(shape), dtype)
        both = spaces.Dict(a_switch=spaces.Box(0, 1000, (1,)), image=self.image)
        self.observation_space, self.has_switch = both if switch else self.image, switch

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        half, switch = self.np_random.integers(2, size=2) * (1, self.has_switch)
        image = np.zeros(self.image.shape, self.image.dtype)
        np.array_split(image, 2, axis=1)[half][:] = self.image.high.max()
        self.seen = (
            {"a_switch": np.float32([0.5 + switch]), "image": image} if self.has_switch else image
        )
        self.answer = half ^ switch
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.answer), True, False, {}


class Dial(gymnasium.Env):
    """Pays for pressing the button that it shows, with the dial at 3 times its number."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Dict(a_dial=spaces.Box(0, 10, (1,)), button=spaces.Discrete(2, start=1))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(2))
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        miss = abs(action["a_dial"][0] - 3 * (self.shown + 1)) / 5
        return self.shown, float(action["button"] == self.shown + 1) - miss, True, False, {}


def counters(num_envs, mode):
    return gymnasium.vector.SyncVectorEnv([lambda: counter(mode)] * num_envs, autoreset_mode=mode)


def counter(mode):
    env = Counter()
    env.metadata = {}  # or a vector form would write its mode into that of every environment
    return env


gymnasium.register("VectorCounter-v0", counter, vector_entry_point=counters)
