"""A real cluster of `ray start` nodes on loopback, which the tests that ask for it share."""

import functools
import json
import os
import secrets
import shutil
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from cluster_commands import SUPPORT, Command, private_environment, wait_for
from cluster_forks import EXECUTABLE
from rl_platform.cluster.embedded import make_quiet_home
from rl_platform.cluster.forking import start_fork_server
from rl_platform.cluster.launch.nodes import Node, free_port, head_program, member_program

CPUS_PER_NODE = 2
PRELOADED = ("cluster_preloads", "rl_platform.sweeps.trial")
# A dead node is noticed, and metrics are sent, sooner than usual. A slow node is left alone.
PROMPT = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_timeout_ms": 60_000,
    "metrics_report_interval_ms": 2000,
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "worker_niceness": 0,  # or they starve on a busy machine
}


def short_folder() -> Path:
    """Ray's sockets lie below it, and a socket's path can't be long."""
    return Path(tempfile.mkdtemp(prefix="rlp", dir="/tmp"))


class Cluster:
    def __init__(self) -> None:
        self.home, self.token = short_folder(), secrets.token_hex(16)
        make_quiet_home(self.home)
        port, dashboard_port, self.metrics_port = free_port(), free_port(), free_port()
        self.address, self.dashboard = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard_port}"
        self.environment = private_environment(self.home) | {
            "RAY_AUTH_TOKEN": self.token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "REPORTER_UPDATE_INTERVAL_MS": "60000",  # of each process's CPU and memory
        }
        roots = filter(None, [str(SUPPORT), os.environ.get("PYTHONPATH")])
        self.environment["PYTHONPATH"] = os.pathsep.join(roots)
        self._forks, executable = start_fork_server(self.home, PRELOADED, self.environment)
        self.environment[EXECUTABLE] = executable
        self.environment["RAY_RUNTIME_ENV_HOOK"] = "cluster_forks.with_forked_workers"
        self.nodes: list[Node] = []
        self._head = [
            *head_program(port, CPUS_PER_NODE, dashboard_port),
            "--include-log-monitor=false",
            f"--metrics-export-port={self.metrics_port}",
            f"--system-config={json.dumps(PROMPT)}",
        ]

    def grow_to(self, count: int) -> None:
        while len([node for node in self.nodes if node.is_running()]) < count:
            program = member_program(self.address, CPUS_PER_NODE) if self.nodes else self._head
            log = self.home / f"node-{len(self.nodes)}.log"
            self.nodes.append(Node(program, self.environment, log))
            self.nodes[-1].await_start()

    @contextmanager
    def extra_node(self, **resources: float):
        variables = self.environment | {"RAY_OVERRIDE_RESOURCES": json.dumps(resources)}
        node = Node(member_program(self.address, 1), variables, self.home / "extra.log")
        try:
            node.await_start()
            yield
        finally:
            node.stop()  # gently, so that the head knows at once

    def stop(self) -> None:
        for node in self.nodes:
            node.stop(grace_s=0)
        self._forks.kill()
        self._forks.wait()
        shutil.rmtree(self.home, ignore_errors=True)
        _shared.cache_clear()

    def run(self, *words, folder: Path, **variables: str) -> Command:
        """`rlp` is forked, unless it has `variables` that Python might read as it starts."""
        environment = self.environment | {"RAY_ADDRESS": self.address} | variables
        return Command(words, environment, folder, forked=words[0] == "rlp" and not variables)

    def job(self, verb: str, *words, folder: Path) -> Command:
        return self.run("ray", "job", verb, *words, folder=folder, RAY_ADDRESS=self.dashboard)

    def get(self, url: str) -> str:
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.token}"})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=60) as response:
            return response.read().decode()

    def living(self) -> list[dict]:
        """The living actors, as the dashboard lists them."""
        query = "detail=1&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"
        found = json.loads(self.get(f"{self.dashboard}/api/v0/actors?{query}"))
        return found["data"]["result"]["result"]

    def actors(self, run: Path) -> dict[str, dict]:
        """Those of one run, by what follows the run's name in theirs."""
        own = (each for each in self.living() if each["name"].startswith(f"{run.name}/"))
        return {each["name"].removeprefix(f"{run.name}/"): each for each in own}

    def actor(self, run: Path, name: str) -> dict:
        return wait_for(lambda: self.actors(run).get(name))


@functools.cache
def _shared(config: pytest.Config) -> Cluster:
    """A fixture that modules import can't have the session as its scope."""
    made = Cluster()
    config.add_cleanup(made.stop)
    return made


@pytest.fixture
def cluster(request):
    """Of two nodes. It stops after its last test, and after a failure, which may leave a job."""
    shared = _shared(request.config)
    shared.grow_to(2)
    failed_before = request.session.testsfailed
    yield shared
    users = [item for item in request.session.items if "cluster" in item.fixturenames]
    if request.node is users[-1] or request.session.testsfailed > failed_before:
        shared.stop()


@pytest.fixture
def home():
    """An empty one, for a command that starts its own cluster."""
    folder = short_folder()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
