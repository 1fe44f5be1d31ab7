"""Results under a URI, on a local S3 server, and `rlp runs`."""

import json
import os
import socket
import time

import boto3
import pytest
from moto.server import ThreadedMotoServer
from typer.testing import CliRunner

import rl_platform
from cluster_commands import wait_for
from outages import Relay
from rl_platform import RunError, UserError
from rl_platform.cli import app
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.storage import lease, stores, uploader
from rl_platform.runs.storage.locations import joined, persistent_location
from rl_platform.runs.storage.stores import ArrowStore

SMALL = {
    "actors": 0,
    "network.hidden": [8],
    "collect": {"envs": 4, "fragment": 50},
    "evaluation": {"episodes": 2, "validation_episodes": 2},
}


@pytest.fixture(scope="module")
def root():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    address = f"127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        boto3.client("s3", endpoint_url=f"http://{address}").create_bucket(Bucket="team")
        yield f"s3://team/results?region=us-east-1&scheme=http&endpoint_override={address}"
    server.stop()


def rlp(*words) -> str:
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_a_run_in_s3_is_listed_resumed_evaluated_and_loaded(root, monkeypatch):
    monkeypatch.setenv("RLP_RESULTS", root)
    run = rl_platform.train("ppo-cartpole", SMALL, steps=500).path
    assert run.startswith("s3://team/results/ppo-cartpole_")
    rlp("resume", run, "--steps=1000")

    store = ArrowStore.at(run)
    checkpoints = [name for name in store.names() if name.startswith("checkpoints/")]
    assert checkpoints == ["checkpoints/000001.safetensors", "checkpoints/000002.safetensors"]
    last = json.loads(store.read("result.json").splitlines()[-1])
    (listed,) = json.loads(rlp("runs", "--json"))["runs"]
    assert (listed["location"], listed["state"]) == (run, "finished")
    assert listed["steps"] == last["timesteps_total"] >= 1000
    assert listed["best_score"] == last["best_validation_return"]
    assert all("finished, 100% done" in rlp("watch", *where) for where in ([], [run]))
    assert json.loads(rlp("evaluate", run, "--json")) == json.loads(store.read("evaluation.json"))
    assert rl_platform.load_policy(run).act([0.0, 0.0, 0.0, 0.0]) in (0, 1)

    with pytest.raises(UserError, match="already holds something"):
        rl_platform.train("ppo-cartpole", SMALL, steps=500, out=run)
    with RunDirectory.open(run).claimed(), pytest.raises(UserError, match="a run is writing here"):
        rlp("resume", run)


def test_a_missing_bucket_is_named_before_training(root):
    with pytest.raises(UserError, match="s3://absent/results"):
        rl_platform.train("ppo-cartpole", SMALL, out=root.replace("team", "absent"))


def hold(store, **fields) -> None:
    usual = {"id": "other", "host": "elsewhere", "pid": os.getpid(), "renewed": time.time()}
    store.write(lease.LEASE, json.dumps(usual | fields).encode())


