"""`rlp serve` beside someone else's Serve application."""

import re
import sys

import psutil

from cluster_fixtures import cluster  # noqa: F401
from rl_platform.cluster.launch.nodes import free_port
from served import RELEASED_RUNS, client

THEIRS = """
import socket, sys, ray
from ray import serve

ray.init()
serve.start(proxy_location="HeadOnly", http_options={"port": int(sys.argv[1])})
socket.create_connection(("127.0.0.1", sys.argv[1])).close()  # their proxy, on their port
serve.shutdown()
"""


def test_an_application_that_comes_later_gets_the_proxy_that_it_asks_for(cluster, tmp_path):  # noqa: F811
    words = "rlp", "serve", RELEASED_RUNS / "ppo-cartpole", "--port=0", "--replicas=2"
    with cluster.run(*words, folder=tmp_path) as ours:
        pattern = r"once: (\S+)\nServing .* at (\S+)\n"
        token, url = ours.wait_for(lambda: re.search(pattern, ours.output)).groups()
        with cluster.run(sys.executable, "-c", THEIRS, free_port(), folder=tmp_path) as theirs:
            theirs.finish(0)

        def act():
            return client(token).post(f"{url}/act", json={"observation": [0] * 4}).json()["action"]

        def replicas():
            return [each["pid"] for each in cluster.living() if each["class_name"] == "Replica"]

        (killed, _), action = replicas(), act()
        psutil.Process(killed).kill()
        assert act() == action
        ours.wait_for(lambda: len(set(replicas()) - {killed}) == 2)
        ours.press_ctrl_c()
        assert "Traceback" not in ours.finish()
