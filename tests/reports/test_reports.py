import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import rl_platform
from browser import open_page  # noqa: F401
from rl_platform import UserError, cli, load_results
from rl_platform.reports import paper_table
from rl_platform.reports.charts import band
from rl_platform.reports.results import Study
from tiny_runs import tiny, train

HOSTILE = "=<img src=x onerror=alert(1)>|_&%</script>"


def rlp(*arguments):
    return CliRunner().invoke(cli.app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Three seeds of one setting, with returns 1, 2 and 3; and a setting whose one seed failed."""
    root = tmp_path_factory.mktemp("runs")
    for seed in range(3):
        train(
            tiny("Constant", "ppo", {"env.max_steps": 5}, field="reward"),
            root / f"a{seed}",
            seed=seed,
        )
        (root / f"a{seed}/evaluation.json").write_text(json.dumps({"return_mean": seed + 1}))
    with pytest.raises(UserError):
        train(tiny("Constant", "ppo", {"env.max_steps": 5}, field="reward", nan_at=2), root / "b")
    return sorted(root.iterdir())


def test_the_summary_has_students_interval_over_seeds_and_counts_failures(runs):
    results = load_results(*runs)
    good, bad = results.summary.to_dict("records")
    assert (good["seeds"], good["failed"], good["return_mean"]) == (3, 0, 2)
    assert good["return_margin"] == pytest.approx(4.303 / 3**0.5, abs=1e-3)
    assert (bad["setting"], bad["seeds"], bad["failed"]) == ("env.args.nan_at=2", 0, 1)
    assert results.runs["seed"].tolist() == [0, 1, 2, 0]
    assert set(results.curves["episode_return_mean"]) == {5}


def test_a_seed_counts_once_however_often_it_was_run(runs, tmp_path):
    copy = shutil.copytree(runs[0], tmp_path / "copy")
    summary = load_results(runs[0], runs[0], copy, runs[1]).summary
    assert summary[["seeds", "return_mean"]].to_numpy().tolist() == [[2, 1.5]]


def test_runs_on_different_contents_of_one_name_are_not_pooled(runs, tmp_path):
    edited = shutil.copytree(runs[2], tmp_path / "edited")
    record = json.loads((edited / "run.json").read_text())
    record["inputs"] = dict.fromkeys(record["inputs"], "f" * 64)
    (edited / "run.json").write_text(json.dumps(record))
    summary = load_results(runs[0], runs[1], edited).summary
    assert summary[["seeds", "return_mean"]].to_numpy().tolist() == [[2, 1.5], [1, 3]]
    assert summary["setting"][1].endswith("=ffffffff")


@pytest.mark.parametrize(
    ("form", "line"),
    [
        ("markdown", "| 2.00 ± 2.48 | 3 | 0 | 0 |"),
        ("latex", r"env.args.nan\_at=2 &  & 0 & 1 & 0 \\"),
        ("csv", "env.args.nan_at=2,,,0,1,0"),
    ],
)
def test_the_table_is_printed_or_written(runs, form, line, tmp_path):
    printed = rlp("report", *runs, "--table", form)
    rlp("report", *runs, "--table", tmp_path / f"table.{form}")
    assert line in printed
    assert printed == (tmp_path / f"table.{form}").read_text()


def test_a_settings_text_stays_text_in_each_format(runs):
    summary = load_results(runs[0]).summary.assign(setting=HOSTILE)
    assert f"\n'{HOSTILE}," in paper_table.as_csv(summary)
    assert r"=\<img src=x onerror=alert(1)\>\|\_\&%" in paper_table.as_markdown(summary)
    assert r"\_\&\%\textless{}" in paper_table.as_latex(summary)


def test_a_band_holds_each_run_only_where_it_ran(runs):
    first, second = Study.read(list(map(str, runs[:2]))).runs
    first.curves.loc[:, ["timesteps_total", "episode_return_mean"]] = [10, 1]
    second.curves.loc[:, ["timesteps_total", "episode_return_mean"]] = [20, 3]
    grid, values = band([first, second], "timesteps_total", "episode_return_mean")
    assert grid.tolist() == [10, 20]
    assert np.array_equal(values, [[1, np.nan], [np.nan, 3]], equal_nan=True)


def test_a_page_of_several_runs_draws_and_keeps_users_text_as_text(runs, tmp_path, open_page):  # noqa: F811
    odd = train(tiny("Constant", "dqn", {"env.max_steps": 5}, field=HOSTILE), tmp_path / "<b>odd")
    rlp("report", *runs, odd.path, "--out", tmp_path / "all.html")
    page = open_page(tmp_path / "all.html")
    assert page.locator(".js-plotly-plot").count() == 3
    assert page.locator("img, b").count() == 0
    assert all(text in page.inner_text("body") for text in (HOSTILE, "<b>odd", "2.00 ± 2.48"))


@pytest.mark.parametrize(
    ("preset", "changes", "texts"),
    [
        ("ppo-rail", {"env.scenario": "five-lines"}, ["least-idle", "bound", "Trains in a calm"]),
        ("mappo-citylearn", {"env.district.score_hours": 48}, ["self-consumption", "A week in"]),
    ],
)
def test_a_run_ends_with_a_page_of_its_baselines_and_pictures(
    preset,
    changes,
    texts,
    tmp_path,
    open_page,  # noqa: F811
):
    small = {"collect.envs": 8, "evaluation": {"episodes": 4, "validation_episodes": 4}}
    run = rl_platform.train(preset, small | changes, steps=500, out=tmp_path)
    page = open_page(run.path / "report.html")
    assert page.locator(".js-plotly-plot").count() > 3
    assert all(text in page.inner_text("body") for text in texts)
