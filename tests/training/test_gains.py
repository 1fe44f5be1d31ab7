"""A rail run ends by saying what training added."""

import json

import pytest

import rl_platform
from rl_platform.reports.charts import learning_curves
from rl_platform.reports.results import Study


def test_the_start_the_best_and_the_last_stand_beside_the_best_rule(tmp_path, capsys):
    changes = {
        "env": {"scenario": "five-lines", "warm_start": "none"},
        "network.hidden": [4],
        "collect.envs": 8,
        "evaluation": {"episodes": 4, "validation_episodes": 4},
    }
    run = rl_platform.train("es-rail", changes, actors=0, steps=3000, out=tmp_path)
    exhibits = json.loads((tmp_path / "exhibits.json").read_text())
    rule, start, best, last = exhibits["gains"]["rows"]
    routers = dict(run.evaluation["routers"])
    learned = routers.pop("learned")["value_t"]
    name = max(routers, key=lambda each: routers[each]["value_t"])

    def mean(cell):
        return pytest.approx(float(cell.split()[0].replace(",", "")), abs=1)

    assert (rule[0], start[0]) == (f"the rule '{name}'", "start, at step 0")
    assert mean(best[1]) == learned
    assert mean(best[2] or "0") == learned - routers[name]["value_t"]
    for row, file in ((start, "start"), (last, "latest")):
        assert mean(row[1]) == rl_platform.evaluate(tmp_path / f"{file}.safetensors")["return_mean"]
    assert "What training added" in capsys.readouterr().out
    assert "What training added" in (tmp_path / "report.html").read_text()
    groups = Study.read([str(tmp_path)]).groups
    line = learning_curves(groups, "timesteps_total", [exhibits["rule"]]).data[-1]
    assert line.y == (exhibits["rule"][1],) * 2
