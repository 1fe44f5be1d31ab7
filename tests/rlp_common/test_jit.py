"""Compiled code, whatever state its cache is in."""

import errno
import os
import runpy

import numba
import pytest

from rlp_common import jit

SOURCE = """
from pathlib import Path
from rlp_common.jit import compiled

def double(number):
    return 2 * number

double = compiled(double, sources=(Path(__file__).with_name("callee.py"),))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Loads a module afresh, checks its answer, and says whether the cache gave the code."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (tmp_path / "callee.py").touch()
    (tmp_path / "doubling.py").write_text(SOURCE)

    def run():
        double = runpy.run_path(str(tmp_path / "doubling.py"), run_name="__main__")["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return run


def zeroed_inside(content):
    at = content.index(b"\x7fELF") + 64 if b"\x7fELF" in content else len(content) // 4
    return content[:at] + bytes(200) + content[at + 200 :]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-40], zeroed_inside])
def test_a_damaged_cache_is_replaced(run, tmp_path, ending, damage):
    run()
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [False, True]


def test_a_full_disk_costs_only_the_cache(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert [run(), run()] == [False, False]


def test_an_edit_of_a_called_file_compiles_afresh(run, tmp_path):
    assert [run(), run()] == [False, True]
    (tmp_path / "callee.py").write_text("edited = True")
    jit._checksum.cache_clear()  # as in a new process
    assert not run()


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_the_cache_moves_to_the_users_home_or_is_done_without(
    run, tmp_path, monkeypatch, home_is_writable
):
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops even root
    monkeypatch.setenv("HOME", str(tmp_path / ("home" if home_is_writable else "callee.py")))
    assert [run(), run()] == [False, home_is_writable]
