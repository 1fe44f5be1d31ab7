"""Updates a second on a GPU, beside eager torch there and the compiled path on one core.

python experiments/benchmarks/gpu.py speed
python experiments/benchmarks/gpu.py presets
"""

import io
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import torch
import typer

import rl_platform
from rl_platform.config import presets as shipped
from rl_platform.config.overrides import parse_overrides
from rl_platform.core.progress import Progress
from rl_platform.reports.tables import Table
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import make_factory

app = typer.Typer()
SIZES = ((64, 64), (256, 64), (256, 256), (1024, 1024))  # two layers' width, and the batch
PATHS = {"CPU": (False, True), "eager": (True, False), "graphs": (True, True)}  # GPU? compiled?
UPDATES_A_ROUND, ROUNDS = 64, 5


def work(algorithm: str, width: int, batch: int) -> dict[str, Any]:
    changes: dict[str, Any] = {"network.hidden": [width, width], "network.activation": "relu"}
    if algorithm == "ppo":
        return changes | {
            "algorithm.batch": batch,
            "collect": {"envs": 128, "fragment": batch // 8},
        }
    pace: dict[str, Any] = {
        "batch": batch,
        "samples_per_insert": UPDATES_A_ROUND * batch / 256,
        "warm_up": 0,
    }
    pace |= {"critic_hidden": [width, width]} if algorithm == "crossq" else {}
    env = {} if algorithm == "dqn" else {"env.id": "Pendulum-v1"}
    return changes | env | {"algorithm": {"name": algorithm, **pace}, "collect.fragment": 16}


def updates_a_second(changes: dict[str, Any], gpu: bool, compiled: bool) -> float:
    """Of the learner alone, with its replay, its metrics and the weights that it sends back."""
    settings = shipped.resolve("bench-ppo-cartpole", changes | {"network.compiled": compiled})
    factory = make_factory(settings, open_task(settings))
    learner, rates = factory.learner(gpu), []
    collector = factory.collector(range(settings.collect.envs), (0, 0))
    deadline = time.perf_counter() + 10
    while len(rates) <= ROUNDS and (len(rates) < 2 or time.perf_counter() < deadline):
        fragment = collector.collect(learner.weights(), Progress())
        started = time.perf_counter()
        result, _ = learner.learn(Progress(), fragment)
        rates.append(result.updates / (time.perf_counter() - started))
    return median(rates[1:])


@app.command()
def speed(algorithms: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    rows = []
    for algorithm in algorithms or ("dqn", "sac", "crossq", "ppo"):
        for width, batch in SIZES:
            rates = [updates_a_second(work(algorithm, width, batch), *p) for p in PATHS.values()]
            cells = [f"{rate:,.0f}" for rate in rates] + [f"{rates[2] / rates[1]:.1f}×"]
            rows.append([f"{algorithm} {width}×{width}, batch {batch}", *cells])
    title = f"Updates a second, on {torch.cuda.get_device_name()}"
    print(Table(title, ["work", *PATHS, "graphs over eager"], rows))


@app.command()
def presets(
    cases: Annotated[list[str], typer.Argument(help="Presets, each quoted with any overrides.")],
    minutes: float = 0.25,
) -> None:
    """Train and resume each with its learner on the GPU, in one process."""
    for case in cases:
        name, *words = case.split()
        changes = parse_overrides(words) | {"resources.learner_gpus": 1}
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            rl_platform.train(name, changes, actors=0, minutes=minutes / 2, out=folder)
            figures = rl_platform.resume(folder, minutes=minutes).evaluation
            assert "Learning on a GPU" in Path(folder, "events.log").read_text()
        print(f"{case}: a return of {figures['return_mean']:,.2f}", flush=True)


if __name__ == "__main__":
    app()
