"""Splits a replay's state among learners and joins it, so that any number can resume a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

State = dict[str, Any]
BY_ENVIRONMENT = ("written", "due", "joined_at")


def shard_of(state: State, rank: int, size: int) -> State:
    """The part of a replay's state for the environments whose number % size is `rank`."""
    if size == 1:
        return state
    envs = len(state["written"])
    own = len(range(rank, envs, size))

    def select(column: np.ndarray) -> np.ndarray:
        by_slot = column.reshape(-1, envs, *column.shape[1:])
        return by_slot[:, rank::size].reshape(-1, *column.shape[1:])

    columns = {name: select(column) for name, column in state["columns"].items()}
    if columns:
        columns["outcome"] = _outcome_rows(columns["outcome"] // envs, own)
    counters = {key: state[key][rank::size] for key in BY_ENVIRONMENT if key in state}
    return state | counters | {"columns": columns, "priorities": select(state["priorities"])}


def joined(shards: Sequence[State]) -> State:
    """The inverse of `shard_of`."""
    counts = [len(shard["written"]) for shard in shards]
    envs = sum(counts)

    def interleave(parts: list[np.ndarray]) -> np.ndarray:
        slots = max(len(part) // own for part, own in zip(parts, counts, strict=True))
        whole = np.zeros((slots, envs, *parts[0].shape[1:]), parts[0].dtype)
        for rank, (part, own) in enumerate(zip(parts, counts, strict=True)):
            whole[: len(part) // own, rank :: len(parts)] = part.reshape(-1, own, *part.shape[1:])
        return whole.reshape(-1, *whole.shape[2:])

    names = shards[0]["columns"]
    columns = {name: interleave([shard["columns"][name] for shard in shards]) for name in names}
    if columns:
        slots = [s["columns"]["outcome"] // own for s, own in zip(shards, counts, strict=True)]
        columns["outcome"] = _outcome_rows(interleave(slots), envs)
    state = {
        key: interleave([shard[key] for shard in shards]) for key in ("priorities", *BY_ENVIRONMENT)
    }
    return state | {"columns": columns, "largest_error": max(s["largest_error"] for s in shards)}


def _outcome_rows(outcome_slots: np.ndarray, envs: int) -> np.ndarray:
    """Convert the slots of n-step outcomes to row indices, in a replay of `envs` environments."""
    return outcome_slots * envs + np.arange(len(outcome_slots)) % envs
