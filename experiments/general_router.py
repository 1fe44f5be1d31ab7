"""Remake the `general` router, by evolution strategies across generated railways.

    python experiments/general_router.py

The result depends on the options, but not on the number of processes.
"""

import functools
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import checkout  # noqa: F401
import numpy as np
import torch
import typer
from threadpoolctl import threadpool_limits

from rail_env import Railways
from rail_env.generator import generate_scenario
from rl_platform.algorithms.compiled.population import CompiledPopulation
from rl_platform.algorithms.es import ES, shaped_differences
from rl_platform.cli import run_script
from rl_platform.config.cores import usable_cores
from rl_platform.config.learning import ESSettings, NetworkSettings
from rl_platform.core.errors import UserError
from rl_platform.policies.normaliser import CLIP
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import load_weights, named_weights
from rl_platform.runs.files import load_tree, save_tree
from rl_platform.tasks.rail.envs import rail_spaces
from rl_platform.tasks.rail.routers.general import FEATURE_SET, WEIGHTS_FILE, ScorerWeights
from rl_platform.tasks.rail.routers.warm_start import with_scorer

KINDS = [
    *["corridor", "harvest", "mixed", "long-line", "tiny"],
    *["corridor", "harvest", "mixed", "single-track", "large"],
    *["corridor", "harvest", "mixed", "long-line", "tiny"],
    *["corridor", "harvest", "single-track", "corridor", "single-track"],
]
FIRST_SEED = 1_000_000  # of the railways, far from those that a user would try
UNITS = 16
GROUPS, PAIRS = 16, 12  # a generation plays one railway from each group, with so many pairs
FIRST_GUESS = {"idle": -1.0, "mine_wait": -0.7, "advantage": 0.7, "plan_lag": 0.7, "planned": 0.3}
LEAST_DEVIATION = 0.15  # for features that few railways have


