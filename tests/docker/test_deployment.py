"""What the deployment files promise, and that they agree with the code."""

import json
import os
import re
import shlex
import subprocess
import tomllib

import pytest
import typer
import yaml
from ray.scripts.scripts import start

from cluster_commands import CHECKOUT
from rl_platform.cli import app
from rl_platform.cluster.gauges import GAUGES
from rl_platform.config import presets
from rl_platform.config.overrides import parse_overrides

DOCKER = CHECKOUT / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def test_the_image_is_not_root_and_copies_only_what_exists():
    recipe = (DOCKER / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", recipe, re.MULTILINE) == ["1000:1000"]
    admitted = (DOCKER / "Dockerfile.dockerignore").read_text().split()
    for source in " ".join(re.findall(r"^COPY (.*) \S+$", recipe, re.MULTILINE)).split():
        assert (CHECKOUT / source).exists()
        assert f"!{source}" in admitted
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = ",".join(re.findall(r"EXTRAS=(\S+)", recipe)).split(",")
    assert set(extras) <= project["optional-dependencies"].keys()


def test_one_service_builds_the_image_and_shared_memory_holds_the_object_store():
    assert [name for name, service in SERVICES.items() if "build" in service] == ["head"]
    assert SERVICES["worker"]["pull_policy"] == "never"
    store = re.search(r"OBJECT_STORE_MAX_MEMORY_BYTES=(\d+)", (DOCKER / "Dockerfile").read_text())
    for name in ("head", "worker"):
        assert int(store[1]) < 0.95 * int(SERVICES[name]["shm_size"].removesuffix("gb")) * 2**30


def test_ports_are_published_to_localhost_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert len(ports) == 4
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_nodes_need_a_token_and_their_commands_are_ones_that_ray_takes():
    for name in ("head", "worker"):
        assert SERVICES[name]["environment"]["RAY_AUTH_TOKEN"].startswith("${RAY_AUTH_TOKEN:?")
        words = shlex.split(re.sub(r"\$\{\w+:-(\w+)\}", r"\1", SERVICES[name]["command"]))
        options = start.make_context("start", words[2:]).params
        assert (options["head"], options["block"]) == (name == "head", True)


def test_both_ways_to_serve_expose_the_port_that_the_command_listens_on():
    job, service = yaml.safe_load_all((DOCKER / "serve.yaml").read_text())
    pod = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert "secretKeyRef" in pod["spec"]["containers"][0]["env"][0]["valueFrom"]
    serve = typer.main.get_command(app).commands["serve"]
    for command, port in (
        (job["spec"]["entrypoint"], service["spec"]["ports"][0]["port"]),
        (SERVICES["serve"]["command"], int(SERVICES["serve"]["ports"][0].split(":")[-1])),
    ):
        options = serve.make_context("serve", command.split()[2:]).params
        assert (options["host"], options["port"]) == ("0.0.0.0", port)


def test_grafana_has_a_panel_for_each_gauge():
    panels = json.loads((DOCKER / "grafana/dashboards/training.json").read_text())["panels"]
    drawn = [re.search(r"ray_rlp_(\w+)", panel["targets"][0]["expr"])[1] for panel in panels]
    assert sorted(drawn) == sorted(GAUGES)


def test_the_rayjob_has_a_token_and_can_grow_to_what_its_run_asks_for():
    _, job = yaml.safe_load_all((DOCKER / "rayjob.yaml").read_text())
    cluster, words = job["spec"]["rayClusterSpec"], job["spec"]["entrypoint"].split()
    assert cluster["authOptions"] == {"mode": "token"}
    asked = presets.resolve("apex-rail", parse_overrides(w for w in words if "=" in w)).resources
    actors = int(words[words.index("--actors") + 1])
    (workers,) = cluster["workerGroupSpecs"]
    cpus = int(workers["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"])
    assert actors * asked.actor_cpus + asked.learner_cpus <= workers["maxReplicas"] * cpus
    assert job["spec"]["backoffLimit"] > 0
    assert "--resume" in words


@pytest.mark.parametrize(
    ("command", "added"),
    [
        ("rlp train es-rail", " --out /results/slurm-7 --resume"),
        ("python experiments/sweep.py a.yaml --out=mine", " --resume"),
        ("rlp resume mine", ""),
    ],
)
def test_the_slurm_script_resumes_and_requeues_itself_at_its_time_limit(command, added, tmp_path):
    """Its srun signals the time limit, and exits as a run does once scontrol has been called."""
    srun = f'echo "$*"; kill -USR1 $PPID; read line < {tmp_path}/pipe; exit 143'
    for name, script in {"srun": srun, "scontrol": f'echo "$*"; echo > {tmp_path}/pipe'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    os.mkfifo(tmp_path / "pipe")
    variables = {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "8", "RLP_RESULTS": "/results"}
    variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    words = ["bash", DOCKER / "slurm.sbatch", *command.split()]
    ended = subprocess.run(words, env=variables, capture_output=True, text=True, timeout=60)
    assert ended.stdout == f"--cpus-per-task=8 rlp launch -- {command}{added}\nrequeue 7\n"
    assert ended.returncode == 143
