"""Results as tables of plain text."""

from dataclasses import dataclass, field

from rich.cells import cell_len


@dataclass
class Table:
    """Formatted cells under a title. The first column holds names, the others figures."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        widths = [max(map(cell_len, cells)) for cells in zip(self.columns, *self.rows, strict=True)]
        rule = ["-" * width for width in widths]
        grid = [_line(cells, widths) for cells in (self.columns, rule, *self.rows)]
        return "\n".join([self.title, "", *grid, *([""] if self.notes else []), *self.notes])


def _line(cells: list[str], widths: list[int]) -> str:
    pads = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
    figures = [pad + cell for pad, cell in zip(pads[1:], cells[1:], strict=True)]
    return "  ".join([cells[0] + pads[0], *figures]).rstrip()


def score_format(score: float) -> str:
    """Four digits, or more where that avoids an exponent."""
    return ",.0f" if abs(score) >= 1000 else ".4g"


def score_text(score: float) -> str:
    return format(score, score_format(score))


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
