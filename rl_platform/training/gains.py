"""What training added: the start, the best and the last policy beside the task's best rule."""

from collections.abc import Mapping

from rl_platform.core.intervals import estimate
from rl_platform.policies.policy import Policy
from rl_platform.reports.tables import Table, score_format
from rl_platform.tasks.base import Task
from rl_platform.tasks.baselines import Comparison


def gains_table(task: Task, rule: str, policies: Mapping[str, Policy], episodes: int) -> Table:
    """Paired gains over the rule and over the first of `policies`, on the evaluation episodes."""
    players: dict[str, Policy | str] = {f"the rule '{rule}'": rule, **policies}
    played = {player: task.returns_of(player, episodes, 0) for player in set(players.values())}
    returns = {name: played[player] for name, player in players.items()}
    rules, starts, *_ = returns.values()
    form = score_format(rules.mean())

    def row(name: str) -> list[str]:
        own = returns[name]
        gains = [Comparison.paired(own, other).gain for other in (rules, starts)]
        cells = [format(gain, f"+{form}") if any(gain) else "" for gain in gains]
        return [name, format(estimate(own), form), *cells]

    return Table(
        f"What training added, on the same {episodes:,} episodes",
        ["policy", "return", "over the rule", "over the start"],
        list(map(row, players)),
    )