def test_the_lease_of_a_killed_run_is_taken_over(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_S", 0.5)
    store = ArrowStore.at(tmp_path)
    restarted_container = {"host": socket.gethostname()}  # its new process has the old one's id
    for fields in ({}, restarted_container, {"host": lease._host(), "pid": 2**22 + 1}):
        hold(store, **fields)
        with lease.Lease(store):
            assert json.loads(store.read(lease.LEASE))["id"] != "other"
        assert store.read(lease.LEASE) is None


def test_a_run_that_lost_its_lease_keeps_its_files_to_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    store = ArrowStore.at(tmp_path / "store")
    run = RunDirectory.create(store, "run")

    def write_while_taken_over():
        with run.claimed():
            hold(store)
            (run.path / "result.json").write_text("{}")

    with pytest.raises(RunError, match=f"All is kept in {tmp_path}/ray_results/"):
        write_while_taken_over()
    assert store.names() == [lease.LEASE]
    assert (run.path / "result.json").exists()


@pytest.fixture
def relay(root, monkeypatch):
    monkeypatch.setattr(uploader, "USUAL_UPLOAD_S", 0.05)
    monkeypatch.setattr(uploader, "RETRY_EVERY_S", 0.02)
    monkeypatch.setattr(lease, "RELEASE_S", 0.05)
    monkeypatch.setattr(lease, "RACE_WINDOW_S", 0)
    base, _, port = root.rpartition("127.0.0.1:")
    with Relay(int(port)) as made:
        made.root = (base + made.address).replace("results", f"outage-{made.server_address[1]}")
        yield made


@pytest.mark.parametrize("state", ["refusing", "silent"])
def test_a_store_that_comes_back_gets_all_that_it_missed(relay, state, monkeypatch):
    run, said = RunDirectory.create(relay.root, "run"), []
    with run.claimed():
        relay.state = state
        (run.path / "result.json").write_text("saved in the outage")
        with monkeypatch.context() as patch:
            patch.setattr(stores, "ANSWER_S", 0.1)
            wait_for(lambda: run.publish(said.append) or said)
        relay.state = "up"
        wait_for(lambda: ArrowStore.at(relay.root).read("result.json") == b"saved in the outage")
    (note,) = said
    assert note.endswith(f"all is saved in {run.path}")


@pytest.mark.parametrize("state", ["refusing", "silent"])
def test_a_store_that_is_down_at_the_end_leaves_the_run_at_home(
    relay, state, monkeypatch, tmp_path
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(uploader, "LAST_RETRIES_S", 0.1)
    run = RunDirectory.create(relay.root, "run")

    def end_in_an_outage():
        with run.claimed():
            (run.path / "result.json").write_text("the last rows")
            relay.state = state
            monkeypatch.setattr(stores, "ANSWER_S", 0.1)

    with pytest.raises(RunError, match=f"All is kept in {tmp_path}/ray_results/"):
        end_in_an_outage()
    assert [path.read_text() for path in tmp_path.rglob("result.json")] == ["the last rows"]


@pytest.mark.parametrize("state", ["refusing", "silent"])
def test_a_gs_store_that_is_down_at_the_start_is_named(relay, state, monkeypatch):
    """As `anonymous`, the client looks for no credentials."""
    monkeypatch.setattr(stores, "ANSWER_S", 0.1)
    relay.state, out = state, f"gs://anonymous@team/a?scheme=http&endpoint_override={relay.address}"
    with pytest.raises(UserError, match=r"gs://anonymous@team/a.*no answer"):
        RunDirectory.create(out, "run")


def test_results_are_moved_out_of_a_jobs_working_directory(tmp_path, monkeypatch):
    job = tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg_1"
    job.mkdir(parents=True)
    monkeypatch.chdir(job)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RLP_RESULTS", str(tmp_path / "root"))
    assert persistent_location("runs/a") == tmp_path / "root/runs/a"
    monkeypatch.setenv("RLP_RESULTS", "relative")
    assert persistent_location(joined("relative", "a")) == tmp_path / "ray_results/relative/a"


def test_the_list_survives_strangers_and_damage(tmp_path):
    rl_platform.train("ppo-cartpole", SMALL, steps=200, out=tmp_path / "sound")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "empty").mkdir()
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "run.json").write_text("{")
    listed = [line.split()[:3] for line in rlp("runs", tmp_path).splitlines()[4:]]
    assert listed == [["damaged", "run", "unreadable"], ["sound", "run", "finished"]]


def test_the_list_writes_a_large_score_in_full(tmp_path):
    record = {"state": "finished", "started": "2026-01-05T09:30:00", "best_score": 1148962.5}
    (tmp_path / "rail").mkdir()
    (tmp_path / "rail" / "run.json").write_text(json.dumps(record))
    assert rlp("runs", tmp_path).split()[-1] == "1,148,962"


def test_objects_that_the_store_has_lost_fail_no_save_and_come_back(root):
    run = RunDirectory.create(joined(root, "lossy"), "run")
    store = ArrowStore.at(run.location)
    with run.claimed():
        for name in ("kept", "dropped"):
            (run.path / name).write_text(name)
        run.publish(pytest.fail)
        for name in ("kept", "dropped"):
            store.delete(name)
        (run.path / "dropped").unlink()
        run.publish(pytest.fail)
    assert sorted(store.names()) == ["events.log", "kept"]


def test_a_name_is_escaped_in_a_uri(root, monkeypatch):
    odd, root = "50% more #2 ?a=b São", joined(root, "odd")
    monkeypatch.setenv("RLP_RESULTS", root)
    run = RunDirectory.create(None, odd)
    with run.claimed():
        run.begin_record()
    (listed,) = json.loads(rlp("runs", "--json"))["runs"]
    assert listed["name"] == run.name == RunDirectory.open(listed["location"]).name
    assert run.name.startswith(odd)


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_whose_writer_was_killed_as_it_started_can_be_used(root, tmp_path, remote):
    out = joined(root, "killed") if remote else tmp_path
    store = ArrowStore.at(out)
    store.write("scenario.yaml", b"the user's own")
    with pytest.raises(UserError, match="already holds something"):
        RunDirectory.create(out, "run")
    for name in ("events.log", "settings.yaml", ".run.json.draft"):
        store.write(name, b"")
    assert str(RunDirectory.create(out, "run").location) == str(out)
