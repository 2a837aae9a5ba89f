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

from pytest_claims.frames.formats.dialect import Dialect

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


def guess_delimiter(text: str, dialect: Dialect) -> str:
    """Guess the delimiter of a file, for which the user has given these other options."""
    start = text[:_CHARACTERS_FOR_THE_DELIMITER]
    *_skipped_lines, sample = start.split("\n", maxsplit=dialect.skip or 0)
    if dialect.columns is None:
        delimiter = _most_consistent_delimiter(sample, dialect.decimal)
    else:
        delimiter = _delimiter_for_width(sample, len(dialect.columns), dialect.decimal)
    if delimiter is not None:
        return delimiter
    # The file has one column, so any delimiter will do that leaves its numbers whole.
    return ";" if dialect.decimal == "," else ","


def _most_consistent_delimiter(sample: str, decimal: str) -> str | None:
    """Find the delimiter under which the most rows have one and the same number of cells.

    If ";" splits 90 rows into 3 cells each, and "," splits 40 rows into 2 and 50 into 3, then ";"
    wins by 90 to 50. Gives None if the sample seems to have only one column.
    """
    consistent_row_counts = {
        delimiter: max(_count_split_rows_by_width(sample, delimiter).values(), default=0)
        for delimiter in _DELIMITERS
    }
    best = max(consistent_row_counts, key=consistent_row_counts.__getitem__)
    # A single column of numbers such as "0,5" also splits well at commas. But its header, which is
    # a name, then has no comma.
    header = sample.partition("\n")[0]
    is_the_decimal_comma = best == "," and decimal == "," and "," not in header
    if consistent_row_counts[best] == 0 or is_the_decimal_comma:
        return None
    return best


def _delimiter_for_width(sample: str, width: int, decimal: str) -> str | None:
    """Find the delimiter that splits the most rows into `width` cells, as `columns=` has named.

    Spaces are tried too, since many tools align columns without a header that way. Gives None if
    the file has only one column.
    """
    if width == 1:
        return None
    fitting_row_counts = {
        delimiter: _count_split_rows_by_width(sample, delimiter)[width]
        for delimiter in _DELIMITERS
        if delimiter != decimal
    }
    # A row that ends in spaces would seem to have one cell more.
    trimmed_sample = "\n".join(line.rstrip(" ") for line in sample.split("\n"))
    fitting_row_counts[" "] = _count_split_rows_by_width(trimmed_sample, " ")[width]
    best = max(fitting_row_counts, key=fitting_row_counts.__getitem__)
    if fitting_row_counts[best]:
        return best
    # No delimiter gives that width, so parsing may fail. With the file's likeliest delimiter, the
    # error can at least say how many cells a line really has.
    return _most_consistent_delimiter(sample, decimal)


def _count_split_rows_by_width(sample: str, delimiter: str) -> Counter[int]:
    """Count the rows of each width under a delimiter: {3: 90} if 90 rows have 3 cells.

    Comments, blank rows and rows that the delimiter does not split are not counted.
    """
    rows = islice(csv_reader(sample, delimiter, strict=False), _ROWS_TO_GUESS_FROM)
    return Counter(len(row) for row in rows if _has_content(row) and len(row) > 1)


def guess_lines_above_header(text: str, delimiter: str) -> int:
    """Guess how many lines of titles, comments and blanks stand above the header.

    The header is the first row that is at least as wide as most rows are, since a title has fewer
    cells.
    """
    rows = _first_filled_rows(text, delimiter)
    if not rows:
        return 0
    usual_width = _commonest_width(rows)
    header = next(row for row in rows if len(row.cells) >= usual_width)
    rows_up_to_header = [row for row in rows if row.lines_above <= header.lines_above]
    # Titles and headers hold no numbers. A row with one may be data, so nothing is skipped.
    if any(_has_a_number(row) for row in rows_up_to_header):
        return 0
    return header.lines_above


def _has_a_number(row: _FilledRow) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row.cells)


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
