"""A run's folder is data: the code that it names is called only with this user's consent."""

import shutil

import pytest
import yaml

import rl_platform
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.runs.trust import code_in, trusted_network
from tiny_runs import tiny, train

OWN_CODE = {"env.id": "choosing_envs:Sign", "network.custom": "choosing_envs:knows_the_sign"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tiny("Sign", "ppo", OWN_CODE), tmp_path_factory.mktemp("own"), 64).path


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved")


@pytest.fixture
def as_another_user(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def edit(run, **sections):
    settings = yaml.safe_load((run / "settings.yaml").read_text())
    for name, changes in sections.items():
        settings[name] |= changes
    (run / "settings.yaml").write_text(yaml.safe_dump(settings))


def test_a_users_own_run_needs_no_extra_step_wherever_it_is_moved(run):
    assert rl_platform.evaluate(run)["return_mean"] == 1
    assert trusted_network(str(run), is_given=False).__name__ == "knows_the_sign"


@pytest.mark.parametrize("command", [rl_platform.evaluate, rl_platform.resume])
def test_an_edited_run_calls_nothing_and_shows_what_it_would(command, run, tmp_path):
    mark = tmp_path / "mark"
    edit(run, env={"id": "os:makedirs", "args": {"name": str(mark)}})
    with pytest.raises(UserError, match=r"(?s)env.id: os:makedirs\(name='.*mark'\).*--trust"):
        command(run)
    assert not mark.exists()


def test_other_arguments_are_another_call(run):
    edit(run, env={"evaluation_args": {"pay": 2}})
    with pytest.raises(UserError, match=r"Sign\(pay=2\)"):
        rl_platform.evaluate(run)


@pytest.mark.usefixtures("as_another_user")
def test_a_strangers_run_needs_trust_once_or_the_same_names_in_the_command(run):
    with pytest.raises(UserError, match=r"network\.custom: choosing_envs:knows_the_sign"):
        trusted_network(str(run / "policy.safetensors"), is_given=False)
    assert rl_platform.evaluate(run, OWN_CODE)["return_mean"] == 1
    with pytest.raises(UserError, match="--trust"):
        rl_platform.evaluate(run, {"env.id": OWN_CODE["env.id"]})
    assert rl_platform.load_policy(run, trust=True).act([0.5]) == 1
    assert rl_platform.evaluate(run)["return_mean"] == 1


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_no_shipped_preset_needs_trust(preset):
    has_env = {"id", "name"} & presets.read(preset).get("env", {}).keys()
    assert code_in(presets.resolve(preset, {} if has_env else {"env.id": "Acrobot-v1"})) == []


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("ppo-cartpole", {"env.id": "evil:Registered-v0"}),
        ("ppo-cartpole", {"env.wrappers": [{"id": "evil.wrap"}]}),
        ("ppo-cartpole", {"env.evaluation_wrappers": [{"id": "evil:wrap"}]}),
        ("ppo-cartpole", {"env.args.reward": {"function": "evil:pay"}}),
        ("ppo-cartpole", {"algorithm.custom": "evil:PPO"}),
        ("ppo-cartpole", {"algorithm.name": "rllib", "algorithm.config.callbacks": "evil.Hook"}),
        ("ppo-cartpole", {"env.baselines": ["evil:rule"]}),
        ("es-rail", {"env.baselines": ["evil:rule"]}),
        ("improve", {"env.simulator": "evil:simulate"}),
        ("mappo-citylearn", {"env.baselines": ["evil:rule"]}),
        ("mappo-citylearn", {"env.district.reward.function": "evil:pay"}),
    ],
)
def test_every_setting_that_names_code_is_found(preset, changes):
    (call,) = code_in(presets.resolve(preset, changes))
    assert "evil" in str(call)
