"""Writes a run's own report: at each checkpoint, and with its results at the end.

Imports wait until they are needed, as neither the first update nor a worker should wait for pandas.
"""

from datetime import datetime
from typing import Any

from rl_platform.core.errors import UserError
from rl_platform.core.files import REPORT, save_json
from rl_platform.reports.task_summary import TaskSummary
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.rows import RESULTS, sampled_rows


def write_interim_report(run: RunDirectory, steps: int, budget_spent: float) -> None:
    """It costs the same however long the run is, and a failure doesn't end training."""
    from rl_platform.reports.pages import write_page

    standing = (
        f"As of {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}, the run has made {steps:,} "
        f"steps and spent {budget_spent:.0%} of its budget. This page is rewritten at each "
        "checkpoint, so reload it for the latest."
    )
    try:
        if not steps:
            write_page(run.path / REPORT, run.name, {"Result": [standing]})
            return
        from rl_platform.reports.report import write_report
        from rl_platform.reports.results import Study, read_run

        rows = sampled_rows((run.path / RESULTS).read_bytes())
        write_report(Study([read_run(run, "unfinished", rows)]), run.path / REPORT, standing)
    except (OSError, UserError) as error:
        run.log_event(f"Note: {REPORT} was not rewritten. {error}")


def write_final_report(run: RunDirectory, figures: dict[str, Any], summary: TaskSummary) -> None:
    from rl_platform.reports.report import write_report
    from rl_platform.reports.results import Study, read_run

    save_json(run.path / "evaluation.json", figures)
    summary.save(run.path)
    write_report(Study([read_run(run, "finished")]), run.path / REPORT)
