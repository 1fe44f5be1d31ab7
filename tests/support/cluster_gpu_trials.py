"""A program that asks a cluster with two GPUs for shares of them, and prints what it gets."""

import json
import os

from rl_platform import UserError
from rl_platform.cluster.connection import connected
from rl_platform.cluster.plan import Workload
from rl_platform.cluster.reservations import reserve, share_among_trials
from rl_platform.cluster.tune.tuner import TrialSpec, run_trials
from rl_platform.config.operation import ResourceSettings
from rl_platform.config.sweep import SweepSettings


class Trials:
    def __init__(self):
        self.waiting, self.seen, self.total = {"none": 0, "share": 0.6}, {}, 2

    def next_trial(self):
        def work(context):
            return {"seen": os.environ.get("CUDA_VISIBLE_DEVICES", "all")}

        name, gpus = self.waiting.popitem()
        return TrialSpec(name, {}, work, [{"CPU": 0.1, "GPU": gpus}])

    def complete(self, name, report):
        self.seen[name] = report["seen"]


with connected(dashboard=False, announce=print):
    share = Workload(0, ResourceSettings(learner_gpus=0.6))
    found = {"at_once": share_among_trials([share], None, True, print)[0]}
    try:
        reserve(Workload(3, ResourceSettings(actor_gpus=0.6)), print)
    except UserError as error:
        found["refusal"] = str(error)
    run_trials(trials := Trials(), SweepSettings(preset=""), 2, lambda: False)
print(json.dumps(found | {"seen": trials.seen}))
