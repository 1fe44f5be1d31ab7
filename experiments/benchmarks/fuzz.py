"""Feeds our readers damaged copies of good files, under a cap on time and memory.

python experiments/benchmarks/fuzz.py --trials 2000

Each must read the copy or refuse it with a message. A policy that is read must be unchanged.
"""

import io
import json
import random
import re
import resource
import signal
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import rl_platform
from citylearn_env import DatasetError
from citylearn_env.importer import ImportOptions
from citylearn_env.importer.assembly import read_meters
from rail_env import ScenarioError, load_scenario, save_scenario
from rl_platform.reports.tables import Table
from rl_platform.serving.source import Source

sys.path.append(str(Path(__file__).parents[2] / "tests" / "support"))
import meter_exports
from rail_models import railroad_des_model

MOST_SECONDS, MOST_BYTES = 10, 6 * 2**30
REFUSALS = (ScenarioError, DatasetError, rl_platform.UserError)
TOKEN = re.compile(rb"[\w.:+-]+")
ODD_TOKENS = b"""0 -1 1e308 1e-308 nan .inf 99999999999999999999 null true [] {} "" [[1]] *a
    0000-00-00 9999-12-31 24:61 \xff\xfe \x00""".split()
EXPORTS = ("pge", "nem12", "enedis", "esb", "fluvius", "ausgrid", "solaredge", "fronius")

Reader = Callable[[Path], object]


class Overdue(BaseException):
    """No reader's `except Exception` catches this."""


def damaged(content: bytes, rng: random.Random) -> bytes:
    if content.startswith(b"PK") and rng.random() < 0.9:  # or only the zip's checksum is tried
        return _with_a_damaged_member(content, rng)
    start = rng.randrange(len(content))
    stop = start + rng.choice((1, 1, 4, 64))
    if rng.random() < 0.6 and (tokens := list(TOKEN.finditer(content))):
        start, stop = rng.choice(tokens).span()
        return content[:start] + rng.choice([*ODD_TOKENS, rng.choice(tokens)[0]]) + content[stop:]
    middle = rng.choice([b"", rng.randbytes(stop - start), content[start:stop] * 2])
    return content[:start] + (middle + content[stop:]) * (rng.random() < 0.9)


def _with_a_damaged_member(content: bytes, rng: random.Random) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        victim = rng.choice(old.namelist())
        with zipfile.ZipFile(result := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(
                    name, damaged(old.read(name), rng) if name == victim else old.read(name)
                )
    return result.getvalue()


def samples(folder: Path) -> dict[str, tuple[list[bytes], Reader]]:
    """By the name of a file: good contents for it, and its reader."""
    railways = {}
    for ending in ("yaml", "json", "xlsx", "dill"):
        save_scenario(load_scenario("single-track"), path := folder / f"good.{ending}")
        railways[f"railway.{ending}"] = [path.read_bytes()], load_scenario
    with redirect_stdout(io.StringIO()):
        run = rl_platform.train("ppo-cartpole", actors=0, steps=1, out=folder / "run").path
    weights = rl_platform.load_policy(run).state_dict()
    acting, railway = Source(str(run), None).load(), Source("earliest", "five-lines").load()

    def read_policy(path: Path) -> None:
        read = rl_platform.load_policy(path).state_dict()
        assert all(read[name].equal(each) for name, each in weights.items()), "changed weights"

    def ask(answer: Callable[[bytes], object]) -> Reader:
        def read(path: Path) -> None:
            status = answer(path.read_bytes()).status
            assert status < 500, "the service failed"
            if status != 200:
                raise rl_platform.UserError(status)

        return read

    meters = [getattr(meter_exports, name)().encode() for name in EXPORTS]
    state = {"now": "2026-03-09 06:00", "trains": [{"train": 1, "flow": 1, "load_t": 1000}]}
    state["trains"][0]["arrival"] = "2026-03-09 09:00"
    order = {"state": state, "changes": ["flows.1.demand_t=+20%"], "episodes": 2}
    return railways | {
        "model.dill": ([railroad_des_model()], load_scenario),
        "meter.csv": (meters, lambda path: read_meters([path], ImportOptions(timezone="UTC"), ())),
        "policy.safetensors": ([Path(run, "policy.safetensors").read_bytes()], read_policy),
        "act.json": (
            [json.dumps({"observation": [[0.1, 0, -1, 2]] * 2}).encode()],
            ask(lambda body: acting.act([body])[0]),
        ),
        "dispatch.json": (
            [json.dumps(order).encode()],
            ask(lambda body: railway.plan("dispatch", body)),
        ),
    }


def ending(read: Reader, path: Path) -> str:
    signal.alarm(MOST_SECONDS)
    try:
        read(path)
    except REFUSALS:
        return "refused"
    except (Exception, Overdue) as error:
        print(f"{path}: {error!r:.200}", flush=True)
        return "wrong"
    finally:
        signal.alarm(0)
    return "read"


def _give_up(*_: object) -> None:
    raise Overdue


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Such as railway.xlsx.")] = None,
    trials: Annotated[int, typer.Option(help="For each reader.")] = 500,
) -> None:
    folder, rows = Path(tempfile.mkdtemp(prefix="fuzz-")), []
    readers = samples(folder)
    signal.signal(signal.SIGALRM, _give_up)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for name in names or readers:
        (contents, read), counts = readers[name], Counter[str]()
        for content in contents:
            (path := folder / name).write_bytes(content)
            read(path)
        for trial in range(trials):
            rng, path = random.Random(trial), folder / f"{trial}-{name}"
            path.write_bytes(damaged(rng.choice(contents), rng))
            counts[result := ending(read, path)] += 1
            if result != "wrong":
                path.unlink()
        rows.append([name, *(str(counts[each]) for each in ("read", "refused", "wrong"))])
    print(Table("\nHow the trials ended", ["file", "read", "refused", "wrong"], rows))


if __name__ == "__main__":
    typer.run(main)
