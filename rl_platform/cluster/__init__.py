"""Everything that touches Ray."""

import os

# Ray reads these as it is imported. The first keeps a cluster that we start on loopback. A driver
# that attaches to one must use its addresses instead, and `connection` sees to that.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
