"""`rlp city`, called in this process."""

import shlex
import sys
from types import SimpleNamespace

import pytest

from city_data import write_district
from citylearn_env.controllers import foresight
from rl_platform.cli import main


@pytest.fixture
def city(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds the dataset `town`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(foresight, "cache_folder", lambda: tmp_path / "cache")
    write_district(tmp_path / "town", hours=200)

    def run(arguments, command="city"):
        monkeypatch.setattr(sys, "argv", ["rlp", command, *shlex.split(arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return SimpleNamespace(status=ending.value.code, **capsys.readouterr()._asdict())

    return run
