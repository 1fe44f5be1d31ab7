"""`improve` beside the rule that it starts from, on problems with published results.

Name some problems to run only those. The job shop needs job-shop-lib, for Taillard's instances.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from harness import FIRST_SEED
from rule_problems import JobShop

import rl_platform
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.policies.policy import Policy

CHAINS = 1000


def lost_sales_cost(policy: Policy, lead_time: int) -> Estimate:
    """For each period, over five million after a warm-up."""
    rng, state, cost = np.random.default_rng(0), np.full((CHAINS, lead_time), 5, np.float32), 0
    for period in range(5200):
        left = state[:, 0] - rng.poisson(5, CHAINS)
        state = np.hstack([state[:, 1:], policy.joint_action(state[:, None])[:, 0]], dtype="f")
        state[:, 0] += left.clip(0)
        cost += (period >= 200) * np.where(left > 0, left, -4 * left) / 5000
    return estimate(cost)


def criss_cross_cost(policy: Policy) -> Estimate:
    """Jobs present over 30 million events, paired with 'class 1 first', which has exactly 10.5."""
    grid = np.indices((61, 61, 61), np.float32).reshape(3, -1).T
    prefers_three = policy.joint_action(grid[:, None]).reshape(61, 61, 61) == 1
    rng, jobs, excess = np.random.default_rng(0), np.zeros((3, 2, CHAINS), int), 0
    for event in range(33_000):
        draw, (one, two, three) = 5.3 * rng.random(CHAINS), jobs
        wants_three = prefers_three[tuple(jobs.clip(max=60))] & [[True], [False]]
        serves = (draw >= 1.8) & (draw < 3.8)
        serves_one = serves & (one > 0) & ~(wants_three & (three > 0))
        two += serves_one * 1 - ((draw >= 3.8) & (two > 0))
        three += ((draw >= 0.9) & (draw < 1.8)) * 1 - (serves & ~serves_one & (three > 0))
        one += (draw < 0.9) * 1 - serves_one
        excess += (event >= 3000) * np.subtract(*jobs.sum(axis=0)) / 30_000
    return estimate(10.5 + excess)


def job_shop_gap(policy: Any) -> Estimate:
    """Per cent above the best makespans of Taillard's first ten instances."""
    file = "job_shop_lib/benchmarking/benchmark_instances.json"
    instances = json.loads(metadata.distribution("job-shop-lib").locate_file(file).read_text())
    env, gaps = JobShop(), []
    for shop in (instances[f"ta{number:02}"] for number in range(1, 11)):
        observation, info = env.reset(options=(shop["duration_matrix"], shop["machines_matrix"]))
        while env.work.any():
            observation, reward, _, _, info = env.step(policy.act(observation, info["action_mask"]))
        gaps.append(100 * (-reward / shop["metadata"]["optimum"] - 1))
    return estimate(gaps)


PROBLEMS: dict[str, tuple[dict[str, Any], str, Callable[[Policy], Estimate] | None]] = {
    "lost-sales-4": (
        {"id": "lost_sales:LostSales"},
        "lost_sales:base_stock",
        partial(lost_sales_cost, lead_time=4),
    ),
    "lost-sales-10": (
        {"id": "lost_sales:LostSales", "args": {"lead_time": 10}},
        "rule_problems:capped_base_stock_for_ten",
        partial(lost_sales_cost, lead_time=10),
    ),
    "criss-cross": (
        {"id": "rule_problems:CrissCross"},
        "rule_problems:class_one_first",
        criss_cross_cost,
    ),
    "job-shop": (
        {"id": "rule_problems:JobShop"},
        "rule_problems:most_work_remaining",
        job_shop_gap,
    ),
    "repairs": ({"simulator": "repairs:simulate"}, "repairs:highest_output", None),
}


def main(
    problems: Annotated[list[str] | None, typer.Argument(help=", ".join(PROBLEMS))] = None,
    seeds: int = 3,
    first_seed: int = FIRST_SEED,
    actors: int = 2,
    minutes: float = 4,
) -> None:
    sys.path.append(str(Path(__file__).parents[2] / "docs/examples"))
    for name in problems or PROBLEMS:
        (env, rule, score), means = PROBLEMS[name], []
        for seed in range(first_seed, first_seed + seeds):
            with tempfile.TemporaryDirectory() as out:
                changes = {"env": env | {"baselines": [rule]}}
                run = rl_platform.train(
                    "improve", changes, actors=actors, minutes=minutes, seed=seed, out=out
                )
                gain = run.evaluation["baselines"][rule]
                trained = rl_platform.load_results(out).curves["timesteps_total"].max()
                policy = rl_platform.load_policy(out)
            result = score(policy) if score else Estimate(gain["gain"], gain["gain_margin"])
            print(f"{name}, seed {seed}: {result:.3f} after {trained:,} steps", flush=True)
            means.append(result.mean)
        print(f"{name}, over the seeds: {estimate(means):.3f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
