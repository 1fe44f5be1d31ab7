"""What `auto` stands for."""

import pytest

from rl_platform.config import presets, sizing


@pytest.mark.parametrize(
    ("machine", "cluster", "changes", "actors", "envs"),
    [
        (1, None, {}, 1, 128),
        (24, None, {}, 24, 3072),
        (2, 40, {}, 40, 5120),
        (24, 4, {}, 4, 512),
        (2, 5000, {}, 128, 16384),
        (2, 0, {}, 2, 256),  # a cluster that has yet to grow
        (2, 40, {"actors": 16}, 16, 2048),
        (2, 40, {"collect.envs": 96}, 3, 96),
        (2, 40, {"algorithm.pairs": 8}, 8, 1024),
        (2, 40, {"algorithm.name": "ppo"}, 40, 2560),
    ],
)
def test_actors_follow_the_cores_and_environments_the_actors(
    machine, cluster, changes, actors, envs, monkeypatch
):
    monkeypatch.setattr(sizing, "usable_cores", lambda: machine)
    data = presets.combined(presets.read("es-rail"), changes, None, None)
    settings = presets.sized_for_cluster(data, "es-rail", lambda settings: cluster)
    assert (settings.actors, settings.collect.envs) == (actors, envs)
