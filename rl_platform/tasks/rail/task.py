"""The rail router as a task to train on."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rail_env import save_scenario
from rl_platform.config.env import RailSettings
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.tasks.base import Assessment, Task, WarmStartWeights
from rl_platform.tasks.baselines import Comparison
from rl_platform.tasks.rail.baselines import validation_baselines
from rl_platform.tasks.rail.comparison import play_all, ranking
from rl_platform.tasks.rail.envs import RailEnvs
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers import warm_start
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.registry import rule_results
from rl_platform.tasks.rail.routers.trained import feature_set_of, moved_to, router_from_policy
from rl_platform.tasks.rail.routers.user_rule import RailRule
from rl_platform.tasks.rail.scenarios import open_scenario
from rl_platform.workers.baselines import Baseline

LEARNED = "learned"


class RailTask(Task):
    def __init__(self, settings: RailSettings) -> None:
        self.scenario = open_scenario(settings.scenario).without_state()  # trains on whole months
        self.label, self.choice_names = self.scenario.name, self.scenario.flow_names
        self.settings, self.calm = settings, settings.calm
        self.has_warm_start = settings.warm_start != "none"
        self.training_envs = self.validation_envs = partial(RailEnvs, self.scenario, settings)
        probe = self.training_envs(1)
        probe.reset(np.zeros(1, np.int64), np.ones(1, bool))  # compiles once, not in each actor
        self.spaces, self.given_names = probe.spaces, probe.railways.feature_names
        self.rules = rules = {name: RailRule(name, self.spaces) for name in settings.baselines}
        self._own_routers = {name: rule.router() for name, rule in rules.items()}
        # The returns of the last assessment, by player, number of episodes and first seed.
        self._assessed: dict[tuple[Policy | str, int, int], np.ndarray] = {}
        for rule in rules.values():
            rule.try_out(self.validation_envs)
        self.inputs = {
            "scenario": hashlib.sha256(self.scenario.model_dump_json().encode()).hexdigest()
        }

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        entrants = {LEARNED: router_from_policy(policy), **self._own_routers}
        results = play_all(self.scenario, entrants, episodes, seed, self.calm)
        self._assessed = {
            (policy if name == LEARNED else name, episodes, seed): each["value_t"]
            for name, each in results.items()
        }
        table, figures = ranking(self.scenario, results, episodes, seed, self.calm)
        own = figures["routers"][LEARNED]
        returns = {"return_mean": own["value_t"], "return_margin": own["margins"]["value_t"]}
        ours, random = (self.returns_of(player, episodes, seed) for player in (policy, "random"))
        rules = {k: Comparison.paired(ours, self.returns_of(k, episodes, seed)) for k in self.rules}
        assessment = Assessment(table, returns | own | figures).with_baselines(rules)
        return assessment.with_verdict(Comparison.paired(ours, random))

    def validation_baselines(self) -> dict[str, Baseline]:
        return validation_baselines(self.scenario, self.settings)

    def best_rule(self, figures: Mapping[str, Any]) -> str:
        return next(name for name in figures["routers"] if name != LEARNED)  # they are ranked

    def returns_of(self, player: Policy | str, episodes: int, seed: int) -> np.ndarray:
        if (known := self._assessed.get((player, episodes, seed))) is not None:
            return known
        if not isinstance(player, str):
            router: Router = router_from_policy(player)
        elif player in self._own_routers:
            router = self._own_routers[player]
        else:
            return rule_results(player, self.scenario, episodes, seed, self.calm)["value_t"]
        return monthly_results(self.scenario, router, episodes, seed, self.calm)["value_t"]

    def warm_start_weights(self, policy: Policy) -> WarmStartWeights:
        wanted = self.settings.warm_start
        if not (names := warm_start.candidates(policy, wanted, self.scenario)):
            return WarmStartWeights(
                None,
                f"Note: this network can't start as a router here (env.warm_start={wanted}), so it "
                "starts from random weights.",
            )
        name = warm_start.best_of(names, self.scenario, self.calm)
        why = f", the better here of {' and '.join(names)}" if len(names) > 1 else ""
        weights = warm_start.weights_like(name, self.scenario, policy)
        return WarmStartWeights(weights, f"Starting from the router '{name}'{why}.")

    def settings_for(self, spec: PolicySpec) -> dict[str, Any]:
        features = feature_set_of(spec)
        return {} if features in (None, self.settings.features) else {"env.features": features}

    def adopt(self, policy: Policy) -> Policy:
        return moved_to(self.scenario, policy)

    def keep_inputs(self, folder: Path) -> dict[str, str]:
        save_scenario(self.scenario, folder / "scenario.yaml")
        return {"env.scenario": "scenario.yaml"}
