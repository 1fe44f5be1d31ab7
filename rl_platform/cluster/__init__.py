"""Everything that touches Ray."""

import os

# Ray reads these as it is imported.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # workers share our environment
os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")  # those of a worker since replaced
