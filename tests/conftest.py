import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all that starts Ray, on shared clusters. Other files stay whole too."""
    items.sort(key=lambda item: not starts_ray(item))  # the longest group goes first
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ray" if starts_ray(item) else item.path.stem))


def starts_ray(item):
    return item.path.parent.name == "cluster" or "5-sweep" in item.name
