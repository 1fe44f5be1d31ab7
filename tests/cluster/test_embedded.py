"""With no cluster about, a run starts its own."""

import ipaddress
import re
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil

from cluster_commands import QUICK, Command, private_environment, record, steps, survivors, wait_for
from cluster_fixtures import home  # noqa: F401

WITH_DASHBOARD_AT_ONCE = (
    "from rl_platform import cli; from rl_platform.cluster import dashboard\n"
    "dashboard.DELAY_S = 0; cli.main()"
)


def addresses(process: psutil.Process) -> set[str]:
    with suppress(psutil.NoSuchProcess):
        sockets = process.net_connections("inet")
        return {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    return set()


def is_loopback(text: str) -> bool:
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_it_keeps_to_loopback_saves_on_ctrl_c_and_leaves_no_process(home):  # noqa: F811
    run = home / "run"
    train = [
        sys.executable,
        "-c",
        WITH_DASHBOARD_AT_ONCE,
        "train",
        "ppo-cartpole",
        "--actors=1",
        "stop.target=null",
        *QUICK,
    ]
    with Command([*train, "--out", run], private_environment(home), home) as training:
        training.wait_for(lambda: steps(run) and "Ray dashboard" in training.output)
        processes = survivors(home)
        used = set().union(*map(addresses, processes))
        assert used
        assert all(map(is_loopback, used)), used
        (dashboard,) = (p for p in processes if "dashboard/dashboard.py" in str(p.info["cmdline"]))
        assert (Path(dashboard.environ()["HOME"]) / "ray_bootstrap_config.yaml").exists()

        url = re.search(r"Ray dashboard: (\S+) \(its token: ray get-auth-token\)", training.output)
        with Command(["ray", "get-auth-token"], private_environment(home), home) as asking:
            token = asking.finish().split()[-1]
        request = urllib.request.Request(f"{url[1]}/api/jobs/")
        request.add_header("Authorization", f"Bearer {token}")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as jobs:
            assert b"ppo-cartpole" in jobs.read()

        training.press_ctrl_c()
        assert "All is saved." in training.finish(130)
        wait_for(lambda: not survivors(home), lambda: str(survivors(home)))
    assert record(run)["steps"] == steps(run)


def test_without_actors_ray_is_never_imported(home):  # noqa: F811
    script = (
        "import sys, rl_platform\n"
        "rl_platform.train('ppo-cartpole', {'evaluation.episodes': 2}, actors=0, steps=100)\n"
        "assert 'ray' not in sys.modules"
    )
    with Command([sys.executable, "-c", script], private_environment(home), home) as training:
        assert f"is in {home / 'ray_results'}" in training.finish()


def test_a_run_speaks_and_starts_its_workers_imports_before_its_own(home):  # noqa: F811
    script = (
        "import sys, psutil\n"
        "from rl_platform.config import presets\n"
        "from rl_platform.training import display, startup\n"
        "settings = presets.resolve('apex-rail', {}, steps=60_000)\n"
        "with startup.workers_preloading(settings):\n"
        "    print(startup.first_line(settings, '/run'), len(psutil.Process().children()))\n"
        "assert 'torch' not in sys.modules and not psutil.Process().children()"
    )
    with Command([sys.executable, "-c", script], private_environment(home), home) as starting:
        assert "60,000 steps. Results and report.html go in /run 2" in starting.finish()
