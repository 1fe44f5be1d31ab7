"""CSV files as spreadsheets and portals save them: any delimiter, and titles above the header."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from rlp_common.errors import FormatError
from rlp_common.text import decode

DELIMITERS = "\t;,|"  # the first wins a tie: in a file of one column, a comma is part of the cell
FORMULA = re.compile(r"'*[=+\-@]")  # text that a spreadsheet would run, or that looks escaped
_TOP_CHARACTERS = 1_000_000  # in which the header is looked for


class Csv(NamedTuple):
    text: str
    delimiter: str
    header_row: int  # counted from 1, as a spreadsheet does

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Every row that isn't empty, with its number."""
        for number, cells in enumerate(_records(self.text, self.delimiter), 1):
            if "".join(cells).strip(DELIMITERS + " "):
                yield number, cells


def read_csv(content: bytes, headings_in: Callable[[list[str]], int], title_rows: int = 30) -> Csv:
    """Find the delimiter and the header: the pair that gives the most known headings in a row."""
    text = decode(content)
    if not text.strip():
        raise FormatError("is empty, without even a header. Save it again, or leave it out.")
    if "\0" in text:
        raise FormatError("is not a text file. Save it as CSV, in UTF-8.")
    top = text[:_TOP_CHARACTERS]
    candidates = (
        ((headings_in(cells), -number, len(cells)), Csv(text, delimiter, number))
        for delimiter in DELIMITERS
        for number, cells in enumerate(islice(_records(top, delimiter), title_rows), 1)
    )
    return max(candidates, key=lambda each: each[0])[1]


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    file = io.StringIO(text, newline=None)
    try:
        yield from csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise FormatError(f"can't be read as CSV ({error}). Check its quotes.") from error


def plain_name(heading: Any) -> str:
    """Normalise a heading: 'Rate (t/h)' becomes 'rate_t_per_h'."""
    text = unicodedata.normalize("NFKC", str(heading)[:200]).casefold()
    return re.sub(r"[\W_]+", "_", text.replace("/", " per ")).strip("_")


def write_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """The rows as a file. Text that a spreadsheet would run as a formula gets a leading `'`."""
    file = io.StringIO()
    csv.writer(file).writerows(map(_escaped, cells) for cells in rows)
    return file.getvalue().encode("utf-8-sig")  # Excel reads accents only after a byte-order mark


def _escaped(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds" if value.second else "minutes")
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def unescaped(text: str) -> str:
    """A cell without the `'` that `write_csv` may have given it."""
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
