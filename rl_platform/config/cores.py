"""The number of CPU cores that a run can use, within container and memory limits."""

import math
from contextlib import suppress
from pathlib import Path

import psutil

# A container's quota and its period, in cgroups of version 2 and of version 1.
QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
BYTES_PER_PROCESS = 1e9  # with room to spare


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    limits = [psutil.cpu_count() or 1, psutil.virtual_memory().total // BYTES_PER_PROCESS]
    with suppress(AttributeError):  # macOS has no affinity
        limits.append(len(psutil.Process().cpu_affinity()))
    for files in QUOTAS:
        with suppress(OSError, ValueError):
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            limits += [math.ceil(int(quota) / int(period))] if int(quota) > 0 else []
    return max(1, int(min(limits)))
