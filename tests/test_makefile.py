"""Set-up, with a stand-in for Python whose pip only records what it is asked to install."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="there is no make")
PYTHON = """#!/bin/sh
case "$1" in
  -c) exit ${TOO_OLD:-0};;
  -V) echo Python 3.9.2;;
  -m) rm -rf .venv; mkdir -p .venv/bin; cp python pip .venv/bin;;
esac
"""
PIP = """#!/bin/sh
case "$1" in
  show) exit 1;;
  install) echo "pip ran: $*"; exit ${INTERRUPTED:-0};;
esac
"""


@pytest.fixture
def make(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "Makefile", tmp_path)
    files = {"python": PYTHON, "pip": PIP, "pyproject.toml": "", "constraints.txt": ""}
    for name, text in (files | {"uname": "#!/bin/sh\necho Linux"}).items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(goal=".venv/.installed", **variables):
        variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
        command = ["make", "--silent", goal, "PYTHON=./python"]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_the_cuda_download_is_announced_before_it_starts(make):
    before = make().stdout.partition("pip ran")[0]
    assert "3 GB" in before
    assert "make cpu" in before


def test_make_cpu_takes_only_torch_from_the_cpu_index(make):
    printed = make("cpu").stdout
    assert "3 GB" not in printed
    assert [line.split()[-1] for line in printed.splitlines() if "whl/cpu" in line] == ["torch"]


def test_an_old_python_is_refused_before_anything_is_made(make, tmp_path):
    ended = make(TOO_OLD="1")
    assert ended.returncode == 2
    assert "Python 3.11 to 3.14, and './python' is Python 3.9.2" in ended.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_half_made_venv_is_made_anew_and_a_whole_one_is_kept(make, tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)  # with no pip
    assert make(INTERRUPTED="1").returncode == 2
    (leftover := tmp_path / ".venv/leftover").touch()
    assert make().returncode == 0
    assert not leftover.exists()
    leftover.touch()
    os.utime(tmp_path / ".venv/.installed", (0, 0))
    assert "pip ran" in make().stdout
    assert leftover.exists()
