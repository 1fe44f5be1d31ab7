"""The manual's examples run, and its generated page and links are up to date."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import rl_platform
from rl_platform.config import presets
from rl_platform.tasks.catalogue import open_task

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({}, 15_000),
        ({"network.custom": "residual:Residual"}, 15_000),
        ({"algorithm": {"name": "dqn", "custom": "munchausen:Munchausen"}}, 5000),
    ],
    ids=["environment", "network", "algorithm"],
)
def test_the_worked_examples_learn(changes, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "docs/examples")
    figures = rl_platform.train("shop.yaml", changes, steps=steps, out=tmp_path).evaluation
    assert figures["return_mean"] > 10 > -20 > figures["random_return_mean"]


def test_td3_swings_the_pendulum_up(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "docs/examples")
    figures = rl_platform.train("td3.yaml", steps=12_000, actors=0, out=tmp_path).evaluation
    assert figures["return_mean"] > -400 > -1000 > figures["random_return_mean"]


def test_the_settings_page_is_current():
    script = runpy.run_path(ROOT / "docs/write_settings.py")
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run 'make docs'."


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_each_link_leads_to_a_file(page):
    links = re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_each_notebook_runs_to_a_result(path, tmp_path, monkeypatch):
    if "lunarlander" in path.read_text("utf-8"):
        pytest.importorskip("Box2D", reason="it has no wheel for this system")
    for name, value in {"RLP_QUICK": 1, "RAY_ADDRESS": "local"}.items():
        monkeypatch.setenv(name, str(value))
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert notebook.cells[-1].outputs


@pytest.mark.parametrize(
    ("env", "rule", "low", "high"),
    [
        ({"id": "lost_sales:LostSales"}, "lost_sales:base_stock", -5700, -4700),  # 5.20 a period
        ({"simulator": "repairs:simulate"}, "repairs:highest_output", -10_000, -1000),
    ],
)
def test_the_examples_rules_play(env, rule, low, high, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    task = open_task(presets.resolve("improve", {"env": env | {"baselines": [rule]}}))
    assert low < task.returns_of(rule, 2, 0).mean() < high
