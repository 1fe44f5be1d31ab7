"""Play one railway and keep the record of its trips."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

import numpy as np

from rail_env import Railways


def play_trips(
    railway: Railways, choose: Callable[[Railways], int] = lambda _: 0, seed: int = 0
) -> list[SimpleNamespace]:
    """In order of decision, each with `train`, `load_t` and the fields of `latest_trips`."""
    loads_t = [group.capacity_t for group in railway.scenario.fleet for _ in range(group.count)]
    trips, latest = [], {}

    def complete(train: int) -> None:
        record = {key: values[0, train].item() for key, values in railway.latest_trips().items()}
        vars(latest[train]).update(record)

    railway.reset([seed])
    while not railway.done[0]:
        train = int(railway.train[0])
        if train in latest:
            complete(train)
        latest[train] = SimpleNamespace(train=train, load_t=loads_t[train])
        trips.append(latest[train])
        railway.step([choose(railway)])
    for train in latest:
        complete(train)
    return trips


def at_random(seed: int) -> Callable[[Railways], int]:
    generator = np.random.default_rng(seed)
    return lambda railway: int(generator.choice(np.flatnonzero(railway.mask[0])))


def play_out(railways: Railways, seeds: Sequence[int] = (0,), rule: int = 0) -> Railways:
    """Each railway follows a random linear rule that shuns idling, which `rule` picks."""
    shape = railways.count, railways.observation.shape[2], 1
    weights = np.random.default_rng(rule).normal(size=shape)
    railways.reset(seeds)
    while not railways.done.all():
        assert railways.mask[~railways.done].any(axis=1).all()
        assert (np.abs(railways.observation) <= railways.observation_space.high).all()
        scores = (railways.observation @ weights)[..., 0] - railways.feature("idle") / 4
        railways.step(np.where(railways.mask, scores, -np.inf).argmax(axis=1))
    return railways
