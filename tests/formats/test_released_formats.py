"""Runs as each released format stored them. Never write the samples again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rl_platform
from rl_platform.training import launch
from rl_platform.training.display import Display

SAMPLES = sorted(Path(__file__).parent.glob("v*/*"))
# A district's checkpoint would hold rows of CityLearn's data, which we don't redistribute.
RESUMABLE = [sample for sample in SAMPLES if (sample / "checkpoints").exists()]


def name(sample):
    return f"{sample.parent.name}-{sample.name}"


@pytest.mark.parametrize("sample", SAMPLES, ids=name)
def test_its_policy_acts_as_it_did(sample):
    known = json.loads((sample / "known.json").read_text())
    observation, mask = np.array(known["observation"], np.float32), known["mask"]
    action = rl_platform.load_policy(sample).joint_action(observation, mask and np.array(mask))
    assert action == pytest.approx(np.array(known["action"]), abs=1e-5)


@pytest.mark.parametrize("sample", RESUMABLE, ids=name)
def test_its_results_open_and_it_resumes(sample, tmp_path):
    before = rl_platform.load_results(sample)
    assert before.summary["seeds"].tolist() == [1]
    steps = int(before.curves["timesteps_total"].max())
    run = launch.resume(shutil.copytree(sample, tmp_path / "run"), None, steps + 1, Display())
    after = rl_platform.load_results(run).curves
    assert after["timesteps_total"].tolist()[:-1] == before.curves["timesteps_total"].tolist()
    assert after["updates_total"].iloc[-1] > before.curves["updates_total"].iloc[-1]
