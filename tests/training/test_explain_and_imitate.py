"""`rlp explain` finds a planted departure, and `rlp imitate` recovers a logged rule."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import rl_platform
import simulators
from rl_platform import UserError
from rl_platform.cli import app
from rl_platform.config import presets
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.training.conditions import find_conditions, holds
from rl_platform.training.resolution import prepare

GUESS, MARKET = "env.id=ruled_envs:Guess", "env.simulator=simulators:market"


def rlp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def write_guesses(path):
    numbers = np.random.default_rng(0).integers(3, size=100)
    path.write_text("When,Number,noise,action\n" + "".join(f"May,{n},0.5,{n}\n" for n in numbers))
    return path


def test_conditions_recover_two_planted_regions():
    table = np.random.default_rng(0).integers(10, size=(4000, 5)).astype(float)
    events = ((table[:, 0] > 6) & (table[:, 1] <= 4)) | (table[:, 3] <= 0)
    conditions = find_conditions(table, events)
    texts = {frozenset(test.text(list("abcde")) for test in each) for each in conditions}
    assert texts == {frozenset({"a > 6", "b <= 4"}), frozenset({"d <= 0"})}
    assert (np.any([holds(each, table) for each in conditions], axis=0) == events).all()


def test_a_logged_policy_is_imitated_trained_on_and_explained(tmp_path):
    log, run = write_guesses(tmp_path / "log.csv"), tmp_path / "run"
    figures = json.loads(rlp("imitate", log, GUESS, "network.hidden=[8]", "--json"))
    assert (figures["agreement"], figures["held_out"]) == (1, 20)
    changes = {"env.id": "ruled_envs:Guess", "env.baselines": ["ruled_envs:timid"]}
    changes |= {"init_from": figures["policy"], "collect": {"envs": 2, "fragment": 4}}
    changes |= {"evaluation": {"episodes": 16, "validation_episodes": 2}}
    rl_platform.train("improve", changes, actors=0, steps=10, out=run)

    explained = json.loads(rlp("explain", run, "--json"))
    (condition,) = explained["conditions"]
    assert (condition["when"], condition["instead"]) == ("number > 1", "action 2 for 1, most often")
    assert condition["share"] == explained["departure_rate"] == pytest.approx(1 / 3, abs=0.15)
    assert explained["captured"] == explained["accuracy"] == 1
    assert "action 2 for 1" in (run / "report.html").read_text()
    assert "in 0.0% of 80 decisions" in rlp("explain", run, "env.baselines=[ruled_envs:right]")
    with pytest.raises(UserError, match="no rule to compare with"):
        rlp("explain", run, "env.baselines=[]")


def test_a_spreadsheets_log_of_candidates_starts_a_simulators_policy(tmp_path):
    rows = []

    def choose(offers, context, **_):
        index, decision = simulators.best(offers, context), len(rows)
        for i, offer in enumerate(offers):
            rows.append(f"{decision};{offer['worth']:.4f};{offer['price']:.4f};{i == index}")
        return index

    for seed in range(40):
        simulators.market(choose, seed, most=6)
    text = "\r\n".join(["decision;worth;price;chosen", *rows]).replace(".", ",")
    (log := tmp_path / "log.csv").write_text(text, "utf-8-sig")
    figures = json.loads(rlp("imitate", log, MARKET, "--json"))
    assert figures["features"] == ["price", "worth"]
    assert figures["agreement"] > 0.93
    changes = {"env.simulator": "simulators:market", "init_from": figures["policy"], "actors": 0}
    prepared = prepare(presets.resolve("improve", changes))
    start = SavedPolicy(prepared.factory.spec, prepared.start.networks, 0).build()
    assert start.choose([{"worth": 0.5, "price": 0.1}, {"worth": 0.9, "price": 0.8}]) == 0


@pytest.mark.parametrize(
    ("env", "text", "message"),
    [
        (GUESS, "", "is empty"),
        (GUESS, "numbr,noise,action\n1,0,1", "no column 'number'.*Did you mean 'numbr'"),
        (GUESS, "number,noise,action\n1,0,1\n1,,1", "row 3: noise is ''"),
        (GUESS, "number,noise,action\n1,0", "row 2 has 2 cells"),
        (GUESS, "number,noise,action\n1,0,3", r"row 2: its action is not in Discrete\(3\)"),
        (GUESS, "number,noise,action\n7,0,1", "row 2 has 7 as its observation"),
        (GUESS, "number,noise,action\n1,0,1", "has 1 decisions"),
        (
            MARKET,
            "decision,worth,chosen\n1,0,1\n2,0,0\n2,1,0",
            "row 3: this decision needs one row",
        ),
        (MARKET, "decision,worth,chosen", "has 0 decisions"),
    ],
)
def test_a_faulty_log_is_refused(env, text, message, tmp_path):
    (log := tmp_path / "log.csv").write_text(text)
    with pytest.raises(UserError, match=f"log.csv: .*{message}"):
        rlp("imitate", log, env)
    assert list(tmp_path.iterdir()) == [log]
