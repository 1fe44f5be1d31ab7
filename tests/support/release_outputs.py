"""What the commands print and write for programs to read, as facts about their keys."""

import csv
import io
import json
import shlex
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import rl_platform
from release_surface import key_facts
from rl_platform.cli import main

SAMPLES = Path(__file__).parents[1] / "formats/0.1.0"
RAILWAY = "scenarios/railway.yaml"
COMMANDS = (
    f"rail simulate {RAILWAY} --router earliest --episodes 2 --plan plan.csv",
    f"rail compare {RAILWAY} runs/dqn-rail --episodes 2",
    f"rail dispatch {RAILWAY} --router earliest --episodes 2 --plan orders.csv",
    f"rail limits {RAILWAY}",
    f"rail fleet {RAILWAY} --router earliest --episodes 2 --trains 3 --trains 4",
    "city simulate town --controller self-consumption --hourly hourly.csv",
    "city simulate town --controller runs/mappo-district held_out_buildings=[B2]",
    "evaluate runs/ppo-cartpole",
    "evaluate runs/dqn-rail",
    "evaluate runs/mappo-district",
    "runs runs",
)
TABLES = ("plan.csv", "orders.csv", "hourly.csv")


def copy_samples(folder: Path) -> Path:
    """Commands run in the copy, where the runs find the district by its relative path."""
    return shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)


def rlp(arguments: str) -> str:
    """Run a command in this process, and return what it prints."""
    printed = io.StringIO()
    with patch.object(sys, "argv", ["rlp", *shlex.split(arguments)]), redirect_stdout(printed):
        try:
            main()
        except SystemExit as ending:
            if ending.code:
                raise
    return printed.getvalue()


def output_facts():
    """Run in a copy of the samples."""
    for command in COMMANDS:
        yield from key_facts(f"rlp {command}", json.loads(rlp(f"{command} --json")))
    for name in TABLES:
        with Path(name).open(encoding="utf-8-sig") as file:
            yield from (f"{name} | {column} | is a column" for column in next(csv.reader(file)))
    for frame, table in rl_platform.load_results("runs/ppo-cartpole")._asdict().items():
        yield from (f"load_results().{frame} | {column} | is a column" for column in table)


def run_facts(run: Path):
    """The files of a run that has just trained, and the keys in those that programs read."""
    for path in run.glob("[!.]*"):
        yield f"{run.name} | {path.name} | exists"
    yield from key_facts(f"{run.name}/result.json", last_row(run))
    record = json.loads((run / "run.json").read_text())
    yield from key_facts(f"{run.name}/run.json", record | {"versions": {}})


def last_row(run: Path) -> dict:
    return json.loads((run / "result.json").read_text().splitlines()[-1])
