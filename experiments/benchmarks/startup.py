"""A short Ape-X run from the command to its exit, beside the same in another checkout.

Run each checkout once beforehand, so that its kernels are compiled.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import typer
from harness import RLP

HERE = Path(__file__).parents[2]


def seconds(checkout: Path, cache: Path) -> tuple[float, float]:
    """To the first line of output, and to the exit."""
    path = os.pathsep.join(map(str, (checkout, checkout / "envs")))
    variables = os.environ | {"PYTHONPATH": path, "XDG_CACHE_HOME": str(cache)}
    with tempfile.TemporaryDirectory() as folder:
        command = [RLP, "train", "apex-rail", "--steps", "60000", "--out", folder]
        started = time.perf_counter()
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as run:
            assert run.stdout
            run.stdout.readline()
            first_line = time.perf_counter() - started
            run.communicate()
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        return first_line, time.perf_counter() - started


def main(
    against: Annotated[Path, typer.Argument(help="A checkout of another version.")],
    repeats: int = 3,
) -> None:
    ratios = []
    with tempfile.TemporaryDirectory() as caches:
        for number in range(1 + repeats):
            ours = seconds(HERE, Path(caches, "ours"))
            theirs = seconds(against.absolute(), Path(caches, "theirs"))
            ratios.append(ours[1] / theirs[1])
            print(
                f"{'Again' if number else 'A new scenario'}: first line after {ours[0]:.1f} s "
                f"against {theirs[0]:.1f}, whole run {ours[1]:.1f} s against {theirs[1]:.1f}",
                flush=True,
            )
    print(f"Ours over theirs: {ratios[0]:.2f} on a new scenario, then {median(ratios[1:]):.2f}")


if __name__ == "__main__":
    typer.run(main)
