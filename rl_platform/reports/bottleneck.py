"""What limits a run's speed, judged from the times in its rows of metrics."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rl_platform.runs.rows import Row

WINDOW_S = 30.0  # long enough to hold several validations
ACTING = ("environment", "inference", "policy")
TITLES = {"learner": "the learner"}
# By schedule, the settings that make fewer and larger calls, or keep more of them in flight.
FEWER_ROUND_TRIPS = {
    "apex": "schedule.queue or collect.fragment",
    "evolution": "algorithm.pairs",
    "merge": "schedule.games",
}


class Bottleneck(NamedTuple):
    part: str  # actors, learner, validation or transfer
    share: float  # of the time
    remedy: str

    def __str__(self) -> str:
        return f"limited by {TITLES.get(self.part, self.part)} ({self.share:.0%}): {self.remedy}"


def recent_change(rows: Sequence[Row], key: str) -> float:
    """How much a total grew in the last half minute of training, or else since the first row."""
    *earlier, last = rows
    old_enough = (r for r in reversed(rows) if r["time_total_s"] <= last["time_total_s"] - WINDOW_S)
    first = next(old_enough, earlier[0] if earlier else {})
    return last.get(key, 0) - first.get(key, 0)


def bottleneck(rows: Sequence[Row], settings: Mapping[str, Any]) -> Bottleneck | None:
    """The part that lately took most of the time. `settings` are by dotted key.

    None if the rows have no times, as RLlib's don't.
    """
    if not rows or "time_learning_s" not in rows[-1] or "actors" not in settings:
        return None

    def seconds(activity: str) -> float:
        return recent_change(rows, f"time_{activity}_s")

    schedule, actors = settings["schedule.name"], max(1, settings["actors"])
    acting = sum(map(seconds, ACTING)) / actors
    learning = seconds("learning") / (actors if schedule == "merge" else 1)
    parts = {"actors": acting, "learner": learning, "validation": seconds("validation_wait")}
    if settings["actors"] and len(rows) > 1:  # the first row's idle time is the workers' start
        working = max(acting, learning) if schedule == "apex" else acting + learning
        parts["transfer"] = seconds("total") - working - parts["validation"]
    part = max(parts, key=parts.__getitem__)
    if parts[part] <= 0:
        return None
    return Bottleneck(
        part, parts[part] / max(parts[part], seconds("total")), _remedy(part, settings)
    )


def _remedy(part: str, settings: Mapping[str, Any]) -> str:
    if part == "validation":
        return "lower evaluation.validation_share"
    if part == "transfer":
        return f"raise {FEWER_ROUND_TRIPS.get(settings['schedule.name'], 'collect.fragment')}"
    if part == "learner":
        costs = ("algorithm.samples_per_insert", "algorithm.epochs")
        return next((f"lower {key}" for key in costs if key in settings), "shrink network.hidden")
    if settings.get("env.single_instance"):
        return "none can be added with env.single_instance"
    has_one_each = settings["collect.envs"] <= max(1, settings["actors"])
    return f"raise actors{' and collect.envs' * has_one_each}, if cores are free"
