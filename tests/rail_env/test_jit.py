"""Compiled code where the package's own folder can't be written."""

import runpy

import numba
import pytest

SOURCE = """
from rail_env.kernel.jit import entry_point

@entry_point
def double(number):
    return 2 * number
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A file stands where the cache's folder would go, which stops even the root user."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (tmp_path / "__pycache__").touch()
    (tmp_path / "doubling.py").write_text(SOURCE)
    return tmp_path / "doubling.py"


def test_the_cache_moves_to_the_users_home(module, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert runpy.run_path(module)["double"](2) == 4
    assert list((tmp_path / "home").rglob("*.nbc"))


def test_the_kernel_runs_with_nowhere_to_cache(module, monkeypatch):
    monkeypatch.setenv("HOME", str(module))
    assert runpy.run_path(module)["double"](2) == 4
