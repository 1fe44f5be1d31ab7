"""Seconds until a policy scores 200 on LunarLander, beside Stable-Baselines3's tuned settings."""

import math
import time
from statistics import median
from typing import Annotated, Any

import numpy as np
import torch
import typer
from harness import FIRST_SEED, training
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from rl_platform.reports.tables import Table

ENV, TARGET, CHECK_EVERY_S = "LunarLander-v3", 200, 15
# From the RL Baselines3 Zoo: each algorithm's environments and arguments.
ZOO: dict[str, tuple[Any, int, dict[str, Any]]] = {
    "ppo": (
        PPO,
        16,
        {"n_steps": 1024, "batch_size": 64, "gae_lambda": 0.98, "gamma": 0.999}
        | {"n_epochs": 4, "ent_coef": 0.01},
    ),
    "dqn": (
        DQN,
        1,
        {"learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0}
        | {"target_update_interval": 250, "train_freq": 4, "gradient_steps": -1}
        | {"exploration_fraction": 0.012, "exploration_final_eps": 0.1}  # 12,000 steps
        | {"policy_kwargs": {"net_arch": [256, 256]}},
    ),
}


class UntilSolved(BaseCallback):
    """Its checks are off the peer's clock, as is start-up. Ours are on the clock."""

    def __init__(self, limit_s: float) -> None:
        super().__init__()
        self.limit_s, self.trained_s, self.solved_s = limit_s, 0.0, math.inf
        self.since = time.perf_counter()

    def _on_step(self) -> bool:
        if (elapsed := time.perf_counter() - self.since) < CHECK_EVERY_S:
            return True
        self.trained_s += elapsed
        if self._score(10) >= TARGET - 50 and self._score(100) >= TARGET:
            self.solved_s = self.trained_s
        self.since = time.perf_counter()
        return self.trained_s < min(self.limit_s, self.solved_s)

    def _score(self, episodes: int) -> float:
        return np.mean(evaluate_policy(self.model, make_vec_env(ENV, 10, seed=10**6), episodes)[0])


def peer_seconds(algorithm: str, seed: int, limit_s: float) -> float:
    kind, envs, arguments = ZOO[algorithm]
    model = kind("MlpPolicy", make_vec_env(ENV, envs, seed), seed=seed, device="cpu", **arguments)
    callback = UntilSolved(limit_s)
    model.learn(10**6, callback)
    return callback.solved_s


def our_seconds(algorithm: str, seed: int) -> float:
    with training(f"{algorithm}-lunarlander", "--seed", seed, cores=2) as run:
        score, seconds = run.evaluation["return_mean"], run.outcome.seconds
    print(f"{algorithm}, seed {seed}: {score:.0f} in {seconds:.0f} s", flush=True)
    return seconds if score >= TARGET else math.inf


def main(
    algorithms: Annotated[list[str] | None, typer.Argument(help="ppo, dqn or both.")] = None,
    seeds: int = 3,
    limit: Annotated[float, typer.Option(help="Seconds after which the peer is stopped.")] = 600,
    threads: Annotated[int, typer.Option(help="Torch's threads for the peer.")] = 2,
) -> None:
    torch.set_num_threads(threads)
    rows = []
    for name in algorithms or ZOO:
        pairs = [
            (our_seconds(name, s), peer_seconds(name, s, limit))
            for s in range(FIRST_SEED, FIRST_SEED + seeds)
        ]
        ours, theirs = zip(*pairs, strict=True)
        ratio = min(median(theirs), limit) / median(ours)
        cells = [", ".join(f"{s:.0f}" if s < math.inf else "no" for s in x) for x in (ours, theirs)]
        rows.append([name, *cells, f"{'over ' if median(theirs) > limit else ''}{ratio:.1f}×"])
    title = f"Seconds to {TARGET} on 100 episodes, by seed; SB3 is stopped at {limit:g}"
    print(Table(title, ["algorithm", "ours", "SB3", "sooner, by medians"], rows))


if __name__ == "__main__":
    typer.run(main)
