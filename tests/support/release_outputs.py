"""The files that the release stored, and commands to run on a copy of them."""

import io
import json
import shlex
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from rl_platform.cli import main

SAMPLES = Path(__file__).parents[1] / "formats/0.1.0"
RAILWAY = "scenarios/railway.yaml"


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


def last_row(run: Path) -> dict:
    return json.loads((run / "result.json").read_text().splitlines()[-1])
