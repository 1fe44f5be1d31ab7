"""A trained run as a controller: the settings that it brings, and its market's accounts."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from citylearn_env import Act, Dataset, Districts, DistrictSettings, Rollout, Split, play
from rl_platform.config.env import CitySettings, EnvSettings
from rl_platform.policies.district.stages import DistrictStages
from rl_platform.policies.policy import Policy
from rl_platform.tasks.city.controller import (
    controller,
    cooperation_of,
    district_settings,
    moved_to,
)


def settings_of_run(env: EnvSettings, on_its_dataset: bool) -> dict[str, Any]:
    """A run's district settings, less its reward function, and its split on another dataset."""
    left_out: dict[str, Any] = {"reward": {"function"}, "score_hours": True, "engine": True}
    if not on_its_dataset:
        left_out |= {"held_out_weeks": True, "held_out_buildings": True}
    trained_under = district_settings(env) if isinstance(env, CitySettings) else DistrictSettings()
    return trained_under.model_dump(exclude=left_out)


def play_policy(
    policy: Policy, dataset: Dataset, settings: DistrictSettings, split: Split
) -> Rollout:
    """Play a split. If the policy has a market, the rollout includes its accounts."""
    if cooperation_of(policy.spec).protocol != "market":
        return play(dataset, settings, controller(policy), split)
    seen: dict[int, np.ndarray] = {}

    def watched(districts: Districts) -> Act:
        act = controller(policy)(districts)

        def note_and_act(observation: np.ndarray) -> np.ndarray:
            running = ~districts.done
            seen.update(zip(districts.rows[running].tolist(), observation[running], strict=True))
            return act(observation)

        return note_and_act

    rollout = play(dataset, settings, watched, split)
    observations = torch.from_numpy(np.stack([seen[row] for row in rollout.rows]))
    return replace(rollout, accounts=_accounts(moved_to(rollout.districts, policy), observations))


@torch.inference_mode()
def _accounts(policy: Policy, observations: torch.Tensor) -> dict[str, np.ndarray]:
    assert isinstance(policy.stages, DistrictStages)
    proposal = policy.head.best(policy.outputs(policy.features(observations)))
    proposal = proposal.reshape(*observations.shape[:2], -1)
    accounts = policy.stages.market_accounts(proposal, observations)
    return {name: values.numpy() for name, values in accounts.items()}
