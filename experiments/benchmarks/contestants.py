"""The same training in each library: `python contestants.py LIBRARY WORK SECONDS`.

Prints steps a second, after a warm-up that holds any compiling. All use 16 environments, one
thread and no evaluation.
"""

import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

ENVS = 16
HIDDEN = {"dqn-256": [256, 256], "dqn-64": [64, 64], "ppo": [64, 64], "sac": [256, 256]}
WARM_UP_S = 1.5

Advance = Callable[[], int]  # trains a little, and returns the steps so far


def steady_rate(advance: Advance, seconds: float) -> float:
    advance()
    advance()
    marks = []
    for length in (WARM_UP_S, seconds):
        end = time.perf_counter() + length
        while time.perf_counter() < end:
            steps = advance()
        marks.append((steps, time.perf_counter()))
    return (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])


def our_changes(work: str) -> dict[str, Any]:
    """To the preset `bench-ppo-cartpole`."""
    changes: dict[str, Any] = {
        "evaluation": {"every_s": 1e6, "episodes": 1, "validation_episodes": 1},
        "output.metrics_every_s": WARM_UP_S,
    }
    if work == "ppo":
        return changes
    changes |= {"network": {"hidden": HIDDEN[work], "activation": "relu"}}
    if work == "sac":
        algorithm = {"name": "sac", "batch": 256, "samples_per_insert": 256, "warm_up": 100}
        changes |= {"env.id": "Pendulum-v1", "collect.fragment": 1}
        return changes | {"algorithm": algorithm | {"learning_rate": 3e-4}}
    algorithm = {"name": "dqn", "batch": 64, "samples_per_insert": 16, "learning_rate": 1e-4}
    algorithm |= {"double": False, "dueling": False}
    return changes | {"algorithm": algorithm, "collect.fragment": 16}


def ours(work: str, seconds: float) -> float:
    """A whole run, with its logs and metrics."""
    import pandas as pd

    import rl_platform

    with tempfile.TemporaryDirectory() as folder:
        minutes = (WARM_UP_S + seconds) / 60
        rl_platform.train("bench-ppo-cartpole", our_changes(work), minutes=minutes, out=folder)
        rows = pd.read_csv(Path(folder, "progress.csv"))
    spent = rows.iloc[-1][["timesteps_total", "time_total_s"]] - rows.iloc[0]
    return spent["timesteps_total"] / spent["time_total_s"]


def baselines_model(package: str, work: str) -> Any:
    """Stable-Baselines3, or SBX, which has the same interface."""
    from stable_baselines3.common.env_util import make_vec_env

    library = importlib.import_module(package)
    envs = make_vec_env("Pendulum-v1" if work == "sac" else "CartPole-v1", ENVS)
    shared = {"policy_kwargs": {"net_arch": HIDDEN[work]}, "device": "cpu"}
    if work == "ppo":
        return library.PPO("MlpPolicy", envs, n_steps=128, n_epochs=4, batch_size=512, **shared)
    shared |= {"buffer_size": 100_000}
    if work == "sac":
        return library.SAC("MlpPolicy", envs, batch_size=256, gradient_steps=ENVS, **shared)
    pace = {"train_freq": 16, "gradient_steps": 64, "target_update_interval": 400}
    return library.DQN("MlpPolicy", envs, batch_size=64, **pace, **shared)


def baselines(package: str, work: str, seconds: float) -> float:
    model, steps = baselines_model(package, work), 64 if work == "sac" else 2048
    return steady_rate(lambda: model.learn(steps, reset_num_timesteps=False).num_timesteps, seconds)


def rllib(work: str, seconds: float) -> float:
    from rl_platform.cluster.connection import connected

    with connected(dashboard=False, announce=print):
        from ray.rllib.algorithms.dqn import DQNConfig
        from ray.rllib.algorithms.ppo import PPOConfig
        from ray.rllib.algorithms.sac import SACConfig

        model = {"fcnet_hiddens": HIDDEN[work], "vf_share_layers": False}
        replay = {"type": "EpisodeReplayBuffer", "capacity": 100_000}
        if work == "ppo":
            config = PPOConfig().training(
                train_batch_size_per_learner=ENVS * 128, minibatch_size=512, num_epochs=4
            )
        elif work == "sac":
            config = SACConfig().training(
                train_batch_size_per_learner=256,
                training_intensity=256,
                num_steps_sampled_before_learning_starts=100,
                replay_buffer_config=replay,
            )
            config.env_runners(rollout_fragment_length=1)
        else:
            config = DQNConfig().training(
                train_batch_size_per_learner=64,
                training_intensity=16,
                double_q=False,
                dueling=False,
                replay_buffer_config=replay,
            )
            config.env_runners(rollout_fragment_length=16)
        if work != "ppo":
            model |= {"fcnet_activation": "relu", "head_fcnet_hiddens": []}
        config.environment("Pendulum-v1" if work == "sac" else "CartPole-v1")
        config.rl_module(model_config=model)
        algorithm = config.env_runners(num_env_runners=0, num_envs_per_env_runner=ENVS).build_algo()
        return steady_rate(lambda: algorithm.train()["num_env_steps_sampled_lifetime"], seconds)


LIBRARIES = {
    "ours": ours,
    "SBX": partial(baselines, "sbx"),
    "SB3": partial(baselines, "stable_baselines3"),
    "RLlib": rllib,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    library, work, seconds = sys.argv[1:]
    print(LIBRARIES[library](work, float(seconds)))
