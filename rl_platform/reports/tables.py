"""Results as tables of plain text."""

from dataclasses import dataclass, field

from rich.cells import cell_len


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
        widths = [max(map(cell_len, cells)) for cells in zip(self.columns, *self.rows, strict=True)]
        rule = ["-" * width for width in widths]
        grid = [self._line(cells, widths) for cells in (self.columns, rule, *self.rows)]
        return "\n".join([self.title, "", *grid, *([""] if self.notes else []), *self.notes])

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


def spreadsheet_text(text: str) -> str:
    """Escape a cell that a spreadsheet would take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
