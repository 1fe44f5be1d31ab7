"""A Ray cluster whose nodes are started by `ray start`, each on a host of its own."""

import os
import secrets
import shlex
import shutil
import sys
from contextlib import ExitStack

from cluster_commands import SUPPORT, Command, private_environment
from cluster_fixtures import short_folder
from cluster_forks import EXECUTABLE
from namespaces import Network
from rl_platform.cluster import forking
from rl_platform.cluster.embedded import make_quiet_home
from rl_platform.cluster.launch.nodes import STARTED

FORK_SERVER = """
import os, pathlib, sys
from rl_platform.cluster.forking import start_fork_server
server, _ = start_fork_server(pathlib.Path.home(), sys.argv[1:], os.environ)
print("Up.", flush=True)
server.wait()
"""
PRELOADED = ("cluster_preloads", "rl_platform.sweeps.trial")


class HostCluster:
    def __init__(self, names: list[str], is_delayed: bool = False) -> None:
        """The first host is to be the head. Ray's health checks keep their defaults."""
        self._stack, self.shared = ExitStack(), short_folder()
        self.network = Network(self.shared, names, is_delayed)
        self._stack.callback(shutil.rmtree, self.shared)
        self._stack.callback(self.network.close)
        self.hosts, self.nodes = self.network.hosts, {}
        self.head = self.hosts[names[0]]
        self.address, home = f"{self.head.address}:6379", self.head.disk
        inherited = private_environment(home).items()
        client = [sys.executable, "-I", "-S", f"{forking.FOLDER}/client.py", f"{home}/forks"]
        self.environment = {k: v for k, v in inherited if not k.lower().endswith("_proxy")} | {
            "PYTHONPATH": os.pathsep.join([str(SUPPORT), *filter(None, [os.getenv("PYTHONPATH")])]),
            "PYTHONUNBUFFERED": "1",
            "XDG_STATE_HOME": str(home / "state"),
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_worker_niceness": "0",
            "REPORTER_UPDATE_INTERVAL_MS": "60000",
            "RAY_RUNTIME_ENV_HOOK": "cluster_forks.with_forked_workers",
            EXECUTABLE: shlex.join(client),
        }
        make_quiet_home(self.head.path(""))
        for name in names:
            self.keep_running(name, "python", "-c", FORK_SERVER, *PRELOADED, until_it_says="Up.")

    def run(self, host: str, *words, folder=None, **variables: str) -> Command:
        """Run a command on a host, by default in its home."""
        inside = [*self.hosts[host].enter, "env", f"--chdir={folder or self.head.disk}", *words]
        return Command(inside, self.environment | variables, self.shared)

    def rlp(self, host: str, *words, **options) -> Command:
        return self.run(host, "rlp", *words, RAY_ADDRESS=self.address, **options)

    def keep_running(self, host: str, *words, until_it_says: str) -> Command:
        command = self._stack.enter_context(self.run(host, *words))
        command.wait_to_say(until_it_says)
        return command

    def start_node(self, host: str, *options: str) -> None:
        role = "--head" if host == self.head.name else f"--address={self.address}"
        start = "ray", "start", role, "--block", "--object-store-memory=200000000", *options
        self.nodes[host] = self.keep_running(host, *start, until_it_says=STARTED)

    def stop_node(self, host: str) -> None:
        """With SIGTERM, so that the head knows at once."""
        terminate(node := self.nodes.pop(host))
        node.process.wait()

    def actors_on(self, host: str) -> list[str]:
        """The class of each of our actors that runs there."""
        titles = ("".join(each.info["cmdline"] or ()) for each in self.hosts[host].processes())
        classes = (title.removeprefix("ray::").partition(".")[0] for title in titles)
        ours = ("EnvironmentActor", "Learner", "Validator", "Logger")
        return sorted(name for name in classes if name in ours)

    def close(self) -> None:
        self._stack.close()


def terminate(command: Command) -> None:
    """Signal the command itself, and not the `nsenter` that waits for it."""
    command.process.children()[0].terminate()
