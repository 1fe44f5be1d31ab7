"""A program that asks a cluster with two GPUs for shares of them, and prints what it gets."""

import json
import os
from pathlib import Path

from ray import tune

from rl_platform import UserError
from rl_platform.cluster.connection import connected
from rl_platform.cluster.plan import Workload
from rl_platform.cluster.reservations import reserve, share_among_trials
from rl_platform.cluster.tune.trainable import Trainable, placement_group
from rl_platform.config.operation import ResourceSettings


class Trial(Trainable):
    working_directory = Path.cwd()

    @classmethod
    def default_resource_request(cls, config):
        resources = ResourceSettings(learner_gpus=config["gpus"], learner_cpus=0.1)
        return placement_group(Workload(0, resources, learns_in_driver=True), None)

    def step(self):
        return {"seen": os.environ.get("CUDA_VISIBLE_DEVICES", "all"), "done": True}


with connected(dashboard=False, announce=print):
    share = Workload(0, ResourceSettings(learner_gpus=0.6))
    found = {"at_once": share_among_trials([share], None, True, print)[0]}
    try:
        reserve(Workload(3, ResourceSettings(actor_gpus=0.6)), print)
    except UserError as error:
        found["refusal"] = str(error)
    results = tune.Tuner(
        Trial,
        param_space={"gpus": tune.grid_search([0, 0.6])},
        run_config=tune.RunConfig(
            storage_path=str(Path.cwd()),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
seen = dict(zip(("none", "share"), (each.metrics["seen"] for each in results), strict=True))
print(json.dumps(found | {"seen": seen}))
