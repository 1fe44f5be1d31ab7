"""`rlp serve` on real Ray Serve. The tests share one service, which the last of them stops."""

import ipaddress
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import rl_platform
from cluster_commands import PATIENCE_S, Command, private_environment, survivors
from cluster_fixtures import short_folder
from rl_platform.cli import app
from rl_platform.runs.policy_file import SavedPolicy
from served import RELEASED_RUNS, TOKEN, client


def await_address(command):
    return command.wait_for(lambda: re.search(r"Serving .* at (\S+)\n", command.output))[1]


@pytest.fixture(scope="module")
def service():
    home = short_folder()
    run = shutil.copytree(RELEASED_RUNS / "apex-rail", home / "run")
    words = ["rlp", "serve", run, "--port=0", "--replicas=2", "--follow"]
    with Command(words, private_environment(home) | {"RLP_TOKEN": TOKEN}, home) as command:
        yield SimpleNamespace(command=command, url=await_address(command), run=run, home=home)
    shutil.rmtree(home, ignore_errors=True)


def replicas(service):
    processes = service.command.process.children(recursive=True)
    return [each for each in processes if each.is_running() and "ServeRepl" in _title(each)]


def _title(process):
    try:
        return " ".join([process.name(), *process.cmdline()])
    except psutil.Error:
        return ""


def health(service):
    return client("").get(f"{service.url}/health", timeout=PATIENCE_S).json()


@contextmanager
def load(service):
    """Yields the list of (observations, answer) that eight callers fill."""
    spaces, done, seen = rl_platform.load_policy(service.run).spaces, threading.Event(), []

    def call(seed):
        generator, session = np.random.default_rng(seed), client()
        while not done.is_set():
            batch = generator.normal(size=(2, *spaces.observation_shape)).round(3)
            request = {"observation": batch.tolist(), "mask": [[1] * spaces.choices[0]] * 2}
            response = session.post(f"{service.url}/act", json=request, timeout=PATIENCE_S)
            seen.append((request, response.json()))
            done.wait(0.01)

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(call, seed) for seed in range(8)]
        try:
            yield seen
        finally:
            done.set()
    for caller in callers:
        caller.result()


def test_it_dispatches_and_listens_only_on_loopback(service):
    answer = client().post(f"{service.url}/dispatch", json={"episodes": 2}).json()
    assert answer.pop("version") == health(service)["version"]
    assert answer == rl_platform.dispatch(service.run / "scenario.yaml", service.run, episodes=2)
    assert client("wrong").post(f"{service.url}/dispatch", json={}).status_code == 401
    assert len(replicas(service)) == 2
    for process in (service.command.process, *service.command.process.children(recursive=True)):
        for each in process.net_connections() if process.is_running() else ():
            address = ipaddress.ip_address(each.laddr.ip)
            assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, _title(process)


def test_no_answer_is_wrong_or_lost_while_a_replica_dies_and_the_policy_changes(service):
    command, path = service.command, service.run / "policy.safetensors"
    old = SavedPolicy.load(path)
    new = old._replace(networks={k: -v if "weight" in k else v for k, v in old.networks.items()})
    policies = {health(service)["version"]: old.build()}

    with load(service) as seen:

        def await_more():
            goal = len(seen) + 40
            command.wait_for(lambda: len(seen) > goal)

        await_more()
        path.write_bytes(path.read_bytes()[:-100])
        command.wait_to_say("Refused a new policy")
        await_more()
        replicas(service)[0].kill()
        new.save(path)
        command.wait_to_say("Now serving")
        policies[health(service)["version"]] = new.build()
        await_more()
        command.wait_for(lambda: len(replicas(service)) == health(service)["replicas"] == 2)
        await_more()

    assert {answer.get("error") for _, answer in seen} == {None}
    assert {answer["version"] for _, answer in seen} == policies.keys()
    differences = 0
    for request, answer in seen:
        actions = {version: each.act(**request).tolist() for version, each in policies.items()}
        assert answer["action"] == actions.pop(answer["version"])
        differences += answer["action"] not in actions.values()
    assert differences > len(seen) / 2


def test_the_token_is_in_no_file_and_no_other_process(service):
    for path in filter(lambda path: path.is_file(), service.home.rglob("*")):
        assert TOKEN.encode() not in path.read_bytes(), path
    assert not any("RLP_TOKEN" in each.environ() for each in replicas(service))


def test_a_port_in_use_is_refused(service):
    port = service.url.rpartition(":")[2]
    result = CliRunner().invoke(app, ["serve", str(service.run), "--port", port])
    assert isinstance(result.exception, rl_platform.UserError)
    assert "Choose another --port" in str(result.exception)


def test_ctrl_c_finishes_the_request_in_hand_and_leaves_nothing(service):
    address = ("127.0.0.1", int(service.url.rpartition(":")[2]))

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    with socket.create_connection(address) as caller, caller.makefile() as reply:
        head = f"Host: a\r\nAuthorization: Bearer {TOKEN}\r\nExpect: 100-continue"
        caller.sendall(f"POST /dispatch HTTP/1.1\r\n{head}\r\nContent-Length: 2\r\n\r\n".encode())
        assert "100 Continue" in reply.readline()
        service.command.press_ctrl_c()
        service.command.wait_for(is_closed)
        caller.sendall(b"{}")
        assert re.search(r'200 OK.*"orders"', reply.read(), re.DOTALL)
    assert "Traceback" not in service.command.finish()
    assert survivors(service.home) == []
