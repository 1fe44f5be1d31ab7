import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def own_state_directory(tmp_path_factory):
    """So that the tests' runs are not noted as trusted in the developer's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all that needs the shared cluster. Other files stay whole too.

    That group is the longest, so it goes first. The release's tests go next: they compile most
    kernels, before the cluster's processes would each do so at once.
    """
    items.sort(key=lambda item: (not shares_cluster(item), item.path.parent.name != "release"))
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ray" if shares_cluster(item) else item.path.stem))


def shares_cluster(item):
    return "cluster" in item.fixturenames
