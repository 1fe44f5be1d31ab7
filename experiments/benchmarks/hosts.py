"""Ape-X, ES and `improve` across two hosts, with and without 20 ms of delay each way.

The driver and the learner are on one host, and one actor on the other. Each process's CPU time for
a step then gives a projection to more cores. The hosts are network namespaces, so this needs root.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import psutil
import typer

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/support"), str(ROOT / "docs/examples")]

DELAY_S, CORES = 0.02, (16, 64, 256)
SETTLING_S = 3.0
COMMON = {
    "collect.envs": 64,  # what `auto` gives each actor
    "resources": {"actor_labels": {"host": "far"}, "learner_labels": {"host": "near"}},
    "evaluation": {"episodes": 2, "validation_episodes": 2, "every_s": 1e6},
    "output.metrics_every_s": 1.0,
}
CASES = {
    "apex-rail": {"env.warm_start": "general", "algorithm.warm_up": 0},
    "es-rail": {"env.warm_start": "general"},
    "improve": {"env.id": "lost_sales:LostSales"},
}


class Window(NamedTuple):
    """What a stretch of training took."""

    seconds: float
    steps: int
    shares: int  # fragments, or an actor's parts of a round
    cpu_s: Counter[str]

    @property
    def rate(self) -> float:
        return self.steps / self.seconds

    def per_share(self, role: str) -> float:
        return self.cpu_s[role] / self.shares


def drive(preset: str) -> None:
    """Train until stopped, and print the counts at each row. This runs on the near host."""
    import rl_platform
    from rl_platform.training.metrics import MetricsAggregator

    shares, add = [], MetricsAggregator.add
    MetricsAggregator.add = lambda self, result: (shares.append(1), add(self, result))[1]

    def tell(run: Any, row: dict[str, Any]) -> None:
        print("Counts:", json.dumps([row["time_total_s"], row["timesteps_total"], len(shares)]))

    with tempfile.TemporaryDirectory() as out:
        changes = COMMON | CASES[preset]
        rl_platform.train(preset, changes, actors=1, minutes=60, out=out, callbacks=[tell])


def cpu_seconds(cluster: Any) -> Counter[str]:
    """Ray's own processes on the near host count as the driver's, as its calls keep them busy."""
    seconds: Counter[str] = Counter()
    for host, usual in (("near", "driver"), ("far", "actor")):
        for process in cluster.hosts[host].processes():
            role = "learner" if "ray::Learner" in "".join(process.info["cmdline"] or ()) else usual
            with suppress(psutil.Error):
                seconds[role] += sum(process.cpu_times()[:2])
    return seconds


def measure(cluster: Any, driver: Any, delay_s: float, seconds: float) -> Window:
    def counts() -> list[str]:
        return [line for line in driver.output.splitlines(True) if line.startswith("Counts:")]

    def at_the_next_row() -> tuple[list[Any], Counter[str]]:
        before = len(counts())
        line = driver.wait_for(lambda: counts()[before:])[-1]
        return json.loads(line.removeprefix("Counts:")), cpu_seconds(cluster)

    cluster.network.delay(delay_s)
    at_the_next_row()
    time.sleep(SETTLING_S)
    first, cpu_before = at_the_next_row()
    time.sleep(seconds)
    last, cpu_after = at_the_next_row()
    return Window(*(b - a for a, b in zip(first, last, strict=True)), cpu_after - cpu_before)


def projected(preset: str, plain: Window, delayed: Window, actors: int) -> float:
    """Steps a second, if the driver's and the learner's work grows in step with the actors."""
    actor, driver, learner = map(plain.per_share, ("actor", "driver", "learner"))
    idle = max(2 * DELAY_S, (delayed.seconds - delayed.cpu_s.total()) / delayed.shares)
    if preset == "apex-rail":  # a pipeline, with two fragments in flight for each actor
        round_s = max(actor, (actor + idle + learner) / 2, actors * driver, actors * learner)
    else:
        round_s = actor + idle + actors * driver
    return actors * plain.steps / plain.shares / round_s


def main(
    presets: Annotated[list[str] | None, typer.Argument()] = None,
    seconds: float = 15,
    driver: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    if driver and presets:
        return drive(presets[0])
    from host_cluster import HostCluster, terminate

    with closing(HostCluster(["near", "far"], is_delayed=True)) as cluster:
        cluster.start_node("near", "--num-cpus=2", "--labels=host=near", "--include-dashboard=0")
        cluster.start_node("far", "--num-cpus=2", "--labels=host=far")
        for preset in presets or CASES:
            cluster.network.delay(0)
            words = "python", Path(__file__).resolve(), "--driver", preset
            with cluster.run("near", *words, RAY_ADDRESS=cluster.address) as running:
                running.wait_for(lambda: running.output.count("Counts:") > 3)
                plain, delayed = (measure(cluster, running, each, seconds) for each in (0, DELAY_S))
                terminate(running)
                running.finish(143)
            costs = ", ".join(f"{role} {1e3 * plain.per_share(role):.1f}" for role in plain.cpu_s)
            rates = (f"{projected(preset, plain, delayed, cores - 2):,.0f}" for cores in CORES)
            print(
                f"{preset}: {plain.rate:,.0f} steps/s, and {delayed.rate:,.0f} with the delay.\n"
                f"  ms of CPU for {plain.steps // plain.shares:,} steps: {costs}\n"
                f"  Projected steps/s with the delay, on {CORES} cores: {'; '.join(rates)}",
                flush=True,
            )
    return None


if __name__ == "__main__":
    typer.run(main)
