"""Run a trained policy in a district, which need not be the one that it was trained in."""

from citylearn_env import Districts, DistrictSettings, MakeAct
from citylearn_env.mpc.planner import MPC_ACTION
from rl_platform.config.cooperation import CooperationSettings
from rl_platform.config.env import CitySettings
from rl_platform.config.overrides import validated
from rl_platform.core.errors import UserError
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import load_weights, named_weights
from rl_platform.tasks.city import stages
from rl_platform.tasks.city.cooperation import describe
from rl_platform.tasks.city.envs import spaces_of


def district_settings(env: CitySettings) -> DistrictSettings:
    """The district's settings, with the extra observations that the policy's stages need."""
    settings = validated(DistrictSettings, env.district, "settings", "env.district")
    needs = {
        "last_action": env.cooperation.channel != "none",
        "district_peak": env.cooperation.ratchet,
        "district_plan": False,
        "forecast": env.corrects == "mpc",
    }
    shown = tuple(name for name, needed in needs.items() if needed or name in settings.also_observe)
    return settings.model_copy(update={"also_observe": shown})


def controller(policy: Policy) -> MakeAct:
    return lambda districts: moved_to(districts, policy).joint_action


def moved_to(
    districts: Districts, policy: Policy, cooperation: CooperationSettings | None = None
) -> Policy:
    """A policy with the same weights, rebuilt for these buildings' batteries, graph and limits."""
    old, spaces = policy.spec, spaces_of(districts)
    cooperation = cooperation or cooperation_of(old)
    _require_fit(old, districts, cooperation)
    surroundings = {
        "spaces": spaces,
        "feature_map": stages.feature_map(districts),
        "base_rule": old.base_rule and stages.moved_rule(old.base_rule, districts),
        "cooperation": describe(districts, cooperation),
    }
    moved = Policy(old.model_copy(update=surroundings), policy.networks.custom)
    load_weights(moved, named_weights(policy))
    return moved.eval()


def cooperation_of(spec: PolicySpec) -> CooperationSettings:
    return spec.cooperation.settings if spec.cooperation else CooperationSettings()


def _require_fit(old: PolicySpec, districts: Districts, cooperation: CooperationSettings) -> None:
    if old.feature_map is None:
        raise UserError("This run is not a district's. Train one: rlp train mappo-citylearn")
    if stages.gives_set_points(old.base_rule) != districts.settings.follows_grid:
        own = "fixed-power" if districts.settings.follows_grid else "grid-following"
        raise UserError(
            f"inverter: the policy's actions are for inverter={own}. Keep that, or train one with "
            f"env.district.inverter={districts.settings.inverter}."
        )
    trained = cooperation_of(old)
    is_led = cooperation.protocol == "leader-follower"
    if cooperation.channel != trained.channel or is_led != old.is_led:
        raise UserError(
            f"env.cooperation: the network learned with channel={trained.channel} and "
            f"protocol={trained.protocol}. Keep the channel, and whether there is a leader."
        )
    before, now = old.feature_map.observed, tuple(districts.observation_names)
    if (MPC_ACTION in before) != (MPC_ACTION in now):
        learned, remedy = (
            ("with", "mpc") if MPC_ACTION in before else ("without", "self-consumption")
        )
        raise UserError(
            f"The policy learned {learned} 'forecast' in also_observe. Observe the same here: "
            f"in a run's settings, set env.corrects={remedy}."
        )
    if before != now or old.spaces.action_size != len(districts.action_names):
        odd = min(set(before) ^ set(now), default=None)
        raise UserError(
            f"The policy was trained on other observations or actions than those of "
            f"{districts.dataset.name}{f', such as {odd!r}' if odd else ''}. "
            "Train one on this dataset."
        )
    trained_on, here = list(map(str, old.spaces.names or ())), districts.building_names
    if old.network.agents != "shared" and trained_on != here:
        raise UserError(
            f"The policy is for {len(trained_on)} buildings, and here there are {len(here)}: "
            f"{', '.join(here):.200} in place of {', '.join(trained_on):.200}. "
            "Train with network.agents=shared for one that suits any buildings."
        )
