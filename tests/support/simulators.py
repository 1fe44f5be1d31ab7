"""Simulators that own their loops, some of them faulty."""

import random
import time

from greenlet import greenlet

shared_total = 0.0


def market(choose, seed, most=4, fault=None):
    """Eight purchases, each among one to `most` offers. Profit is worth less price."""
    rng, total = random.Random(seed), 0.0
    for day in range(1, 9):
        offers = [
            {"worth": rng.random(), "price": rng.random()} for _ in range(rng.randint(1, most))
        ]
        if day == 3 and fault:
            FAULTS[fault](offers)
        offer = offers[choose(offers, {"day": day, "price": 1}, now=day, total=total)]
        total += offer["worth"] - offer["price"]
    return None if fault == "no total" else total


FAULTS = {
    "exception": lambda offers: 1 / 0,
    "hang": lambda offers: time.sleep(1000),
    "missing": lambda offers: offers[0].pop("price"),
    "nan": lambda offers: offers[0].update(worth=float("nan")),
    "text": lambda offers: offers[0].update(worth="3"),
    "empty": list.clear,
    "no total": len,
}


def with_global_total(choose, seed):
    global shared_total
    shared_total = seed % 7
    for _ in range(3):
        index = choose([{"x": 1}, {"x": 2}])
        shared_total += index
    return shared_total


def with_global_random(choose, seed):
    random.seed(seed)
    return sum(random.random() * choose([{"x": 1}, {"x": 2}]) for _ in range(5))


def with_greenlets(choose, seed):
    """As salabim does, it asks from a greenlet of its own."""
    return greenlet(lambda: market(choose, seed)).switch()


def cheapest(candidates, context):
    return min(range(len(candidates)), key=lambda i: candidates[i]["price"])


def best(candidates, context):
    return max(
        range(len(candidates)), key=lambda i: candidates[i]["worth"] - candidates[i]["price"]
    )


def past_the_end(candidates, context):
    return len(candidates)
