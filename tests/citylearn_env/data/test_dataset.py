import hashlib
import subprocess
import sysconfig
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from city_data import BATTERY, district, edit_schema, write_district
from citylearn_env import DatasetError, Districts, DistrictSettings, load_dataset
from citylearn_env.data import download
from citylearn_env.data.spreadsheet import MAX_MEGABYTES, read_sheet
from citylearn_env.engines import choice

CLEAN = district().buildings[0].series


@pytest.fixture
def folder(tmp_path):
    return write_district(tmp_path / "town")


def rewrite(path, change):
    path.write_text(change(path.read_text()), newline="")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("predicted_1", "predicted_6h").replace("_3", "_24h"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"Export of 2024\n\n{text}\n,,\n",
    ],
    ids=["old spelling", "semicolons", "windows", "title"],
)
def test_other_ways_to_save_give_the_same_data(folder, change):
    for path in folder.glob("*.csv"):
        rewrite(path, change)
    pd.testing.assert_frame_equal(load_dataset(folder).buildings[0].series, CLEAN)


def test_the_headings_of_version_2_1_give_the_same_data(folder):
    weather = ["Outdoor Drybulb Temperature [C]", "Relative Humidity [%]"]
    weather += [f"{kind} Solar Radiation [W/m2]" for kind in ("Diffuse", "Direct")]
    leads = ("", "6h Prediction ", "12h Prediction ", "24h Prediction ")
    headers = {
        "B1.csv": "Month,Hour,Day Type,Indoor Temperature (C),Equipment Electric Power (kWh),"
        "Solar Generation (W/kW),DHW Heating (kWh),Cooling Load (kWh),Heating Load (kWh)",
        "weather.csv": ",".join(lead + name for name in weather for lead in leads),
        "pricing.csv": ",".join(f"{lead}Electricity Pricing [$/kWh]" for lead in leads),
        "carbon.csv": "kg_CO2/kWh",
    }
    for name, header in headers.items():
        rewrite(folder / name, lambda text, header=header: header + text[text.index("\n") :])
    pd.testing.assert_frame_equal(load_dataset(folder).buildings[0].series, CLEAN)


def test_washing_machines_are_left_out_with_a_note(folder):
    edit_schema(folder, "observations/washing_machine_start_time_step", {"active": True})
    edit_schema(folder, "actions/washing_machine", {"active": True})
    edit_schema(folder, "buildings/B1/washing_machines", {"one": {"file": "absent.csv"}})
    dataset = load_dataset(folder)
    assert Districts(dataset).observation_names == Districts(district()).observation_names
    assert "Washing machines are left out" in dataset.notes[0]


def test_a_missing_quarter_hour_is_named(tmp_path):
    folder = write_district(tmp_path / "town", per_hour=4)
    pd.read_csv(folder / "B1.csv").drop(index=9).to_csv(folder / "B1.csv", index=False)
    with pytest.raises(DatasetError, match=r"line 11: there is a gap.* every 15 minutes"):
        load_dataset(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="solar_generation"), "'solar_generation' is missing"),
        (lambda table: table.drop(index=9), "line 11: there is a gap: hour 11 follows hour 9"),
        (lambda table: table.mask(table == 1000), "line 12: there is a gap: 'solar_generation'"),
        (
            lambda table: table.assign(non_shiftable_load="lots"),
            "'lots' under 'non_shiftable_load'",
        ),
        (lambda table: table.head(50), "short, with 50 rows where the schema needs 73"),
        (lambda table: table.assign(month=13), "line 2: 'month' must be"),
    ],
)
def test_a_fault_in_a_table_is_named(folder, change, message):
    change(pd.read_csv(folder / "B2.csv")).to_csv(folder / "B2.csv", index=False)
    with pytest.raises(DatasetError, match=rf"B2\.csv.*{message}"):
        load_dataset(folder)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("buildings/B1/type", "subprocess.Popen", "never runs code"),
        ("buildings/B1/pv/type", "citylearn.utilities.FileHandler", "never runs code"),
        ("reward_function", {"type": {"default": "os.system"}}, "never runs code"),
        ("buildings/B1/occupant", {"type": "x"}, "pickles"),
        ("buildings/B1/weather", "sky.csv", r"sky\.csv: can't be read"),
        ("simulation_end_time_step", "soon", "simulation_end_time_step"),
        ("import_format", 4, "import_format"),
        ("buildings", {}, "no building"),
    ],
)
def test_a_fault_in_the_schema_is_named(folder, place, value, message):
    with pytest.raises(DatasetError, match=message):
        load_dataset(edit_schema(folder, place, value))


def loads_in(tmp_path, content):
    (path := tmp_path / "any.csv").write_bytes(content)
    return read_sheet(path, ("load", "other").__contains__, "load").numbers("load").tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("text", "loads"),
    [
        ('load,other\n"1,234.5",é\n2,0', [1234.5, 2]),
        ("load;other\n1.234,5;é\n1\xa0000;0", [1234.5, 1000]),
        ("load;other\n1.000;0,5", [1000]),
        ("load;other\n1.000;0.5", [1]),
        ("load;other\n1,250;7", [1.25]),
        ("load\tother\n1.250\t7", [1.25]),
    ],
)
def test_decimal_marks_are_read_from_the_file(tmp_path, text, loads, encoding):
    assert loads_in(tmp_path, text.encode(encoding)) == loads


