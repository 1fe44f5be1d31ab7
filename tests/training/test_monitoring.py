"""What a run shows of itself while it trains."""

import pickle
import sys
from types import SimpleNamespace

import pytest

import rl_platform
from city_data import write_district
from rl_platform.config import presets
from rl_platform.core.errors import UserError
from rl_platform.core.seeds import VALIDATION
from rl_platform.tasks.catalogue import open_task
from rl_platform.tasks.rail.routers.registry import RULES
from rl_platform.workers.baselines import RANKING_EPISODES, Baselines
from tiny_runs import tiny, train

GUESSES = ["ruled_envs:timid", "ruled_envs:right"]


def test_the_report_is_whole_at_each_checkpoint_with_the_baseline_once_validated(tmp_path, capsys):
    pages = []

    class Reader(rl_platform.Callback):
        def on_checkpoint(self, run):
            pages.append((run.steps, (tmp_path / "report.html").read_text()))

    changes = tiny("Constant", "ppo", {"env.max_steps": 5}, field="reward")
    train(changes | {"output.checkpoint_every_s": 1e-6}, tmp_path, 128, callbacks=[Reader()])
    assert [steps for steps, _ in pages] == [0, 56, 108, 160]
    for steps, page in pages:
        assert f"has made {steps} steps and spent {min(1, steps / 128):.0%} of its budget" in page
        assert page.endswith("</html>")
    assert "<strong>5</strong>the best baseline, random" in pages[-1][1]
    assert "has made" not in (tmp_path / "report.html").read_text()
    first, _, third, *rest = capsys.readouterr().out.splitlines()
    assert first.endswith(f"in {tmp_path}")
    assert third.endswith(f"is {tmp_path / 'report.html'}")
    assert any("limited by " in line for line in rest)


def test_only_the_best_baseline_plays_on_and_no_episode_is_played_twice():
    played = []

    def scoring(bonus):
        def returns(envs, seeds, max_steps):
            played.extend((bonus, seed) for seed in seeds)
            return [bonus + VALIDATION.index(seed) for seed in seeds]

        return returns

    def failing(envs, seeds, max_steps):
        if seeds.stop > VALIDATION[RANKING_EPISODES]:
            raise UserError("it raised")
        return [1000] * len(seeds)

    baselines = Baselines({"low": scoring(0), "high": scoring(10), "frail": failing}, None)
    assert baselines.best(3, None) == ("frail", 1000)
    assert [baselines.best(count, None) for count in (101, 11)] == [("high", 60), ("high", 15)]
    assert len(played) == len(set(played)) == 101 + RANKING_EPISODES


def best_baseline(preset, changes, episodes):
    task = open_task(presets.resolve(preset, changes))
    players = pickle.loads(pickle.dumps(task.validation_baselines()))
    return task, Baselines(players, task.validation_envs(2)).best(episodes, None)


@pytest.mark.parametrize(
    ("preset", "env", "rules"),
    [
        ("ppo", {"id": "ruled_envs:Guess", "baselines": GUESSES}, GUESSES),
        ("ppo-rail", {"scenario": "five-lines"}, RULES),
    ],
)
def test_the_baseline_is_the_best_rule_on_the_validation_episodes(preset, env, rules):
    task, found = best_baseline(preset, {"env": env}, 3)
    means = {name: task.returns_of(name, 3, VALIDATION.start).mean() for name in rules}
    assert found == (max(means, key=means.get), pytest.approx(max(means.values())))


def test_a_districts_baselines_are_scored_on_the_rewards_of_its_validation(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "own", SimpleNamespace(idle=lambda observation: 0.0))
    env = {"dataset": str(write_district(tmp_path)), "corrects": "self-consumption"}
    task = open_task(presets.resolve("mappo-citylearn", {"env": env | {"baselines": ["own:idle"]}}))
    players, envs = task.validation_baselines(), task.validation_envs(2)
    corrected, none, own = (
        players[name](envs, VALIDATION[:3], None)
        for name in ("self-consumption", "no-battery", "own:idle")
    )
    assert corrected == pytest.approx([0, 0, 0], abs=1e-4)  # rewards are relative to that rule
    assert own == pytest.approx(none)
    assert max(none) < 0
