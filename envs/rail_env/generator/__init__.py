"""New scenarios, to train and try routers on what they never saw."""

from collections.abc import Callable

from rail_env.generator import additions, layouts
from rail_env.generator.sampler import Row, Sampler
from rail_env.scenario import Scenario

# In the order in which they are made, each with its chance on a `mixed` railway.
_ADDITIONS = {
    additions.other_horizon: 0.4,
    additions.other_fleet_size: 0.5,
    additions.single_track: 0.5,
    additions.possession: 0.4,
    additions.shifts: 0.2,
    additions.warm_up: 0.5,
    additions.dated_demand: 0.5,
    additions.restricted_trains: 0.3,
    additions.must_keep_orders: 0.2,
}


def generate_scenario(kind: str, seed: int) -> Scenario:
    return Scenario.model_validate({"name": f"{kind}-{seed}"} | KINDS[kind](Sampler(seed)))


def _single_track(rng: Sampler) -> Row:
    """A long single-track line with loops, a closure, a warm-up and ships."""
    railway = layouts.long_line(rng) | {"start": "2026-03-01"}
    additions.single_track(rng, railway)
    additions.possession(rng, railway)
    additions.warm_up(rng, railway)
    additions.dated_demand(rng, railway)
    return railway


def _mixed(rng: Sampler) -> Row:
    make = rng.pick(
        [layouts.corridor, layouts.harvest, layouts.long_line] * 3 + [layouts.tiny, layouts.large]
    )
    railway = make(rng)
    for add, chance in _ADDITIONS.items():
        if rng.chance(chance):
            add(rng, railway)
    return railway


KINDS: dict[str, Callable[[Sampler], Row]] = {
    "corridor": layouts.corridor,
    "harvest": layouts.harvest,
    "long-line": layouts.long_line,
    "large": layouts.large,
    "tiny": layouts.tiny,
    "single-track": _single_track,
    "mixed": _mixed,
}
