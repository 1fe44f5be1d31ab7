"""Results as tables of plain text."""

import re
from dataclasses import dataclass, field

from rich.cells import cell_len

# Control codes, the marks that reverse text, and a file name's undecodable bytes.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass
class Table:
    """Formatted cells under a title. Columns are right-aligned, except `text_columns`."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_columns: tuple[int, ...] = (0,)
    first_rows: int | None = None  # how many a page shows before the table is expanded

    def __str__(self) -> str:
        return "\n".join(
            [self.title, "", *self.lines(), *([""] if self.notes else []), *self.notes]
        )

    def lines(self) -> list[str]:
        """The headings, a rule and the rows."""
        headings, *rows = (list(map(printable, cells)) for cells in (self.columns, *self.rows))
        widths = [max(map(cell_len, cells)) for cells in zip(headings, *rows, strict=True)]
        rule = ["-" * width for width in widths]
        return [self._line(cells, widths) for cells in (headings, rule, *rows)]

    def _line(self, cells: list[str], widths: list[int]) -> str:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        return "  ".join(
            cell + pad if column in self.text_columns else pad + cell
            for column, (cell, pad) in enumerate(zip(cells, pads, strict=True))
        ).rstrip()


def score_format(score: float) -> str:
    """A format with four significant digits, or more where that avoids an exponent."""
    return ",.0f" if abs(score) >= 1000 else ".4g"


def score_text(score: float) -> str:
    return format(score, score_format(score))


def clock_time(seconds: float) -> str:
    hours, minutes, rest = int(seconds // 3600), int(seconds % 3600 // 60), int(seconds % 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def printable(text: str) -> str:
    """Escape what a terminal would take for a command."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def spreadsheet_text(text: str) -> str:
    """Escape a cell that a spreadsheet would take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
