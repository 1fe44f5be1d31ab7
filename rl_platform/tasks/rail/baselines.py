"""What a router is set beside while it trains."""

from functools import partial

from rail_env import Scenario
from rl_platform.config.env import RailSettings
from rl_platform.experience.envs import Envs
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers.registry import RULES, rule_results
from rl_platform.tasks.rail.routers.user_rule import RailRule
from rl_platform.workers.baselines import Baseline


def validation_baselines(scenario: Scenario, settings: RailSettings) -> dict[str, Baseline]:
    """Our rules and the user's."""
    names = *RULES, *settings.baselines
    return {name: partial(_returns, scenario, settings.calm, name) for name in names}


def _returns(
    scenario: Scenario, calm: bool, name: str, envs: Envs, seeds: range, max_steps: int | None
) -> list[float]:
    """A router plays railways of its own, since it may read other features than the policy."""
    if name in RULES:
        return rule_results(name, scenario, len(seeds), seeds.start, calm)["value_t"].tolist()
    router = RailRule(name, envs.spaces).router()
    return monthly_results(scenario, router, len(seeds), seeds.start, calm)["value_t"].tolist()
