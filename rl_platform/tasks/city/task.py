"""A CityLearn district as a task to train on, with a building for each agent."""

from functools import partial

import numpy as np
from plotly.graph_objects import Figure

from citylearn_env import Districts
from citylearn_env.controllers.user import by_name
from rl_platform.config import Settings
from rl_platform.config.env import CitySettings
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import import_callable
from rl_platform.policies.policy import Policy
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.baselines import Comparison
from rl_platform.tasks.city import cooperation, stages
from rl_platform.tasks.city.baselines import validation_baselines
from rl_platform.tasks.city.comparison import LEARNED, compare
from rl_platform.tasks.city.controller import controller, district_settings, moved_to
from rl_platform.tasks.city.datasets import explained, open_dataset
from rl_platform.tasks.city.defaults import dataset_defaults
from rl_platform.tasks.city.envs import CityEnvs, PairedCityEnvs, spaces_of
from rl_platform.tasks.city.pictures import week_picture
from rl_platform.workers.baselines import Baseline

MOST_SLOW_COPIES, USUAL_SLOW_COPIES = 16, 4


class CityTask(Task):
    @explained
    def __init__(self, env: CitySettings, settings: Settings) -> None:
        if env.corrects == "auto":
            env = env.model_copy(update={"corrects": dataset_defaults(env)["env.corrects"]})
        self.settings, self._cooperation_settings = district_settings(env), env.cooperation
        _require_learner_to_suit(env, settings)
        if function := self.settings.reward.function:
            import_callable(function, "env.district.reward.function")
        self._baselines = {
            name: by_name(import_callable(name, "env.baselines"), name) for name in env.baselines
        }
        self.dataset = open_dataset(env.dataset)
        self.districts = districts = Districts(self.dataset, 1, self.settings, "train")
        self.label, self.inputs = self.dataset.name, {"dataset": self.dataset.digest}
        self.spaces, self.feature_map = spaces_of(districts), stages.feature_map(districts)
        if env.correction is not None:
            self.base_rule = stages.base_rule(
                districts, env.corrects, env.correction, env.dead_zone
            )
        else:
            self.base_rule = stages.rule_at_rest(districts)
        cooperation.require_known_names(env.cooperation, self.dataset)
        self.cooperation = cooperation.describe(districts, env.cooperation)
        self.reports_cost = self.settings.limits.any
        self.training_envs = self.validation_envs = partial(CityEnvs, self.dataset, self.settings)
        # Paired rewards value stored charge in money, which a custom reward may not be in.
        if env.paired and self.base_rule and districts.engine_name == "fast" and not function:
            rule = np.array(self.base_rule.linear, np.float32)
            paired = partial(PairedCityEnvs, self.dataset, self.settings, rule)
            self.training_envs = self.validation_envs = paired

    def reduced_settings(self, settings: Settings) -> dict[str, int]:
        """Use fewer environments on the citylearn engine, which is slow to load and to step."""
        if self.districts.engine_name == "fast":
            return {}
        envs, reduced = settings.collect.envs, {}
        if envs > max(MOST_SLOW_COPIES, settings.actors):
            reduced["collect.envs"] = copies = max(USUAL_SLOW_COPIES, settings.actors)
            if settings.algorithm.name == "ppo":
                reduced["algorithm.batch"] = max(1, settings.algorithm.batch * copies // envs)
        if settings.evaluation.validation_episodes > MOST_SLOW_COPIES:
            reduced["evaluation.validation_episodes"] = USUAL_SLOW_COPIES // 2
        return reduced

    @explained
    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        """Score each whole split. `episodes` and `seed` don't apply."""
        learned = {LEARNED: controller(policy)}
        table, figures = compare(self.dataset, self.settings, learned, self._baselines)
        scored = figures.get("test", figures["train"])
        own = scored["controllers"][LEARNED]
        headline = {"return_mean": own["return"], "scored_on": scored["label"]}
        rules = {
            name: Comparison.paired([own["return"]], [scored["controllers"][name]["return"]])
            for name in self._baselines
            if name in scored["controllers"]  # one that failed is named in the notes
        }
        return Assessment(table, headline | own | figures).with_baselines(rules)

    def validation_baselines(self) -> dict[str, Baseline]:
        if (
            self.districts.engine_name != "fast"
        ):  # it is slow, and has more than batteries to control
            return {}
        return validation_baselines(self.validation_envs, self._baselines)

    def pictures(self, policy: Policy) -> dict[str, Figure]:
        return {
            "A week in the district": week_picture(self.dataset, self.settings, controller(policy))
        }

    def adopt(self, policy: Policy) -> Policy:
        return moved_to(self.districts, policy, self._cooperation_settings)


def _require_learner_to_suit(env: CitySettings, settings: Settings) -> None:
    if settings.algorithm.name == "rllib" and not env.cooperation.is_off:
        raise UserError(
            "env.cooperation: RLlib's policies have no channel, protocol or shield. "
            "Use a built-in algorithm."
        )
    network = settings.network
    informs = env.cooperation.channel != "none" or env.cooperation.protocol == "leader-follower"
    if network.agents == "central" and informs:
        raise UserError(
            "env.cooperation: a central controller already sees every building, and needs no "
            "channel or leader. Set network.agents=shared."
        )
    if network.agents != "shared" and env.district.get("held_out_buildings"):
        raise UserError(
            "env.district.held_out_buildings: only shared weights can run a building that they "
            "never trained on. Set network.agents=shared, or hold out weeks."
        )
