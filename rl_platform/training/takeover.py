"""What a member of a population takes from a leader's checkpoint, and what stays its own."""

from typing import Any

from rl_platform.config import Settings

# With the leader's generators and environments, it would repeat the leader's episodes.
RANDOM_STATE = {"rng", "cuda_rng", "other_learners", "collectors"}
# A replay holds rewards that are scaled and summed over n steps, in slots for each environment.
SHAPES_THE_REPLAY: dict[str, Any] = {
    "algorithm": {"gamma", "n_step", "trace", "reward_scale", "replay", "sequence"},
    "collect": {"envs", "fragment"},
    "env": True,
}


def can_share_replay(own: Settings, leaders: Settings) -> bool:
    ours, theirs = (each.model_dump(include=SHAPES_THE_REPLAY) for each in (own, leaders))
    return ours == theirs


def taken_over(own: Any, leaders: Any, with_replay: bool) -> Any:
    """Copy a leader's schedule state, but keep our own random state and any unshareable replay."""
    if isinstance(own, list) and isinstance(leaders, list) and len(own) == len(leaders):
        return [taken_over(*pair, with_replay) for pair in zip(own, leaders, strict=True)]
    if not (isinstance(own, dict) and isinstance(leaders, dict)):
        return leaders
    kept = RANDOM_STATE
    if own.get("replay") is not None and not with_replay:
        kept = kept | {"replay", "steps", "owed_samples"}  # so that it warms up again
    merged = {key: taken_over(own.get(key), part, with_replay) for key, part in leaders.items()}
    return merged | {key: own[key] for key in kept & own.keys()}
