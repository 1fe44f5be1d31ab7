"""Small runs in one process, whole or in parts."""

import rl_platform
from rl_platform.config import presets
from rl_platform.core.progress import Progress
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import make_factory


def tiny(env, algorithm, changes=None, **args):
    """Overrides that replace whatever a preset says of the task and the learner."""
    replay = {} if algorithm == "ppo" else {"warm_up": 50, "samples_per_insert": 8}
    replay |= {"critic_hidden": [16, 16]} if algorithm == "crossq" else {}
    return {
        "env": {"id": env if "-v" in env else f"tiny_envs:{env}", "args": args, "normalise": False},
        "algorithm": {"name": algorithm, "batch": 32, "learning_rate": 0.01, **replay},
        "network": {"hidden": [16], "activation": "relu"},
        "collect": {"envs": 4, "fragment": 16},
        "evaluation": {"episodes": 10, "validation_episodes": 10},
        **(changes or {}),
    }


def train(changes, out, steps=200, **options):
    return rl_platform.train("bench-ppo-cartpole", changes, steps=steps, out=out, **options)


def factory_for(changes, preset="bench-ppo-cartpole"):
    settings = presets.resolve(preset, changes, steps=10**9)
    return make_factory(settings, open_task(settings))


class Loop:
    """A collector and a learner, taking turns."""

    def __init__(self, changes, preset="bench-ppo-cartpole"):
        self.factory = factory_for(changes, preset)
        envs = range(self.factory.settings.collect.envs)
        self.learner = self.factory.learner()
        self.collector = self.factory.collector(envs, (0, 0))
        self.algorithm, self.policy = self.learner.algorithm, self.learner.algorithm.policy
        self.progress, self.episodes = Progress(), []

    def collect(self):
        return self.collector.collect(self.learner.weights(), self.progress)

    def run(self, steps):
        goal = self.progress.steps + steps
        while self.progress.steps < goal:
            self.result, _ = self.learner.learn(self.progress, self.collect())
            self.progress = self.progress.plus(self.result.steps, len(self.result.episodes), 0)
            self.episodes += self.result.episodes
        return self
