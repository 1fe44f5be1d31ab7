"""Environments that misbehave get a right answer or a message, never a silent wrong one."""

import json

import gymnasium
import pytest

import rl_platform
import unruly_envs
from rl_platform import UserError
from tiny_runs import factory_for, tiny, train


def unruly(env, changes=None, **args):
    return tiny("Constant", "ppo", {"env.id": f"unruly_envs:{env}", **(changes or {})}, **args)


@pytest.mark.parametrize(
    ("slip", "fault"),
    [
        ("fraction", "the fraction 0.25 in its observation"),
        ("overflow", "the value 300 in its observation"),
        ("scalar", r"shape \(\) in its observation"),
        ("transposed", r"shape \(3, 2\) in its observation"),
        ("nothing", "None in its observation"),
        ("choice", "-1 as its observation"),
        ("choices", "the value 2 in its observation"),
        ("part", r"3 as its observation\['gear'\]"),
        ("missing", r"no observation\['place'\]"),
        ("reward", r"\[1, 2\] as its reward"),
    ],
)
def test_a_late_mismatch_names_the_environment_the_step_and_the_field(slip, fault, tmp_path):
    message = f"Environment 0 gave {fault}.* at step 7 of an episode. Correct unruly_envs:Slips."
    with pytest.raises(UserError, match=message):
        train(unruly("Slips", slip=slip), tmp_path)


def test_a_mismatch_in_a_subprocess_is_named_too(tmp_path):
    with pytest.raises(UserError, match=r"fraction 0\.25 .* step 7 .* unruly_envs:Slips"):
        train(unruly("Slips", {"collect.processes": 1}, slip="fraction"), tmp_path)


def test_with_one_environment_episodes_are_played_one_at_a_time(tmp_path):
    changes = unruly("OneSimulator", {"collect.envs": 1, "collect.fragment": 64})
    figures = train(changes, tmp_path, steps=1500).evaluation
    assert (figures["return_mean"], figures["length_mean"]) == (10, 10)


def test_an_environment_that_allows_one_instance_trains_on_it(tmp_path):
    with pytest.raises(UserError, match=r"licence is in use.*env\.single_instance=true"):
        train(unruly("OneLicence"), tmp_path)
    lengths = []

    class Lengths(rl_platform.Callback):
        def on_episode(self, run, episode):
            lengths.append(episode["length"])

    changes = unruly("OneLicence", {"env.single_instance": True})
    assert (
        train(changes, tmp_path, steps=12_000, callbacks=[Lengths]).evaluation["return_mean"] == 10
    )
    assert set(lengths) == {10}  # none ran into a validation's
    assert not unruly_envs.OneLicence.in_use


def test_evaluation_has_its_own_arguments_and_wrappers(tmp_path):
    scaled = [{"id": "tiny_envs:Scaled", "args": {"factor": 3}}]
    own = {"env.evaluation_args": {"level": 5}, "env.evaluation_wrappers": scaled}
    figures = train(unruly("Level", own), tmp_path, steps=1500).evaluation
    last = json.loads((tmp_path / "result.json").read_text().splitlines()[-1])
    assert figures["return_mean"] == last["best_validation_return"] == 150
    assert last["episode_return_mean"] <= 10


@pytest.mark.parametrize("algorithm", [{}, {"algorithm": {"name": "es", "pairs": 4}}])
def test_numbers_in_info_are_logged(algorithm, tmp_path):
    train(unruly("Level", algorithm, level=4), tmp_path)
    last = json.loads((tmp_path / "result.json").read_text().splitlines()[-1])
    logged = {key: value for key, value in last.items() if key.startswith("info/")}
    assert logged == {"info/level": 4, "info/end/won": 1}


def test_a_turn_based_game_is_refused_as_such(tmp_path):
    with pytest.raises(UserError, match="turn-based games are not supported"):
        train(unruly("Turns"), tmp_path)


def test_a_module_that_fails_to_import_gives_its_own_reason(tmp_path, monkeypatch):
    (tmp_path / "needy.py").write_text("import no_such_simulator\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="No module named 'no_such_simulator'"):
        train(tiny("needy:Thing-v0", "ppo"), tmp_path / "run")


def test_a_vector_form_with_other_spaces_is_not_used():
    def other(num_envs, **_):
        return gymnasium.make_vec("Acrobot-v1", num_envs)

    gymnasium.register("Twofaced-v0", unruly_envs.Level, vector_entry_point=other)
    envs = factory_for(tiny("Twofaced-v0", "ppo")).training_envs(2)
    assert type(envs).__name__ == "GymnasiumEnvs"
