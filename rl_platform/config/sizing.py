"""What `auto` stands for, in the settings that say how much of a machine a run takes."""

from typing import Any

from rl_platform.config.cores import usable_cores

AUTO = "auto"
ENVS_AN_ACTOR = 64  # with fewer, Python's share of a step grows
FEWEST_ENVS_AN_ACTOR = 32
MOST_ACTORS = 128  # beyond which the driver or the learner can't keep up
MOST_LEARNERS = 4  # beyond which a share of a batch costs less than its exchange


def sized(data: dict[str, Any], cores: int | None = None) -> dict[str, Any]:
    """With a number for each `auto`, for so many cores or else for this machine's.

    Any other mistake is left for the settings to name.
    """
    collect, actors = data.get("collect"), data.get("actors", 0)
    collect = collect if isinstance(collect, dict) else {}
    envs = collect.get("envs")
    if actors == AUTO:
        actors = max(1, min(cores or usable_cores(), _most_actors(envs, data.get("algorithm"))))
        data = data | {"actors": actors}
    actors = actors if isinstance(actors, int) else 0
    if envs == AUTO:
        data = data | {"collect": collect | {"envs": ENVS_AN_ACTOR * max(actors, 2)}}
    if data.get("learners") == AUTO:
        data = data | {"learners": min(max(actors // 2, 1), MOST_LEARNERS)}
    return data


def _most_actors(envs: Any, algorithm: Any) -> int:
    """That the environments, and a generation of es, give work to."""
    limits = [MOST_ACTORS]
    if isinstance(envs, int):
        limits.append(envs // FEWEST_ENVS_AN_ACTOR)
    if isinstance(algorithm, dict) and isinstance(pairs := algorithm.get("pairs"), int):
        limits.append(pairs)
    return min(limits)
