"""What `auto` stands for, in the settings that say how much of a machine a run takes."""

from typing import Any

from rl_platform.config.cores import usable_cores

AUTO = "auto"
ENVS_PER_ACTOR = 64  # with fewer, Python's share of a step grows
FEWEST_ENVS_PER_ACTOR = 32
FEWEST_ENVS = 128  # and each actor's for es and improve, so that none is slower than a lone one
MOST_ACTORS = 128  # beyond which the driver or the learner can't keep up
MOST_LEARNERS = 4  # beyond which a share of a batch costs less than its exchange


def sized(data: dict[str, Any], cores: int | None = None) -> dict[str, Any]:
    """Replace each `auto` with a number, for so many cores or else for this machine's.

    Other mistakes are left for validation to report.
    """
    collect, algorithm = (_section(data, name) for name in ("collect", "algorithm"))
    envs, actors = collect.get("envs"), data.get("actors", 0)
    if actors == AUTO:
        actors = max(1, min(cores or usable_cores(), _most_actors(envs, algorithm.get("pairs"))))
        data = data | {"actors": actors}
    actors = actors if isinstance(actors, int) else 0
    if envs == AUTO:
        each = FEWEST_ENVS if algorithm.get("name") in ("es", "improve") else ENVS_PER_ACTOR
        data = data | {"collect": collect | {"envs": max(FEWEST_ENVS, each * actors)}}
    if data.get("learners") == AUTO:
        data = data | {"learners": min(max(actors // 2, 1), MOST_LEARNERS)}
    return data


def auto_keys(data: dict[str, Any]) -> list[str]:
    """The dotted keys that are set to `auto`, in settings that are otherwise valid."""
    values = {key: data.get(key) for key in ("actors", "learners")}
    values["collect.envs"] = dict(data.get("collect", {})).get("envs")
    return [key for key, value in values.items() if value == AUTO]


def _section(data: dict[str, Any], name: str) -> dict[str, Any]:
    return section if isinstance(section := data.get(name), dict) else {}


def _most_actors(envs: Any, pairs: Any) -> int:
    """The most actors that the environments, and a generation of es, have work for."""
    limits = [MOST_ACTORS]
    if isinstance(envs, int):
        limits.append(envs // FEWEST_ENVS_PER_ACTOR)
    if isinstance(pairs, int):
        limits.append(pairs)
    return min(limits)
