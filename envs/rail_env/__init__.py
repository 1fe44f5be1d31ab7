"""A freight-railway simulator: each time a train comes free, a router picks its next flow."""

import gymnasium

from rail_env.errors import ScenarioError
from rail_env.files import load_scenario, save_scenario
from rail_env.gym_env import RailRouterEnv
from rail_env.kernel.features import FEATURES
from rail_env.railways import Railways
from rail_env.scenario import Scenario

__all__ = [
    "FEATURES",
    "RailRouterEnv",
    "Railways",
    "Scenario",
    "ScenarioError",
    "load_scenario",
    "save_scenario",
]

gymnasium.register("RailRouter-v0", entry_point="rail_env:RailRouterEnv")
