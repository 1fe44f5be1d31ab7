"""The rail router as a task to train on."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from rail_env import Railways, Scenario, save_scenario
from rl_platform.config.env import RailSettings
from rl_platform.experience.envs import Envs
from rl_platform.policies.policy import Policy
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.rail.pages.charts import charts
from rl_platform.tasks.rail.planning.comparison import compare
from rl_platform.tasks.rail.planning.months import play_months
from rl_platform.tasks.rail.routers.trained import moved_to, rail_spaces, router_from_policy
from rl_platform.tasks.rail.scenarios import open_scenario

LEARNED = "learned"


class RailEnvs(Envs):
    """Its arrays are views of the simulator's own."""

    def __init__(self, scenario: Scenario, settings: RailSettings, count: int) -> None:
        self.railways = rail = Railways(
            scenario, count, calm=settings.calm, shaping=settings.shaping
        )
        super().__init__(rail_spaces(rail), count)
        self.observation, self.mask = rail.observation[:, None], rail.mask[:, None]
        self.reward, self.terminated = rail.reward[:, None], rail.done[:, None]

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.railways.reset(seeds, where)
        self.active = ~self.terminated

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        self.railways.step(action[:, 0, 0], where)
        self.active = ~self.terminated

    def results(self, where: np.ndarray) -> dict[str, np.ndarray]:
        results = self.railways.results(where)
        return {"return": results.pop("value_t")} | results

    def state_dict(self) -> dict[str, Any]:
        return self.railways.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.railways.load_state_dict(state)
        self.active = ~self.terminated


class RailTask(Task):
    def __init__(self, settings: RailSettings) -> None:
        self.scenario = open_scenario(settings.scenario).without_state()  # trains on whole months
        self.label, self.choice_names = self.scenario.name, self.scenario.flow_names
        self.calm = settings.calm
        self.training_envs = self.validation_envs = partial(RailEnvs, self.scenario, settings)
        probe = self.training_envs(1)
        probe.reset(np.zeros(1, np.int64), np.ones(1, bool))  # compiles once, not in each actor
        self.spaces = probe.spaces
        self.inputs = {
            "scenario": hashlib.sha256(self.scenario.model_dump_json().encode()).hexdigest()
        }

    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        learned = {LEARNED: router_from_policy(policy)}
        table, figures = compare(self.scenario, learned, episodes, seed, self.calm)
        own = figures["routers"][LEARNED]
        returns = {"return_mean": own["value_t"], "return_margin": own["margins"]["value_t"]}
        return Assessment(table, returns | own | figures)

    def pictures(self, policy: Policy) -> dict[str, Figure]:
        router = router_from_policy(policy)
        return charts(self.scenario, router, 0, play_months(self.scenario, router, 50, 0))

    def adopt(self, policy: Policy) -> Policy:
        return moved_to(self.scenario, policy)

    def keep_inputs(self, folder: Path) -> dict[str, str]:
        save_scenario(self.scenario, folder / "scenario.yaml")
        return {"env.scenario": "scenario.yaml"}
