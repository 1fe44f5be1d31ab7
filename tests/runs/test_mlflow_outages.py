"""An MLflow server that is down holds nothing up, and gets every row once it is back."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cluster_commands import wait_for
from outages import Relay
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.core.callbacks import LiveRun
from rl_platform.runs import mlflow_log
from rl_platform.runs.directory import RunDirectory


class Tracking(BaseHTTPRequestHandler):
    """As much of MLflow's REST API as one run uses."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        server, route = self.server, self.path.partition("?")[0]
        server.runs += route.endswith("runs/create")
        server.metrics += body.get("metrics", [])
        server.status = body.get("status", server.status)
        run = {"info": {"run_id": "a", "run_uuid": "a"}, "data": {"metrics": server.metrics}}
        answer = {"experiment": {"experiment_id": "1"}, "run": run, "run_info": run["info"]}
        self.send_response(server.code)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode() if server.code == 200 else b"Who are you?")

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tracking) as made, Relay(made.server_port) as relay:
        made.runs, made.metrics, made.status, made.code, made.relay = 0, [], None, 200, relay
        threading.Thread(target=made.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{relay.address}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mlflow_log, "SEND_EVERY_S", 0.02)
        yield made
        made.shutdown()


@pytest.fixture
def run(tmp_path):
    folder = RunDirectory(tmp_path)
    folder.begin(presets.resolve("ppo-cartpole", {}), {}, {})
    return folder


def add_row(run, log, number):
    row = {"training_iteration": number, "timesteps_total": 10 * number, "timestamp": number}
    with (run.path / "result.json").open("a") as file:
        print(json.dumps(row), file=file)
    log.on_metrics(LiveRun(run.path), row)


def iterations(server):
    return sorted({each["value"] for each in server.metrics if each["key"] == "training_iteration"})


@pytest.mark.parametrize("state", ["refusing", "silent"])
@pytest.mark.parametrize("first_missed", [1, 2])
def test_it_catches_up_after_an_outage(server, run, monkeypatch, state, first_missed):
    monkeypatch.setattr(mlflow_log, "FIRST_ANSWER_S", 0.05)
    server.relay.state = state if first_missed == 1 else "up"
    log = mlflow_log.MLflowLog(run, print)
    for number in (1, 2, 3):
        if number == first_missed:
            wait_for(lambda: len(iterations(server)) == first_missed - 1)
            server.relay.state = state
        add_row(run, log, number)
    server.relay.state = "refusing"
    wait_for(lambda: log._error)
    server.relay.state = "up"
    log.on_end(LiveRun(run.path), {"return_mean": 5})
    assert (server.runs, iterations(server), server.status) == (1, [1, 2, 3], "FINISHED")


@pytest.mark.parametrize("state", ["refusing", "silent"])
def test_a_resume_sends_what_an_outage_at_the_end_held_back(server, run, monkeypatch, state):
    said, live = [], LiveRun(run.path)
    log = mlflow_log.MLflowLog(run, said.append)
    wait_for(lambda: server.status)
    server.relay.state = state
    add_row(run, log, 1)
    with monkeypatch.context() as patch:
        patch.setattr(mlflow_log, "LAST_ANSWER_S", 0.1)
        log.on_end(live, {"return_mean": 5})
    assert said[-1].endswith(f"rlp resume {run.path}")
    server.relay.state = "refusing"
    log._sender.join()
    server.relay.state = "up"
    mlflow_log.MLflowLog(run, pytest.fail).on_end(live, {"return_mean": 5})
    assert (server.runs, iterations(server), server.status) == (1, [1], "FINISHED")


def test_a_server_that_turns_the_run_away_is_a_mistake_and_no_outage(server, run):
    server.code = 401
    with pytest.raises(UserError, match="Check MLFLOW_TRACKING_URI"):
        mlflow_log.MLflowLog(run, pytest.fail)
