"""The summary over seeds, as text for a spreadsheet, a README or a paper."""

import re
from collections.abc import Callable

import pandas as pd

from rl_platform.core.files import starts_with
from rl_platform.core.intervals import Estimate
from rl_platform.reports.tables import Table, spreadsheet_text

LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
}

# A file that holds one of these tables and nothing else, as CSV, Markdown or LaTeX.
is_table = starts_with(
    r"setting,.*\breturn_mean\b"
    r"|\| setting \| return \|.*\n(\|.*\n)*\Z"
    r"|\\begin\{tabular\}.*\nsetting & return &.*\n\\hline\n(.*\\\\\n)*\\end\{tabular\}\n\Z"
)


def summary_table(summary: pd.DataFrame) -> Table:
    def row(each: dict) -> list[str]:
        mean, margin = each["return_mean"], each["return_margin"]
        score = Estimate(mean, None if pd.isna(margin) else margin)
        cell = "" if pd.isna(mean) else format(score, ",.0f" if abs(mean) >= 1000 else ".2f")
        return [each["setting"], cell, *(str(each[key]) for key in columns[2:])]

    columns = ["setting", "return", "seeds", "failed", "unfinished"]
    title = "Return on unseen episodes: mean and 95% interval over training seeds"
    return Table(title, columns, list(map(row, summary.to_dict("records"))))


def as_csv(summary: pd.DataFrame) -> str:
    return summary.assign(setting=summary["setting"].map(spreadsheet_text)).to_csv(index=False)


def as_markdown(summary: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(escaped)} |\n"

    table = summary_table(summary)
    rule = "|---" + "|--:" * (len(table.columns) - 1) + "|\n"
    return "".join([line(table.columns), rule, *map(line, table.rows)])


def as_latex(summary: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(LATEX_ESCAPES)) for cell in cells) + r" \\"

    table = summary_table(summary)
    head = [rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}", line(table.columns)]
    return "\n".join([*head, r"\hline", *map(line, table.rows), r"\end{tabular}", ""])


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {
    "csv": as_csv,
    "markdown": as_markdown,
    "md": as_markdown,
    "latex": as_latex,
    "tex": as_latex,
}
