"""Operations problems with published optima, and the rules that people use on them."""

import gymnasium
import numpy as np


class CrissCross(gymnasium.Env):
    """Dai and Gluzman's (2022) network, uniformised. The action is server 1's class."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (3,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, second_rate=1.5, events=5000):
        self.rate, self.events = 0.9 + 0.9 + 2 + second_rate, events

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.jobs, self.event = [0, 0, 0], 0
        return np.zeros(3, np.float32), {}

    def step(self, action):
        jobs, draw = self.jobs, self.rate * self.np_random.random()
        if draw < 1.8:
            jobs[0 if draw < 0.9 else 2] += 1
        elif draw >= 3.8:
            jobs[1] = max(jobs[1] - 1, 0)
        elif jobs[0] and (action == 0 or not jobs[2]):
            jobs[0], jobs[1] = jobs[0] - 1, jobs[1] + 1
        elif jobs[2]:
            jobs[2] -= 1
        self.event += 1
        return np.array(jobs, np.float32), -sum(jobs), False, self.event == self.events, {}


def class_one_first(observation):
    return 0


def capped_base_stock_for_ten(observation):
    return min(max(54 - observation.sum(), 0), 4)


class JobShop(gymnasium.Env):
    """Dispatches random 15 x 15 shops, or a given one, with no delay. The return is -makespan."""

    size = 15
    feature_names = (
        "work_left",
        "duration",
        "operations_left",
        "machine_load",
        "next_wait",
        "idle",
    )
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size, len(feature_names)))
    action_space = gymnasium.spaces.Discrete(size)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        n, rng = self.size, self.np_random
        order = rng.permuted(np.tile(np.arange(n), (n, 1)), axis=1)
        durations, machines = options or (rng.integers(1, 100, (n, n)), order)
        self.durations, self.machines = (np.pad(x, ((0, 0), (0, 2))) for x in (durations, machines))
        self.done, self.job_free, self.machine_free = np.zeros((3, n), int)
        self.work = self.durations.sum(axis=1)
        self.load = np.bincount(self.machines.ravel(), self.durations.ravel())
        return self._advance()

    def step(self, action):
        self._start(action)
        observation, info = self._advance()
        is_over = not self.work.any()
        return observation, -self.job_free.max() * is_over, is_over, False, info

    def _start(self, job):
        machine, duration = self.machines[job, self.done[job]], self.durations[job, self.done[job]]
        end = max(self.job_free[job], self.machine_free[machine]) + duration
        self.job_free[job] = self.machine_free[machine] = end
        self.done[job] += 1
        self.work[job] -= duration
        self.load[machine] -= duration

    def _advance(self):
        """Start operations until several jobs wait for one machine."""
        jobs = np.arange(self.size)
        while True:
            machine = self.machines[jobs, self.done]
            start = np.where(
                self.work, np.maximum(self.job_free, self.machine_free[machine]), 10**6
            )
            first = start.argmin()
            waiting = (start == start[first]) & (machine == machine[first])
            if waiting.sum() > 1 or not self.work.any():
                break
            self._start(first)
        duration, then = self.durations[jobs, self.done], self.machines[jobs, self.done + 1]
        wait = self.machine_free[then] - start - duration
        left = self.size - self.done
        columns = self.work, duration, left, self.load[then], wait, start - self.job_free
        return np.array(columns, np.float32).T * waiting[:, None], {"action_mask": waiting}


def most_work_remaining(observation, mask):
    return np.where(mask, observation[:, 0], -1).argmax()
