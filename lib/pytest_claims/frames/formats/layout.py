"""Guesses how a CSV file is laid out: what its delimiter is, and on which line its header stands.

Both guesses look only at the first rows, and the user can overrule them with `delimiter=` and
`skip=`. A line that starts with "#" is taken for a comment, and has no say in either.
"""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from _csv import Reader

# How much of a file's start is looked at. More is slower, and less may end among title lines.
_ROWS_TO_GUESS_FROM = 100
_CHARACTERS_FOR_THE_DELIMITER = 200_000
_CHARACTERS_FOR_THE_HEADER = 1_000_000

# Of two that fit equally well, the earlier wins. The comma is last, as it may be a decimal one.
_DELIMITERS = ("\t", ";", "|", ",")
# Such as "3", "-0.5", "0,5" or "1e-3".
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
_LONGEST_CELL = 2**31 - 1  # the highest limit that the csv module takes on every platform


class _FilledRow(NamedTuple):
    """A row that is neither blank nor a comment."""

    lines_above: int
    cells: list[str]  # without the blank ones at its end


def csv_reader(text: str, delimiter: str, *, strict: bool) -> "Reader":
    """Make a reader that takes cells of any length. If `strict`, a stray quote is an error."""
    csv.field_size_limit(_LONGEST_CELL)
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def filled_width(row: list[str]) -> int:
    """Count a row's cells up to the last one that is not blank."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def guess_delimiter(text: str, skip: int | None, decimal: str) -> str:
    """Guess the delimiter: the one that splits the most rows into equally many cells.

    `skip` is the number of lines above the header, if the user has given it.
    """
    start = text[:_CHARACTERS_FOR_THE_DELIMITER]
    sample = start.split("\n", maxsplit=skip or 0)[-1]  # without the lines above the header
    best = max(_DELIMITERS, key=lambda delimiter: _count_rows_of_one_width(sample, delimiter))
    if _separates_columns(sample, best, decimal):
        return best
    # The file has one column, so any delimiter will do that leaves its numbers whole.
    return ";" if decimal == "," else ","


def _separates_columns(sample: str, delimiter: str, decimal: str) -> bool:
    """Tell whether the delimiter splits any row, and is not merely the decimal comma."""
    # The header has names and no numbers, so only a comma there shows that commas separate cells.
    header = sample.partition("\n")[0]
    if delimiter == "," and decimal == "," and "," not in header:
        return False
    return _count_rows_of_one_width(sample, delimiter) > 0


def _count_rows_of_one_width(sample: str, delimiter: str) -> int:
    """Score a delimiter: split the rows by it, and count those that have the commonest width.

    A row's width is its number of cells. Rows that the delimiter does not split are not counted.
    """
    rows = islice(csv_reader(sample, delimiter, strict=False), _ROWS_TO_GUESS_FROM)
    widths = Counter(len(row) for row in rows if _has_content(row))
    return max((count for width, count in widths.items() if width > 1), default=0)


def guess_lines_above_header(text: str, delimiter: str) -> int:
    """Guess how many lines of titles, comments and blanks stand above the header.

    The header is the first row that is at least as wide as most rows are. But a number in that row
    or above it may be data, which must not be skipped. The guess is then 0.
    """
    rows = _first_filled_rows(text, delimiter)
    if not rows:
        return 0
    usual_width = _commonest_width(rows)
    for row in rows:
        if any(_NUMBER.fullmatch(cell) for cell in row.cells):
            return 0
        if len(row.cells) >= usual_width:
            return row.lines_above
    return 0  # never reached, since some row has the commonest width


def _commonest_width(rows: list[_FilledRow]) -> int:
    """Give the number of cells that the most rows have."""
    # Of two widths that are equally common, `most_common` gives the one that it met first. So the
    # rows are counted from the bottom, where the data are.
    widths = Counter(len(row.cells) for row in reversed(rows))
    width, _ = widths.most_common(1)[0]
    return width


def _first_filled_rows(text: str, delimiter: str) -> list[_FilledRow]:
    """List the rows at the start of the text, apart from blank ones and comments."""
    reader = csv_reader(text[:_CHARACTERS_FOR_THE_HEADER], delimiter, strict=False)
    rows = []
    lines_above = 0
    for row in islice(reader, _ROWS_TO_GUESS_FROM):
        if _has_content(row):
            rows.append(_FilledRow(lines_above, row[: filled_width(row)]))
        lines_above = reader.line_num  # a quoted cell may span several lines
    return rows


def _has_content(row: list[str]) -> bool:
    """Tell whether a row is neither blank nor a comment."""
    return filled_width(row) > 0 and not row[0].startswith("#")
