"""A sweep's report agrees with its ranking."""

import json
import shutil

import pytest

import rl_platform
from cluster_commands import CHECKOUT
from rl_platform.reports.report import write_report
from rl_platform.reports.results import Study


@pytest.mark.parametrize(("mode", "first", "last"), [("max", 2, 1), ("min", 1, 2)])
def test_the_best_run_and_the_order_follow_the_sweeps_own_metric(mode, first, last, tmp_path):
    sweep = shutil.copytree(CHECKOUT / "tests/formats/sweeps/pbt", tmp_path / "sweep")
    record = json.loads((sweep / "sweep.json").read_text())
    record["sweep"] |= {"metric": "entropy", "mode": mode}
    record["points"] = record["points"][:2]
    for number in (1, 2):  # by validation, the first is the better
        record["outcomes"][f"point00{number}-trial1"]["score"] = number
    (sweep / "sweep.json").write_text(json.dumps(record))

    runs = rl_platform.load_results(sweep).runs["run"].tolist()
    assert runs == [str(sweep / f"point00{number}-trial1") for number in (first, last)]
    write_report(Study.read([str(sweep)]), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert f"The best run on this task: point00{first}-trial1" in page
    assert "Points by entropy, best first" in page
