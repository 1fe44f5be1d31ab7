"""Write a release's samples of stored files: `python write_samples.py`.

Run it once, with the released package installed and tests/support on PYTHONPATH. Never write a
release's files again: they stand for what its users have stored.
"""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

import rail_env
import rl_platform
from city_data import write_district
from release_outputs import RAILWAY, SAMPLES, copy_samples, last_row, rlp

SMALL = {
    "network.hidden": [4],
    "collect": {"envs": 2, "fragment": 8},
    "evaluation": {"episodes": 3, "validation_episodes": 2},
    "output.keep_checkpoints": 1,
    "algorithm.batch": 8,
}
REPLAY = {"algorithm": {"warm_up": 16, "n_step": 3, "samples_per_insert": 2}}
REPLAY["algorithm.replay.capacity"] = 200
RAIL = {"env.scenario": RAILWAY}
TOWN = {"env.dataset": "town", "env.district.window_hours": 20}
MARKET = {"env.district.limits": {"import_kw": 3, "reserve": 0.1}, "env.cooperation.shield": True}
# Each run's preset, changes and steps. Those of rail and the district stop within an episode.
RUNS = {
    "ppo-cartpole": ("ppo-cartpole", {}, 64),
    "sac-pendulum": ("sac-pendulum", REPLAY | {"env.max_steps": 20}, 64),
    "merge-cartpole": ("merge-cartpole", REPLAY | {"schedule.games": 2}, 64),
    "dqn-rail": ("apex-rail", REPLAY | RAIL | {"schedule.name": "sync"}, 48),
    "apex-rail": ("apex-rail", REPLAY | RAIL, 64),
    "ppo-rail": ("ppo-rail", RAIL, 48),
    "mappo-district": ("mappo-citylearn", TOWN, 32),
    "maddpg-district": ("maddpg-citylearn", REPLAY | TOWN, 32),
    "market-district": ("cooperative-citylearn", TOWN | MARKET, 32),
    "limited-district": ("mappo-citylearn", TOWN | MARKET | {"algorithm.cost_limit": 0.1}, 32),
}
SCENARIO = """
name: Três Rios
horizon_days: 12
terminals:
  - {name: Três Rios, kind: mine, slots: 2, rate_t_per_h: 450, release_h: 2,
     stocks: [{product: soy, initial_t: 30000, capacity_t: 80000, refill_t_per_h: 330}]}
  - {name: Veredas, kind: mine, rate_t_per_h: 520, release_h: 3,
     stocks: [{product: corn, initial_t: 15000, capacity_t: 45000, refill_t_per_h: 290}]}
  - {name: Barra, kind: port, rate_t_per_h: 960, release_h: 2}
junctions: [{name: Serra}]
links:
  - {from: Três Rios, to: Serra, loaded_h: 6.5, empty_h: 5.1}
  - {from: Veredas, to: Serra, loaded_h: 4.2, empty_h: 3.4}
  - {from: Serra, to: Barra, loaded_h: 3.4, empty_h: 2.6}
flows:
  - {mine: Três Rios, port: Barra, product: soy, demand_t: 90000, priority: 1.5}
  - {mine: Veredas, port: Barra, product: corn, demand_t: 72000}
fleet:
  - {count: 3, capacity_t: 5000, start: Barra}
  - {count: 1, capacity_t: 4000, start: Barra, available_h: 36}
maintenance: [{terminal: Veredas, start_h: 100, hours: 12}]
disturbances: {transit_spread: 0.2, service_spread: 0.15, demand_spread: 0.15,
               outage_every_h: 300, outage_h: 10}
state:
  start: 2026-03-01 00:00
  now: 2026-03-02 06:00
  trains:
    - {train: 1, place: Barra}
    - {train: 2, flow: 1, arrival: 2026-03-02 10:30}
    - {train: 3, flow: 2, load_t: 4800, place: Serra}
  stocks: [{terminal: Veredas, stock_t: 9500}]
  delivered: [{flow: 1, delivered_t: 5000}]
"""
SWEEP = {
    "preset": "ppo-cartpole",
    "settings": SMALL | {"stop": {"steps": 4000, "minutes": None}, "collect": {"envs": 8}},
    "space": {"algorithm.learning_rate": [0.001, 0.003, 0.01]},
    "at_once": 1,
}
# Large, or full of the machine's paths, and nothing reads them back.
LEFT_OUT = ("report.html", "events.log", ".lock", "experiment_state-*")


def write_scenarios():
    Path("scenarios").mkdir()
    Path("scenarios/typed.yaml").write_text(SCENARIO.lstrip(), encoding="utf-8")
    scenario = rail_env.load_scenario("scenarios/typed.yaml")
    for ending in (".yaml", ".json", ".xlsx", ".dill", ""):
        rail_env.save_scenario(scenario, f"scenarios/railway{ending}")
    played = json.loads(rlp(f"rail simulate {RAILWAY} --router earliest --episodes 3 --json"))
    return {"fields": scenario.model_dump(mode="json"), "played": played}


def write_run(name, preset, changes, steps):
    run = rl_platform.train(preset, SMALL | changes, actors=0, steps=steps, out=f"runs/{name}")
    policy = rl_platform.load_policy(run)
    spaces, random = policy.spaces, np.random.default_rng(0)
    observation = random.uniform(0, 1, (2, spaces.agents, *spaces.observation_shape)).round(2)
    mask = np.ones((2, spaces.agents, sum(spaces.choices)), bool) if spaces.has_masks else None
    action = policy.joint_action(observation.astype(np.float32), mask)
    return {
        "observation": observation.tolist(),
        "mask": None if mask is None else mask.tolist(),
        "action": action.tolist(),
        "return_mean": run.evaluation["return_mean"],
        "steps": last_row(run.path)["timesteps_total"],
    }


def write_stopped_sweep():
    Path("rates.yaml").write_text(yaml.safe_dump(SWEEP))
    command = [Path(sys.executable).with_name("rlp"), "sweep", "rates.yaml", "--out", "sweep"]
    with subprocess.Popen(command) as sweep:
        while not Path("sweep/point002-trial1/checkpoints").exists() and sweep.poll() is None:
            time.sleep(0.01)
        sweep.send_signal(signal.SIGINT)


def store(folder):
    """With paths made relative to the samples' folder."""
    shutil.copytree(folder, SAMPLES, ignore=shutil.ignore_patterns(*LEFT_OUT))
    for path in SAMPLES.glob("runs/*/exhibits.json"):
        if path.stat().st_size > 10_000:
            path.unlink()
    for path in (*SAMPLES.rglob("*.json"), *SAMPLES.rglob("*.yaml")):
        path.write_bytes(path.read_bytes().replace(f"{folder}/".encode(), b""))


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_district(Path("town"), hours=48)
        known = {"scenario": write_scenarios()}
        known["runs"] = {name: write_run(name, *recipe) for name, recipe in RUNS.items()}
        write_stopped_sweep()
        store(folder)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(copy_samples(Path(folder))):
        for name, run in known["runs"].items():
            rlp(f"resume runs/{name} --steps {2 * run['steps']}")
            run["resumed"] = last_row(Path("runs", name))
    (SAMPLES / "known.json").write_text(json.dumps(known) + "\n")


if __name__ == "__main__":
    main()
