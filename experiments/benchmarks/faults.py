"""Kills a process or damages a file at a random moment, resumes, and checks what came of it.

python experiments/benchmarks/faults.py --trials 200

A trial's kind, fault and moment follow from its number. One that ends wrongly keeps its folder.
"""

import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import psutil
import typer
import yaml
from harness import RLP

import rl_platform
from rl_platform.reports.tables import Table

SMALL = {
    "evaluation.episodes": 3,
    "evaluation.validation_episodes": 3,
    "output.checkpoint_every_s": 0.3,
    "output.metrics_every_s": 0.1,
    "resources.dashboard": False,
    "stop.minutes": None,
    "stop.target": None,
}
RAIL = {"env.warm_start": "none", "actors": 1, "collect.envs": 32}
# By kind: the preset, the steps of a second or two, and the other changes.
KINDS = {
    "apex": ("apex-rail", 150_000, RAIL),
    "es": ("es-rail", 500_000, RAIL),
    "two learners": ("ppo-cartpole", 30_000, {"learners": 2, "actors": 1}),
    "sweep": ("ppo-cartpole", 30_000, {"actors": 0}),
}
FAULTS = ("kill the driver", "kill another process", "cut", "zero", "delete")
PRECIOUS = ("result.json", "progress.csv", "policy.safetensors")
LONGEST_S = 180


class WrongError(Exception):
    pass


def command(kind: str, folder: Path) -> list[str]:
    preset, steps, changes = KINDS[kind]
    settings = SMALL | changes | {"stop.steps": steps}
    if kind != "sweep":
        words = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
        return [RLP, "train", preset, *words, "--out", str(folder / "out")]
    sweep = {"preset": preset, "settings": settings, "space": {"algorithm.epochs": [3, 4]}}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep | {"at_once": 1}))
    return [RLP, "sweep", str(folder / "sweep.yaml"), "--out", str(folder / "out")]


def strike(words: list[str], out: Path, fault: str, rng: random.Random) -> str:
    """Runs until the fault. Returns what it hit."""
    with (out.parent / "first.log").open("w") as log:
        driver = psutil.Popen(words, stdout=log, stderr=log)
    awaited = "*.json" if rng.random() < 0.15 else "**/checkpoints/*"  # some fall in start-up
    while driver.poll() is None and not any(out.glob(awaited)):
        time.sleep(0.05)
    time.sleep(rng.uniform(0, 2))
    hit, family = "the driver", []
    with suppress(psutil.Error):
        family = driver.children(recursive=True)
        victim = rng.choice(family or [driver]) if fault == "kill another process" else driver
        hit = hit if victim is driver else " ".join(victim.cmdline())[:60]
        victim.kill()
    try:
        driver.wait(LONGEST_S)
    except psutil.TimeoutExpired:
        driver.kill()
        raise WrongError(f"it hung after the loss of {hit}") from None
    if any(each.status() != "zombie" for each in psutil.wait_procs(family, timeout=30)[1]):
        raise WrongError(f"processes outlived the driver, after the loss of {hit}")
    return hit


def damage(out: Path, fault: str, rng: random.Random) -> Path | None:
    if not (files := sorted(p for p in out.rglob("*") if p.is_file() and p.stat().st_size)):
        return None
    content = (path := rng.choice(files)).read_bytes()
    start = rng.randrange(len(content))
    stop = min(len(content), start + rng.choice((16, 512, 4096)))
    if fault == "delete":
        path.unlink()
    else:
        path.write_bytes(
            content[:start] + (bytes(stop - start) + content[stop:]) * (fault == "zero")
        )
    return path


def histories(out: Path) -> dict[Path, list[dict]]:
    lines = {path.parent: path.read_text().split("\n")[:-1] for path in out.rglob("result.json")}
    return {run: list(map(json.loads, each)) for run, each in lines.items()}


