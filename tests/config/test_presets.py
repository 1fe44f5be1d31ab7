import pytest
from hypothesis import given
from hypothesis import strategies as st

from rail_env.files import SHIPPED
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.config.overrides import parse_overrides

CLEAN = (
    "preset: ppo-cartpole\nalgorithm:\n  learning_rate: 3e-4  # café\nenv.id: Acrobot-v1\nstop:\n"
)

GENERAL = ("ppo", "dqn", "sac", "crossq", "ppo-images", "ppo-memory", "improve")


def resolved(source, *overrides, **budget):
    return presets.resolve(source, parse_overrides(overrides), **budget)


@pytest.mark.parametrize("name", presets.PRESETS)
def test_each_preset_ends_within_five_minutes_unless_it_counts_episodes(name):
    stop = resolved(name, *["env.id=CartPole-v1"] * (name in GENERAL)).stop
    assert stop.episodes if name.startswith("classroom") else stop.minutes <= 4.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_editors_save_it_lays_its_settings_over_a_preset(tmp_path, encoding, newline):
    (tmp_path / "mine.yaml").write_text(CLEAN, encoding, newline=newline)
    expected = resolved("ppo-cartpole", "algorithm.learning_rate=0.0003", "env.id=Acrobot-v1")
    assert resolved(tmp_path / "mine.yaml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings"),
        ("preset: ppo-cartpol", "Did you mean 'ppo-cartpole'"),
        ("preset: ppo-cartpole\nalgorithm: {gama: 1}", "'algorithm.gama'. Did you mean 'gamma'"),
        ("preset: ppo-cartpole\nseed: 1\nseed: 2", "line 3: the key 'seed' is given twice"),
        ("env: {id: CartPole-v1", "line 1"),
        ("env:\n\tid: CartPole-v1", r"line 2 .'\\tid: CartPole-v1'"),
        ("env: {id: CartPole-v1}", "'algorithm' is missing"),
        ("seed: !!python/object/apply:os.getpid []", "could not determine a constructor"),
        ("a: &a [1]\nb: *a", "aliases are not supported"),
        ("preset: ppo-cartpole\nformat_version: 3", "format_version"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=f"mine.yaml.*{message}"):
        resolved(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algorithm.gamma=2", "algorithm.gamma: .* less than or equal to 1"),
        ("algorithm.gamma=.nan", "algorithm.gamma"),
        ("algorithm.name=pop", "unknown name 'pop'"),
        ("schedule.name=apex", "fresh steps only"),
        ("actors=99", "collect.envs=99"),
        ("stop.minutes=null", "no budget"),
        ("gamma", "key=value"),
    ],
)
def test_a_wrong_override_is_named(override, message):
    with pytest.raises(UserError, match=message):
        resolved("ppo-cartpole", override)


KEYS = [
    "env",
    "id",
    "name",
    "algorithm",
    "stop",
    "minutes",
    "schedule",
    "scenario",
    "init_from",
    "",
]
VALUES = st.text("a1 .:,-[]{}'&*!~\0", max_size=8) | st.sampled_from(
    ["dqn", "rail", "null", "{name: []}"]
)


@given(
    st.lists(st.tuples(st.lists(st.sampled_from(KEYS), min_size=1, max_size=3), VALUES), max_size=3)
)
def test_any_overrides_give_settings_or_a_message(pairs):
    try:
        outcome = resolved("apex-rail", *(f"{'.'.join(keys)}={value}" for keys, value in pairs))
    except UserError as error:
        outcome = str(error)
    assert outcome


def test_a_budget_option_replaces_the_presets_whole_budget():
    stop = resolved("classroom-cartpole", minutes=1).stop
    assert (stop.minutes, stop.episodes) == (1, None)
    stop = resolved("ppo-cartpole", steps=500).stop
    assert (stop.minutes, stop.steps, stop.target) == (None, 500, None)


def test_a_section_of_another_kind_starts_afresh():
    assert resolved("dqn-cartpole", "algorithm.name=ppo").algorithm.epochs == 4
    assert resolved("mappo-citylearn", "env.id=mine:make").env.name == "user"


def test_a_path_in_a_file_is_found_beside_that_file(tmp_path):
    (tmp_path / "lines.yaml").touch()
    (tmp_path / "mine.yaml").write_text("preset: apex-rail\nenv: {scenario: lines.yaml}")
    assert resolved(tmp_path / "mine.yaml").env.scenario == str(tmp_path / "lines.yaml")


def test_an_environments_arguments_reach_it_as_written():
    settings = resolved("ppo-cartpole", "env.args={files: {a.csv: 1}, opens: 12:30, code: 010}")
    assert settings.env.args == {"files": {"a.csv": 1}, "opens": "12:30", "code": "010"}


def test_the_shipped_scenarios_are_those_that_no_folder_shadows():
    assert set(SHIPPED) == presets.SHIPPED_SCENARIOS
