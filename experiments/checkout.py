"""Import this first, so that a script runs the packages beside it and not an installed copy.

`ray job submit --working-dir` uploads the checkout, but doesn't put `envs/` on the path.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
if (ROOT / "rl_platform").is_dir():
    sys.path[:0] = [str(ROOT), str(ROOT / "envs")]
