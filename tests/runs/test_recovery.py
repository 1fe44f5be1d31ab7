"""A run that can't be resumed says why, and keeps all that it has."""

import shlex
import shutil

import pytest
from typer.testing import CliRunner

import rl_platform
from rl_platform import UserError, cli

SMALL = {
    "actors": 0,
    "env.warm_start": "none",
    "collect": {"envs": 4, "fragment": 25},
    "evaluation": {"episodes": 2, "validation_episodes": 2},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    return rl_platform.train("ppo-rail", SMALL, steps=200, out=folder).path


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "a run")


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()}


def refusal(run) -> str:
    before = contents(run)
    with pytest.raises(UserError) as error:
        rl_platform.resume(run, steps=400)
    assert contents(run) == before
    return str(error.value)


def test_without_checkpoints_it_offers_a_command_that_works(run, tmp_path):
    shutil.rmtree(run / "checkpoints")
    message = refusal(run)
    assert "its checkpoints are gone" in message
    offered = shlex.split(message.rpartition(": rlp ")[2])
    outcome = CliRunner().invoke(cli.app, [*offered, "--out", str(tmp_path / "new")])
    assert outcome.exit_code == 0, outcome.output


@pytest.mark.parametrize("name", ["settings.yaml", "scenario.yaml"])
def test_a_missing_file_is_named(run, name):
    (run / name).unlink()
    assert f"{run / name}: it is missing" in refusal(run)


def test_settings_cut_short_are_refused_and_their_copy_mends_them(run):
    settings = run / "settings.yaml"
    settings.write_text(settings.read_text().partition("\nevaluation:")[0])
    assert "Copy params.json over it" in refusal(run)
    shutil.copy(run / "params.json", settings)
    assert rl_platform.resume(run, steps=400).evaluation["episodes"] == 2


def test_a_scenario_cut_at_a_line_is_told_from_the_one_that_the_run_began_with(run):
    *lines, _ = (run / "scenario.yaml").read_text("utf-8").splitlines(keepends=True)
    (run / "scenario.yaml").write_text("".join(lines), "utf-8")
    rl_platform.resume(run, steps=400)
    assert "the scenario has changed" in (run / "events.log").read_text("utf-8")
