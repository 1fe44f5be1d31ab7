"""Short RLlib runs, in one process because importing RLlib is slow."""

import sys

import rl_platform

SMALL = {
    "algorithm.name": "rllib",
    "collect.envs": 1,
    "evaluation": {"episodes": 2, "validation_episodes": 2},
    "output.metrics_every_s": 0.001,
}
PPO = {"train_batch_size_per_learner": 100, "num_epochs": 1, "minibatch_size": 50}
DQN = {"num_steps_sampled_before_learning_starts": 40, "min_sample_timesteps_per_iteration": 50}

district = SMALL | {"env.dataset": sys.argv[1], "algorithm.config": PPO}
rl_platform.train("mappo-citylearn", district, actors=0, steps=100, out="district")
rl_platform.resume("district", steps=200)
for name, config in {"PPO": PPO, "DQN": DQN}.items():
    chosen = {"env.id": "tiny_envs:Strict", "algorithm.id": name, "algorithm.config": config}
    rl_platform.train("ppo", SMALL | chosen, actors=0, steps=50, out=name)
