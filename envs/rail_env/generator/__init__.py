"""New scenarios, to train and try routers on what they never saw."""

from collections.abc import Callable

from rail_env.generator import additions, makes
from rail_env.generator.dice import Dice, Row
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
    return Scenario.model_validate({"name": f"{kind}-{seed}"} | KINDS[kind](Dice(seed)))


def _single_track(dice: Dice) -> Row:
    """A long line with loops, a possession, a running start and ships."""
    railway = makes.long_line(dice) | {"start": "2026-03-01"}
    additions.single_track(dice, railway)
    additions.possession(dice, railway)
    additions.warm_up(dice, railway)
    additions.dated_demand(dice, railway)
    return railway


def _mixed(dice: Dice) -> Row:
    make = dice.pick(
        [makes.corridor, makes.harvest, makes.long_line] * 3 + [makes.tiny, makes.large]
    )
    railway = make(dice)
    for add, chance in _ADDITIONS.items():
        if dice.chance(chance):
            add(dice, railway)
    return railway


KINDS: dict[str, Callable[[Dice], Row]] = {
    "corridor": makes.corridor,
    "harvest": makes.harvest,
    "long-line": makes.long_line,
    "large": makes.large,
    "tiny": makes.tiny,
    "single-track": _single_track,
    "mixed": _mixed,
}
