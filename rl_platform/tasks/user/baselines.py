"""What a policy is set beside while it trains in a user's environment."""

from collections.abc import Mapping
from functools import partial

from rl_platform.core.seeds import VALIDATION
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import play, random_actions
from rl_platform.experience.rules import Rule
from rl_platform.workers.baselines import Baseline

RANDOM_SEEDS = VALIDATION[:10]  # few, as random actions may take very long to end an episode


def validation_baselines(rules: Mapping[str, Rule]) -> dict[str, Baseline]:
    """The user's rules, or else random actions. A rule goes by name, as it may not pickle."""
    if not rules:
        return {"random": _randomly}
    return {name: partial(_by_rule, type(rule), name) for name, rule in rules.items()}


def _by_rule(
    kind: type[Rule], name: str, envs: Envs, seeds: range, max_steps: int | None
) -> list[float]:
    act = kind(name, envs.spaces).acting_in(envs)
    return [each["return"] for each in play(envs, act, seeds, max_steps)]


def _randomly(envs: Envs, seeds: range, max_steps: int | None) -> list[float]:
    act, wanted = random_actions(envs.spaces, seeds.start), [n for n in seeds if n in RANDOM_SEEDS]
    return [each["return"] for each in play(envs, act, wanted, max_steps)]
