"""A CityLearn district as a task to train on, with a building for each agent."""

from collections.abc import Callable
from functools import partial

import numpy as np
from plotly.graph_objects import Figure

from citylearn_env import Districts, DistrictSettings
from citylearn_env.controllers.user import by_name
from citylearn_env.engine import FLOWS
from rl_platform.config import Settings
from rl_platform.config.env import CitySettings
from rl_platform.core.errors import UserError
from rl_platform.core.user_code import import_callable
from rl_platform.experience.envs import Envs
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
from rl_platform.tasks.city.objective import open_objective
from rl_platform.tasks.city.objective_envs import ObjectiveEnvs
from rl_platform.tasks.city.pictures import week_picture
from rl_platform.tasks.city.step_reward import step_reward
from rl_platform.workers.baselines import Baseline

MOST_SLOW_COPIES, USUAL_SLOW_COPIES = 16, 4
MOST_RECORDED_BYTES = 2**30  # of the episodes that an objective has yet to score

MakeEnvs = Callable[..., Envs]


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
        if districts.engine_name == "fast":
            self.reduction_reason = "this district's episodes take much memory"
        self.objective = None
        if env.objective is not None:
            self.objective = open_objective(env.objective, self.dataset, self.settings)
        self.training_envs, self.validation_envs = self._envs(env, settings)

    def _envs(self, env: CitySettings, settings: Settings) -> tuple[MakeEnvs, MakeEnvs]:
        """Makers of the environments for training, and for validation."""
        if self.objective is None:
            rewarded = self._rewarded_envs(self.settings, env.paired)
            return rewarded, rewarded
        scored = partial(ObjectiveEnvs, self.dataset, self.settings, self.objective)
        if settings.algorithm.kind == "evolutionary":
            return partial(scored, tabulated=True), scored
        district = self.settings
        if not district.reward.function:
            reward = step_reward(self.objective, self.districts)
            district = district.model_copy(update={"reward": reward})
        return partial(self._rewarded_envs(district, env.paired), tabulated=True), scored

    def _rewarded_envs(self, district: DistrictSettings, paired: bool) -> MakeEnvs:
        # Paired rewards value stored charge in money, which a custom reward may not be in.
        can_pair = self.districts.engine_name == "fast" and not district.reward.function
        if paired and can_pair and self.base_rule:
            rule = np.array(self.base_rule.linear, np.float32)
            return partial(PairedCityEnvs, self.dataset, district, rule)
        return partial(CityEnvs, self.dataset, district)

    def reduced_settings(self, settings: Settings) -> dict[str, int]:
        """Use fewer environments on the citylearn engine, which is slow to load and to step."""
        if self.districts.engine_name == "fast":
            return self._fewer_recordings(settings)
        envs, reduced = settings.collect.envs, {}
        if envs > max(MOST_SLOW_COPIES, settings.actors):
            reduced["collect.envs"] = copies = max(USUAL_SLOW_COPIES, settings.actors)
            if settings.algorithm.name == "ppo":
                reduced["algorithm.batch"] = max(1, settings.algorithm.batch * copies // envs)
        if settings.evaluation.validation_episodes > MOST_SLOW_COPIES:
            reduced["evaluation.validation_episodes"] = USUAL_SLOW_COPIES // 2
        return reduced

    def _fewer_recordings(self, settings: Settings) -> dict[str, int]:
        each = self.districts.longest_episode * self.spaces.agents * FLOWS.itemsize
        most = max(MOST_RECORDED_BYTES // each, settings.actors, 1)
        if not self.objective or settings.algorithm.name != "es" or settings.collect.envs <= most:
            return {}
        return {"collect.envs": most, "algorithm.pairs": settings.population // 2}

    @explained
    def assess(self, policy: Policy, episodes: int, seed: int) -> Assessment:
        """Score each whole split. `episodes` and `seed` don't apply."""
        learned, objective = {LEARNED: controller(policy)}, self.objective
        table, figures = compare(self.dataset, self.settings, learned, self._baselines, objective)
        scored = figures.get("test", figures["train"])
        own = scored["controllers"][LEARNED]
        score = -own["objective"] if objective else own["return"]
        headline = {"return_mean": score, "scored_on": scored["label"]}
        rules = {name: Comparison.from_figures(each) for name, each in scored["gains"].items()}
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
