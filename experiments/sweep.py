"""Run a sweep: `ray job submit -- python experiments/sweep.py experiments/sweeps/rail.yaml`."""

import checkout  # noqa: F401

from rl_platform.cli import run_script
from rl_platform.cli.sweep import sweep

if __name__ == "__main__":
    run_script(sweep)