@functools.cache
def railway(number: int) -> Railways:
    scenario = generate_scenario(KINDS[number // GROUPS % len(KINDS)], FIRST_SEED + number)
    return Railways(scenario, 2 * PAIRS, shaping=False, feature_set=FEATURE_SET)


def first_guess(railways: Railways) -> np.ndarray:
    return np.array([FIRST_GUESS.get(name, 0) for name in railways.feature_names], np.float32)


def moments(number: int) -> np.ndarray:
    """The mean and the variance of each feature, over a month by the first guess."""
    railways, seen = railway(number), []
    railways.reset(np.arange(railways.count), np.arange(railways.count) == 0)
    while not railways.done[0]:
        seen.append(railways.observation[0, railways.mask[0]])
        scores = railways.observation @ first_guess(railways)
        railways.step(np.where(railways.mask, scores, -np.inf).argmax(axis=1))
    rows = np.concatenate(seen)
    return np.array([rows.mean(axis=0), rows.var(axis=0)])


@functools.cache
def search(settings: ESSettings, seed: int) -> ES:
    """On a railway's spaces, though only the row offsets depend on them and those stay 0."""
    threadpool_limits(1)
    torch.manual_seed(seed)
    network = NetworkSettings(kind="scorer", scorer="skip", hidden=[UNITS])
    spaces = rail_spaces(Railways(generate_scenario("tiny", 0), 1, feature_set=FEATURE_SET))
    spec = PolicySpec(spaces=spaces, network=network, head="categorical", normalise=True)
    return ES(Policy(spec).requires_grad_(False), settings, np.random.default_rng(seed))


def play(
    settings: ESSettings, seed: int, weights: dict[str, np.ndarray], generation: int, number: int
) -> tuple[np.ndarray, float]:
    """One railway's shaped differences, and its mean share of the bound."""
    algorithm, railways = search(settings, seed), railway(number)
    load_weights(algorithm.policy, weights)
    first = number % GROUPS * railways.count
    members, months = algorithm.members(generation, range(first, first + railways.count))
    population = CompiledPopulation(algorithm.policy)
    population.load(members)
    population.offsets = np.zeros(railways.mask.shape, np.float32)
    observation, mask = railways.observation[:, None], railways.mask[:, None]
    railways.reset(months)
    while not railways.done.all():
        railways.step(population.act(observation, mask, ~railways.done)[:, 0, 0])
    values_t = railways.results()["value_t"]
    return shaped_differences(values_t.reshape(-1, 2)), values_t.mean() / railways.bound_t


def start(algorithm: ES, mean: np.ndarray, variance: np.ndarray) -> None:
    deviation = np.maximum(np.sqrt(variance), LEAST_DEVIATION)
    no_units = np.zeros((0, len(mean))), np.zeros(0), np.zeros(0)
    linear = first_guess(railway(0)) * deviation
    rule = ScorerWeights(mean, deviation, linear, *no_units, np.array(CLIP))
    load_weights(algorithm.policy, with_scorer(algorithm.policy, rule))


def save(policy: Policy, path: Path) -> None:
    normaliser, network = policy.features.normaliser, policy.network
    layers = network.linear.weight[0], *network.hidden[0].parameters(), network.output.weight[0]
    weights = ScorerWeights(normaliser.mean, normaliser.deviation, *layers, torch.tensor(CLIP))
    lists = {
        name: each.double().round(decimals=4).tolist() for name, each in weights._asdict().items()
    }
    entries = {"format_version": 1, "features": railway(0).feature_names} | lists
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text(f"{{\n{lines}\n}}\n")


def main(
    generations: int = 600,
    railways: Annotated[int, typer.Option(help="In each of the 16 groups.")] = 20,
    noise: float = 0.3,
    learning_rate: float = 0.4,
    seed: int = 0,
    processes: Annotated[int, typer.Option(min=1)] = min(usable_cores(), GROUPS),
    out: Path = WEIGHTS_FILE,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep a checkpoint beside --out, and go on from it.")
    ] = False,
) -> None:
    settings = ESSettings(noise=noise, learning_rate=learning_rate)
    algorithm = search(settings, seed)
    given, checkpoint = (
        [generations, railways, noise, learning_rate, seed],
        out.with_suffix(".state"),
    )
    if resume and checkpoint.exists():
        state = load_tree(checkpoint, "checkpoint")
        if state["given"] != given:
            raise UserError(f"--resume: {checkpoint} is of other options. Name another --out.")
        algorithm.load_state_dict(state["algorithm"])
    with ExitStack() as stack:
        # A group stays with one process, which then plans each of its railways only once.
        context = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in range(processes)]

        def each_group(turn: int, function, *arguments) -> list:
            """All groups play railways of one kind, which keeps the processes evenly busy."""
            numbers = turn % railways * GROUPS + np.arange(GROUPS)
            calls = [
                pools[group % processes].submit(function, *arguments, number)
                for group, number in enumerate(numbers.tolist())
            ]
            return [call.result() for call in calls]

        if not algorithm.updates:
            turns = range(min(railways, len(KINDS)))
            seen = [each for turn in turns for each in each_group(turn, moments)]
            start(algorithm, *np.mean(seen, axis=0))
        shares = []
        for generation in range(algorithm.updates, generations):
            weights = named_weights(algorithm.policy)
            results = each_group(generation, play, settings, seed, weights, generation)
            algorithm.anneal(generation / generations)
            algorithm.ascend(np.concatenate([differences for differences, _ in results]))
            if resume:
                state = {"given": given, "algorithm": algorithm.state_dict()}
                save_tree(checkpoint, "checkpoint", state)
            shares += [share for _, share in results]
            if (generation + 1) % railways == 0:
                share = np.mean(shares[-railways * GROUPS :])
                print(f"Generation {generation + 1}: {share:.2%} of the bound", flush=True)
    save(algorithm.policy, out)


if __name__ == "__main__":
    run_script(main)