def require_whole(out: Path, kind: str, before: dict[Path, list[dict]]) -> None:
    """Rows after the checkpoint that it went back to are made again. All earlier ones must stay."""
    after = histories(out)
    if len(after) != (2 if kind == "sweep" else 1):
        raise WrongError("a run is missing")
    for run, rows in after.items():
        steps = [row["timesteps_total"] for row in rows]
        if [row["training_iteration"] for row in rows] != list(range(1, len(rows) + 1)):
            raise WrongError("rows are missing or repeated")
        if steps != sorted(steps) or steps[-1] < KINDS[kind][1]:
            raise WrongError("its steps go back, or end early")
        old = [row["timesteps_total"] for row in before.get(run, [])]
        restored = (run / "events.log").read_text().rpartition("checkpoint at step ")
        kept = int(restored[2].partition(".")[0].replace(",", "")) if restored[1] else 0
        if [each for each in old if each <= kept] != [
            each for each in steps if each <= kept
        ] and old:
            raise WrongError("history was lost")
        saved = json.loads((run / "evaluation.json").read_text())
        if rl_platform.evaluate(run)["return_mean"] != saved["return_mean"]:
            raise WrongError("its policy doesn't score what it reported")


def trial(number: int, folder: Path) -> tuple[str, str, str]:
    rng, kind = random.Random(number), list(KINDS)[number % len(KINDS)]
    fault, out, words = FAULTS[number % len(FAULTS)], folder / "out", command(kind, folder)
    try:
        hit = strike(words, out, fault, rng)
        before = histories(out)
        if not fault.startswith("kill") and (path := damage(out, fault, rng)):
            hit = str(path.relative_to(out))
        sizes = {path: path.stat().st_size for path in out.rglob("*.*") if path.is_file()}
        has_begun = before or any(out.glob("*.json"))
        again = [RLP, "resume", str(out)] if has_begun else words
        second = subprocess.run(again, capture_output=True, text=True, timeout=LONGEST_S)
        (folder / "second.log").write_text(second.stdout + second.stderr)
        if "Traceback" in second.stderr:
            raise WrongError(f"a traceback, after {hit}")
        # A sweep goes on past a trial that can't, and names the damaged file under its table.
        named = next((line for line in second.stdout.split("\n") if f"{hit}: " in line), "")
        if second.returncode:
            refusal, refused = second.stderr.strip(), out
        elif " failed: " in named:
            refusal, refused = named, out / hit.partition("/")[0]
        else:
            require_whole(out, kind, before)
            return kind, "resumed", f"{fault}: {hit}"
        kept = (p for p in sizes if p.name in PRECIOUS and p.is_relative_to(refused))
        if any(not p.exists() or p.stat().st_size < sizes[p] for p in kept):
            raise WrongError(f"a refusal lost data, after {hit}")
        return kind, "message", f"{fault}: {hit}: {refusal[-200:]}"
    except (
        WrongError,
        subprocess.TimeoutExpired,
        ValueError,
        OSError,
        rl_platform.UserError,
    ) as error:
        return kind, "wrong", f"{fault}: {error!r}; see {folder}"


def main(trials: int = 200, first: Annotated[int, typer.Option(help="Trial.")] = 0) -> None:
    os.environ["RAY_ADDRESS"] = "local"
    counts: Counter[tuple[str, str]] = Counter()
    for number in range(first, first + trials):
        folder = Path(tempfile.mkdtemp(prefix=f"fault-{number}-"))
        kind, ending, detail = trial(number, folder)
        counts[kind, ending] += 1
        print(f"{number}, {kind}, {ending}. {detail}", flush=True)
        if ending != "wrong":
            shutil.rmtree(folder)
    endings = ["resumed", "message", "wrong"]
    rows = [[kind, *(str(counts[kind, ending]) for ending in endings)] for kind in KINDS]
    print(Table("\nHow the trials ended", ["kind", *endings], rows))


if __name__ == "__main__":
    typer.run(main)
