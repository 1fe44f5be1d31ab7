"""What limits a run as it grows: cores, actors, the learner, the scenario, memory and start-up."""

import os
import sys
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import typer
from harness import RLP, SAMPLE_S, run, training

BRIEF = ("evaluation.episodes=2", "evaluation.validation_episodes=2", "evaluation.every_s=1e6")
BASELINES_SCRIPT = (
    "import contestants as c; c.baselines_model('stable_baselines3', 'ppo').learn({})"
)


def cores() -> None:
    """The preset as it ships. One core has the same processes to run."""
    rates = {}
    for count in (2, 1):
        with training("apex-rail", "--minutes", 0.5, "evaluation.episodes=2", cores=count) as rail:
            rates[count], last = rail.steps_per_s, rail.rows.iloc[-1]
        if count == 2:
            intake = last["timesteps_total"] / last["time_learning_s"]
            actor = last["timesteps_total"] / (
                last["time_environment_s"] + last["time_inference_s"]
            )
    print(f"Ape-X on corridor: {rates[2]:,.0f} steps/s on two cores, {rates[1]:,.0f} on one")
    print(f"Two cores against one: {rates[2] / rates[1]:.2f}×")
    print(f"While busy, the learner takes in {intake:,.0f} steps/s, an actor makes {actor:,.0f}")


def actors() -> None:
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    waiting = ["env.id=waiting_env:WaitingCartPole", "env.max_steps=50", "schedule.name=apex"]
    rates = {}
    for count in (1, 16):
        sizes = ["--actors", count, f"collect.envs={count}", "collect.fragment=50"]
        with training("dqn-cartpole", "--minutes", 0.8, *waiting, *sizes, *BRIEF) as each:
            later = each.rows["steps_per_s"].iloc[len(each.rows) // 2 : -1]  # all have started
            rates[count] = later.mean()
    print(f"With 10 ms waits, 16 actors collect {rates[16]:,.0f} steps/s, and one {rates[1]:,.0f}")
    print(f"16 against one: {rates[16] / rates[1]:.1f}×")


def scenario() -> None:
    costs = {}
    for name in ("corridor", "national"):
        with training("apex-rail", "--minutes", 0.5, f"env.scenario={name}", *BRIEF) as rail:
            costs[name], peak_mb = 1e6 / rail.steps_per_s, max(rail.outcome.memory_mb)
        print(f"{name}: {costs[name]:.1f} µs a decision, {peak_mb:,.0f} MB at the peak")
    print(f"national against corridor: {costs['national'] / costs['corridor']:.1f}×")


def memory() -> None:
    with training("dqn-cartpole", "--steps", 1_500_000, *BRIEF) as each:
        # Not the last ones, when the report is being drawn.
        samples = each.outcome.memory_mb[: int(each.rows["time_total_s"].iloc[-1] / SAMPLE_S)]
    early, late = samples[len(samples) // 4], samples[-1]  # by then the replay is full
    print(f"Over a million steps, memory went from {early:,.0f} to {late:,.0f} MB")


def start() -> None:
    for command in ("--help", "rail simulate corridor --router least-idle"):
        seconds = median(run([RLP, *command.split()]).seconds for _ in range(5))
        print(f"rlp {command}: {seconds:.2f} s")


def first_update() -> None:
    """To the nearest second, as rows are stamped."""
    began = time.time()
    with training("apex-rail", "--minutes", 0.3, "output.metrics_every_s=0.2", *BRIEF) as rail:
        stamp = rail.rows["timestamp"][rail.rows["updates_total"] > 0].iloc[0]
    print(f"Ape-X on corridor: {stamp + 0.5 - began:.0f} s from the command to the first update")
    print(f"It holds {median(rail.outcome.memory_mb):,.0f} MB, at {rail.steps_per_s:,.0f} steps/s")


def whole(steps: int = 500_000) -> None:
    """Start-up, validation and the report included, against a script that only trains."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    with training("bench-ppo-cartpole", "--steps", steps, "--actors=0", cores=1) as ours:
        seconds, last = ours.outcome.seconds, ours.rows.iloc[-1]
    theirs = run([sys.executable, "-c", BASELINES_SCRIPT.format(steps)], cores=1).seconds
    print(f"PPO, {steps:,} steps: {seconds:.1f} s, and {last['time_validation_s']:.1f} validating")
    print(f"Stable-Baselines3's script: {theirs:.1f} s, which is {theirs / seconds:.2f}×")


PARTS = {
    part.__name__: part for part in (start, first_update, whole, cores, actors, scenario, memory)
}


def main(parts: Annotated[list[str] | None, typer.Argument(help=", ".join(PARTS))] = None) -> None:
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    typer.run(main)
