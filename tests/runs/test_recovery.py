"""A run that can't be resumed says why, and keeps all that it has."""

import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import rl_platform
from rl_platform import UserError, cli
from rl_platform.runs.directory import RunDirectory
from rl_platform.serving.source import Source

FORMATS = Path(__file__).parents[1] / "formats"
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


@pytest.fixture(params=["today", "v1/apex-rail", "0.1.0/runs/ppo-rail"])
def any_release(request, finished, tmp_path):
    source = finished if request.param == "today" else FORMATS / request.param
    return shutil.copytree(source, tmp_path / "run")


@pytest.mark.parametrize("name", ["scenario.yaml", "settings.yaml"])
def test_a_file_cut_at_any_line_is_refused(any_release, name):
    path, run = any_release / name, RunDirectory.open(any_release)
    lines = path.read_bytes().splitlines()
    for count in range(0, len(lines), 1 if name == "scenario.yaml" else 5):
        path.write_bytes(b"\n".join(lines[:count]))
        with pytest.raises(UserError, match=name):
            run.require_whole()
    path.write_bytes(b"\r\n".join([b"# as an editor on Windows saves it", *lines]))
    run.require_whole()


@pytest.mark.parametrize("name", ["scenario.yaml", "settings.yaml"])
@pytest.mark.parametrize("use", [rl_platform.evaluate, rl_platform.resume, Source])
def test_nothing_runs_from_a_file_that_is_cut_short(any_release, name, use):
    *lines, _ = (any_release / name).read_bytes().splitlines(keepends=True)
    (any_release / name).write_bytes(b"".join(lines))
    with pytest.raises(UserError, match=f"{name}: it .* cut short"):
        use(str(any_release))


@pytest.mark.parametrize("kept", [{"env.id": "scenario.yaml"}, {"env.scenario": "../other.yaml"}])
def test_a_record_cannot_point_other_settings_or_files(run, kept):
    RunDirectory.open(run).amend(kept=kept)
    with pytest.raises(UserError, match=r"run\.json: kept"):
        rl_platform.evaluate(run)
