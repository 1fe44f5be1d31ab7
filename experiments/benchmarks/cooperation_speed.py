"""What each channel, protocol and the shield take of the fast engine's speed, per CPU second."""

import time
from collections.abc import Callable

import numpy as np
import typer
from city_runs import print_markdown
from city_simulator import steps_per_second

from rl_platform.config import presets
from rl_platform.core.progress import Progress
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import make_factory

SET_UPS = {
    "none": {},
    **{name: {"channel": name} for name in ("full", "broadcast", "neighborhood", "centralized")},
    **{name: {"protocol": name} for name in ("consensus", "leader-follower", "market")},
    "shield": {"shield": True},
}


def stopwatches(cooperation: dict, seconds: float) -> Callable[[], list[float]]:
    """Each call gives steps a second: of the engine, of collecting, and of training as a whole."""
    changes = {"env.cooperation": cooperation}
    if cooperation:
        changes["env.district.limits"] = {"import_kw": 10, "reserve": 0.1}
    settings = presets.resolve("mappo-citylearn", changes)
    factory, envs = make_factory(settings, open_task(settings)), range(settings.collect.envs)
    learner, collector = factory.learner(), factory.collector(envs, (0, 0))
    districts = factory.training_envs(len(envs)).districts

    def measure() -> list[float]:
        engine, started = steps_per_second(districts, seconds), time.process_time()
        fragment = collector.collect(learner.weights(), Progress())
        collected = time.process_time()
        learner.learn(Progress(), fragment)
        spans = (collected - started, time.process_time() - started)
        return [engine, *(fragment.steps / span for span in spans)]

    return measure


def main(rounds: int = 7, seconds: float = 0.05) -> None:
    """The set-ups take turns, so that a busy machine slows them alike. Medians are shown."""
    watches = [stopwatches(cooperation, seconds) for cooperation in SET_UPS.values()]
    rates = np.median([[measure() for measure in watches] for _ in range(rounds)], axis=0)
    rows = [
        [
            f"`{name}`",
            *(
                f"{rate:,.0f} ({rate / plain:.0%})"
                for rate, plain in zip(own, rates[0], strict=True)
            ),
        ]
        for name, own in zip(SET_UPS, rates, strict=True)
    ]
    columns = ["Set-up", "Engine", "Engine and policy", "Training"]
    print_markdown("District-steps a second, with 128 districts", columns, rows)


if __name__ == "__main__":
    typer.run(main)
