"""No command replaces a file of the user's own without --force."""

import pandas as pd
import pytest

from rl_platform.core.errors import UserError
from rl_platform.core.files import is_page, refuse_overwrite
from rl_platform.reports.pages import write_page
from rl_platform.reports.paper_table import FORMATS, is_table

SUMMARY = pd.DataFrame(
    [
        {
            "setting": "a",
            "return_mean": 1.0,
            "return_margin": 0.5,
            "seeds": 2,
            "failed": 0,
            "unfinished": 0,
        }
    ]
)


def test_only_what_holds_something_is_refused(tmp_path):
    notes = tmp_path / "notes.txt"
    refuse_overwrite(tmp_path, force=False)
    refuse_overwrite(notes, force=False)
    notes.write_text("mine")
    for path in (notes, tmp_path):
        with pytest.raises(UserError, match="--force"):
            refuse_overwrite(path, force=False, own_kind=is_page)
        refuse_overwrite(path, force=True)


def test_a_page_may_replace_a_page(tmp_path):
    write_page(tmp_path / "ours.html", "Title", {})
    (tmp_path / "theirs.html").write_text("<!doctype html>\n<p>Mine</p>")
    assert is_page(tmp_path / "ours.html")
    assert not is_page(tmp_path / "theirs.html")


@pytest.mark.parametrize("ending", ["csv", "md", "tex"])
def test_a_table_may_replace_a_table_but_not_a_document_that_holds_one(tmp_path, ending):
    path, table = tmp_path / f"table.{ending}", FORMATS[ending](SUMMARY)
    path.write_text(table)
    assert is_table(path)
    path.write_text(f"My paper\n{table}" if ending == "csv" else f"{table}\nMy conclusions\n")
    assert not is_table(path)


@pytest.mark.parametrize(
    "command",
    [
        "export run mine.onnx",
        "evaluate run --gif mine.gif",
        "report run --out mine.html",
        "report run --table mine.md",
    ],
)
def test_commands_refuse_before_they_start(city, tmp_path, command):
    mine = tmp_path / command.split()[-1]
    mine.write_text("mine")
    name, arguments = command.split(" ", 1)
    result = city(arguments, name)
    assert result.status == 2
    assert "--force" in result.err
    assert mine.read_text() == "mine"
