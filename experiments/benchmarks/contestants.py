"""The same training in each library: `python contestants.py LIBRARY WORK SECONDS`.

Prints steps a second, after a warm-up. All use 16 CartPoles, one thread and no evaluation.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

ENVS = 16
HIDDEN = {"dqn-256": [256, 256], "dqn-64": [64, 64], "ppo": [64, 64]}
WARM_UP_S = 2

Advance = Callable[[], int]  # trains a little, and returns the steps so far


def steady_rate(advance: Advance, seconds: float) -> float:
    advance()
    marks = []
    for length in (WARM_UP_S, seconds):
        end = time.perf_counter() + length
        while time.perf_counter() < end:
            steps = advance()
        marks.append((steps, time.perf_counter()))
    return (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])


def ours(work: str, seconds: float) -> float:
    """A whole run, with its logs and metrics."""
    import pandas as pd

    import rl_platform

    changes = {"evaluation": {"every_s": 1e6, "episodes": 1, "validation_episodes": 1}}
    if work != "ppo":
        changes |= {
            "algorithm": {"name": "dqn", "batch": 64, "samples_per_insert": 16},
            "algorithm.double": False,
            "algorithm.dueling": False,
            "algorithm.learning_rate": 1e-4,
            "network": {"hidden": HIDDEN[work], "activation": "relu"},
            "collect.fragment": 16,
        }
    with tempfile.TemporaryDirectory() as folder:
        minutes = (2 * WARM_UP_S + seconds) / 60
        rl_platform.train("bench-ppo-cartpole", changes, minutes=minutes, out=folder)
        rows = pd.read_csv(Path(folder, "progress.csv"))
    spent = rows.iloc[-1][["timesteps_total", "time_total_s"]] - rows.iloc[1]
    return spent["timesteps_total"] / spent["time_total_s"]


def stable_baselines3(work: str, seconds: float) -> float:
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env("CartPole-v1", ENVS)
    shared = {"policy_kwargs": {"net_arch": HIDDEN[work]}, "device": "cpu"}
    if work == "ppo":
        model = PPO("MlpPolicy", envs, n_steps=128, n_epochs=4, batch_size=512, **shared)
    else:
        model = DQN(
            "MlpPolicy",
            envs,
            batch_size=64,
            buffer_size=100_000,
            train_freq=16,
            gradient_steps=64,
            target_update_interval=400,
            **shared,
        )
    return steady_rate(lambda: model.learn(2048, reset_num_timesteps=False).num_timesteps, seconds)


def rllib(work: str, seconds: float) -> float:
    from rl_platform.cluster.connection import connected

    with connected(dashboard=False, announce=print):
        from ray.rllib.algorithms.dqn import DQNConfig
        from ray.rllib.algorithms.ppo import PPOConfig

        model = {"fcnet_hiddens": HIDDEN[work], "vf_share_layers": False}
        if work == "ppo":
            config = PPOConfig().training(
                train_batch_size_per_learner=ENVS * 128, minibatch_size=512, num_epochs=4
            )
        else:
            replay = {"type": "EpisodeReplayBuffer", "capacity": 100_000}
            config = DQNConfig().training(
                train_batch_size_per_learner=64,
                training_intensity=16,
                double_q=False,
                dueling=False,
                replay_buffer_config=replay,
            )
            config.env_runners(rollout_fragment_length=16)
            model |= {"fcnet_activation": "relu", "head_fcnet_hiddens": []}
        config.environment("CartPole-v1").rl_module(model_config=model)
        algorithm = config.env_runners(num_env_runners=0, num_envs_per_env_runner=ENVS).build_algo()
        return steady_rate(lambda: algorithm.train()["num_env_steps_sampled_lifetime"], seconds)


LIBRARIES = {"ours": ours, "SB3": stable_baselines3, "RLlib": rllib}

if __name__ == "__main__":
    torch.set_num_threads(1)
    library, work, seconds = sys.argv[1:]
    print(LIBRARIES[library](work, float(seconds)))
