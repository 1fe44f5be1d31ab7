"""Writes a run's own results and report."""

from typing import Any

from rl_platform.core.files import save_json
from rl_platform.reports.task_summary import TaskSummary
from rl_platform.runs.directory import RunDirectory


def write_final_report(run: RunDirectory, figures: dict[str, Any], summary: TaskSummary) -> None:
    # These load pandas, which neither the first update nor the workers should wait for.
    from rl_platform.reports.report import write_report
    from rl_platform.reports.results import Study, read_run

    save_json(run.path / "evaluation.json", figures)
    summary.save(run.path)
    write_report(Study([read_run(run, "finished")]), run.path / "report.html")