@pytest.mark.parametrize("content", [b"load;other\n1.250;7", b'load,other\n"1,250",7'])
def test_a_number_that_reads_two_ways_is_refused(tmp_path, content):
    with pytest.raises(DatasetError, match=r"line 2: '1.250' could be a fraction or thousands"):
        loads_in(tmp_path, content)


def test_an_oversized_file_is_refused_unread(folder):
    with (folder / "B1.csv").open("ab") as file:
        file.truncate(MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(DatasetError, match="larger than"):
        load_dataset(folder)


@settings(max_examples=150)
@given(st.binary(max_size=30) | st.text('load,;\t"\r\n 1.-e\0', max_size=40).map(str.encode))
def test_any_bytes_give_finite_numbers_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(b"load\n" + content)
    try:
        values = read_sheet(path, "load".__eq__, "load").numbers("load")
    except DatasetError as error:
        assert str(error).startswith(str(path))  # noqa: PT017
    else:
        assert values.abs().lt(1e12).all()


def test_the_digest_follows_the_data_and_not_the_place(folder, tmp_path):
    digest = load_dataset(folder).digest
    assert load_dataset(write_district(tmp_path / "elsewhere")).digest == digest
    rewrite(folder / "pricing.csv", lambda text: text.replace("0.5", "0.6"))
    assert load_dataset(folder).digest != digest


@pytest.mark.parametrize(
    ("place", "value", "feature"),
    [
        ("buildings/B2/dhw_storage", {"type": "citylearn.energy_model.StorageTank"}, "dhw_storage"),
        ("buildings/B1/power_outage", {"simulate_power_outage": True}, "power outages"),
        ("buildings/B1/electrical_storage/attributes", BATTERY | {"new": 1}, "attribute 'new'"),
        ("observations/cooling_demand", {"active": True}, "observation 'cooling_demand'"),
        ("community_market", {"enabled": True}, "community_market"),
        ("seconds_per_time_step", 900, "shorter than an hour"),
    ],
)
def test_what_the_fast_engine_lacks_is_never_ignored(folder, monkeypatch, place, value, feature):
    dataset = load_dataset(edit_schema(folder, place, value))
    with pytest.raises(DatasetError, match=f"fast engine lacks.*{feature}"):
        Districts(dataset, settings=DistrictSettings(engine="fast"))
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    with pytest.raises(DatasetError, match=f"{feature}.*pip install"):
        Districts(dataset)


@pytest.fixture
def downloads(folder, tmp_path, monkeypatch):
    """Stands in for pip, with an archive that holds our small district as a public one."""
    archive, calls = tmp_path / "archive.zip", []
    with zipfile.ZipFile(archive, "w") as wheel:
        for path in folder.iterdir():
            wheel.write(path, f"citylearn/data/datasets/baeda_3dem/{path.name}")

    def pip(command, **options):
        calls.append(command)
        Path(command[command.index("--dest") + 1], "any.whl").write_bytes(archive.read_bytes())

    monkeypatch.setattr(subprocess, "run", pip)
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(download, "WHEEL_SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
    return calls


def test_a_named_dataset_is_fetched_once(downloads):
    assert load_dataset("baeda_3dem").digest == load_dataset("baeda_3dem").digest
    download.fetch_datasets()
    assert len(downloads) == 1


@pytest.mark.parametrize("archive_too", [False, True])
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: rewrite(path, lambda t: t.replace("7", "1"))]
)
def test_a_damaged_cache_is_mended(downloads, damage, archive_too):
    whole = load_dataset("baeda_3dem")
    damage(whole.folder / "B1.csv")
    if archive_too:
        download.fetch_datasets().write_bytes(b"cut short")
    assert load_dataset("baeda_3dem").digest == whole.digest
    assert len(downloads) == 1 + archive_too


def test_without_pip_the_one_that_comes_with_python_is_run(downloads, monkeypatch):
    if not any(Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl")):
        pytest.skip("this Python comes without pip's wheel")
    monkeypatch.setattr(download, "find_spec", lambda name: name != "pip" and find_spec(name))
    download.fetch_datasets()
    monkeypatch.undo()
    version = subprocess.check_output([*downloads[0][:2], "--version"], text=True)
    assert "_bundled" in version


def test_a_download_that_fails_its_check_is_discarded(downloads, monkeypatch, tmp_path):
    monkeypatch.setattr(download, "WHEEL_SHA256", "0" * 64)
    with pytest.raises(DatasetError, match="wrong SHA-256"):
        load_dataset("baeda_3dem")
    assert not list((tmp_path / "cache").iterdir())


def test_a_failed_download_says_how_to_go_on(downloads, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda command, **options: None)
    with pytest.raises(DatasetError, match=r"could not fetch.*or copy"):
        load_dataset("baeda_3dem")


def test_a_cache_that_cannot_be_written_is_named(downloads, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(DatasetError, match="cache: can't be written"):
        load_dataset("baeda_3dem")


def test_a_misspelt_name_suggests_the_right_one(downloads):
    with pytest.raises(DatasetError, match="Did you mean 'baeda_3dem'"):
        load_dataset("baeda3dem")
    assert not downloads
