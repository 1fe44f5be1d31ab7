"""`rlp report`."""

from pathlib import Path
from typing import Annotated

import typer

from rl_platform.cli.options import Force, require_writable
from rl_platform.core.errors import UserError
from rl_platform.core.files import REPORT, is_page, refuse_overwrite, save_text


def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs' or sweeps' folders.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html",
            help="The page to write.",
            show_default=f"{REPORT}, in a lone RUN or else here",
        ),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT|FILE",
            help="Print the summary over seeds as csv, markdown or latex in place of the page, "
            "or write it to a .csv, .md or .tex file.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Write one self-contained page for a run, several runs or a sweep."""
    from rl_platform.reports.paper_table import FORMATS, is_table
    from rl_platform.reports.report import write_report
    from rl_platform.reports.results import Study

    render = FORMATS.get((table or "csv").rpartition(".")[2].lower())
    if render is None:
        raise UserError(f"--table: '{table}' is not csv, markdown, latex, or a file of theirs.")
    table_file = Path(table) if table and "." in table else None
    require_writable(out, ".html", ".htm")
    require_writable(table_file)
    if not out and not table:
        out = Path(runs[0] if len(runs) == 1 and Path(runs[0]).is_dir() else "", REPORT)
    refuse_overwrite(out, force, is_page)
    refuse_overwrite(table_file, force, is_table)
    study = Study.read(runs)
    if table_file:
        save_text(table_file, render(study.summary()))
        print(f"Wrote {table}.")
    elif table:
        print(render(study.summary()), end="")
    if out:
        write_report(study, out)
        if table_file or not table:
            print(f"Wrote {out}.")
