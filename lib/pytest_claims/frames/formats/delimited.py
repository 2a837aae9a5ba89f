"""Parses CSV text, with any delimiter.

No line is dropped unnoticed. Each line that is not blank is a title above the header, a header,
or a row that fits its header. Any other line is an error.

A log that was resumed repeats its header, perhaps with more columns. So the text is first cut into
sections, each under its own header, and their columns are then joined by name. In this module, a
"section" always means such a part of a file.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.formats.columns import Column, ParsedFile, refuse_too_many_cells
from pytest_claims.frames.formats.dialect import Dialect
from pytest_claims.frames.formats.layout import csv_reader, filled_width, guess_lines_above_header

_MAX_CHARACTERS_QUOTED = 80  # of a line, in a message


class _ColumnId(NamedTuple):
    """Identifies a column in every section, even if another column has the same name."""

    name: str
    occurrence: int  # 1 for the first column of this name in a header


class _Section:
    """A header, and the rows under it up to the next header."""

    def __init__(self, header_row: Sequence[str]) -> None:
        self.header = [cell.strip() for cell in header_row]
        self.width = len(self.header)
        self.cells: list[str] = []  # row after row, in one flat list
        self._names = {name for name in self.header if name}
        self._longest_name = max(self._names, key=len)  # the least likely to occur in data

    @property
    def row_count(self) -> int:
        return len(self.cells) // self.width

    def is_plainly_data(self, row: list[str]) -> bool:
        """Tell quickly whether a row is ordinary data, so that it needs none of the slower tests.

        It must have exactly the header's width. It must also lack the header's longest name, which
        proves that it is no repeat of the header.
        """
        return len(row) == self.width and self._longest_name not in "".join(row)

    def is_header_again(self, row: list[str]) -> bool:
        """Tell whether a row has all the names of this section's header, and perhaps more."""
        return self._names <= {cell.strip() for cell in row}

    def fits(self, row: list[str]) -> bool:
        """Tell whether a row is as wide as the header, apart from blanks at the end of either."""
        has_extra_cells = filled_width(row) > self.width
        lacks_named_columns = len(row) < filled_width(self.header)
        return not has_extra_cells and not lacks_named_columns

    def add_fitted(self, row: list[str]) -> None:
        """Add a row, after adding or removing blanks at its end to give it the header's width."""
        padded = row + [""] * self.width
        self.cells += padded[: self.width]

    def column_ids(self) -> list[_ColumnId]:
        """Identify each column of the header. One without a name is called "column0" or so."""
        occurrences = Counter[str]()
        ids = []
        for index, written_name in enumerate(self.header):
            name = written_name or f"column{index}"
            occurrences[name] += 1
            ids.append(_ColumnId(name, occurrences[name]))
        return ids

    def column(self, index: int) -> list[str | None]:
        """Give the cells of one column without spaces around them, and None for a blank."""
        return [cell.strip() or None for cell in self.cells[index :: self.width]]


class _Body(NamedTuple):
    """The text of a file from its header on, with what is needed to read it and name its lines."""

    file_name: str
    text: str
    delimiter: str
    skipped_line_count: int  # how many lines of the file come before `text`
    given_header: tuple[str, ...] | None  # the user's `columns=`, if the file has no header


def parse_delimited(name: str, text: str, delimiter: str, dialect: Dialect) -> ParsedFile:
    """Parse CSV text into columns, and count the title lines above its header.

    `name` is the file's name, for messages.
    """
    skipped_line_count = _count_lines_to_skip(text, delimiter, dialect)
    skipped_lines, body_text = _cut_at_header(text, skipped_line_count)
    body_text = _without_spaces_after_quotes(body_text, delimiter)
    body = _Body(name, body_text, delimiter, skipped_line_count, given_header=dialect.columns)
    sections = _split_into_sections(body)
    titles = [line for line in skipped_lines if line.strip(f" \t{delimiter}")]
    # A row such as ",,," is a gap in a spreadsheet's layout, and not a run that lacks its values.
    # It may still be among the rows here. `blank_rows_are_gaps` has it removed from the frame.
    return ParsedFile(_join_sections(sections), title_lines=len(titles), blank_rows_are_gaps=True)


def _count_lines_to_skip(text: str, delimiter: str, dialect: Dialect) -> int:
    """Give the user's `skip=`, or else guess it. Without a header, no line is taken for a title."""
    if dialect.skip is not None:
        return dialect.skip
    if dialect.columns is not None:
        return 0
    return guess_lines_above_header(text, delimiter)


def _cut_at_header(text: str, skip: int) -> tuple[list[str], str]:
    """Give the first `skip` lines, and the rest of the text, which starts with the header."""
    *lines_above, body = text.split("\n", maxsplit=skip)
    if len(lines_above) < skip:  # the file ends before its header
        return lines_above, ""
    return lines_above, body


def _without_spaces_after_quotes(text: str, delimiter: str) -> str:
    """Turn `"ours" , 0.9` into `"ours", 0.9`, since a strict reader takes only the latter."""
    if delimiter == " " or '" ' not in text:
        return text
    after_a_closing_quote = r'(?<=[^"]")'
    before_the_cells_end = rf"(?={re.escape(delimiter)}|\n|\Z)"
    return re.sub(f"{after_a_closing_quote} +{before_the_cells_end}", "", text)


def _split_into_sections(body: _Body) -> list[_Section]:
    """Cut the text into sections, and refuse any row that is not blank and does not fit its header.

    The first row that is not blank is the header, unless the user has given one. Each repeat of the
    header starts a new section.
    """
    rows = _numbered_rows(body)
    # `rows` is an iterator, so finding the header uses it up as far as that row.
    header = body.given_header or next((row for _, row in rows if filled_width(row)), None)
    if header is None:
        return []
    sections = [_Section(header)]
    for line, row in rows:
        section = sections[-1]
        if section.is_plainly_data(row):  # the quick way, for nearly all rows
            section.cells += row
        elif filled_width(row) == 0:
            continue
        elif section.is_header_again(row):
            sections.append(_Section(header_row=row))
        elif section.fits(row):  # data that the quick test could not vouch for
            section.add_fitted(row)
        else:
            raise _wrong_width_error(body, line, row, section.width)
    return sections


def _numbered_rows(body: _Body) -> Iterator[tuple[int, list[str]]]:
    """Yield a line number and the cells of each row. Refuse text that is not valid CSV.

    The lines are counted from the top of the file. A row of several lines has the last one's
    number.
    """
    reader = csv_reader(body.text, body.delimiter, strict=True)
    line = body.skipped_line_count
    try:
        for row in reader:
            line = body.skipped_line_count + reader.line_num
            yield line, row
    except csv.Error as error:
        # An open quote swallows the lines after it, so the reader's own line number is too high.
        raise ClaimError(
            f"Line {line + 1} of {body.file_name} can't be read: {error}. A quote may not be "
            "closed, as when a crash cuts a row off."
        ) from None


def _wrong_width_error(body: _Body, line: int, row: list[str], header_width: int) -> ClaimError:
    """Make the error for a row that has more or fewer cells than its header."""
    header = "columns=" if body.given_header else "the header"
    if body.given_header:
        cure = "Name every column, and give skip= the number of any lines above the first row."
    elif len(row) > header_width:
        cure = 'Give decimal="," for decimal commas, or skip= the number of lines above the header.'
    else:
        cure = "If a crash cut it off, or it is no row, read a copy of the file without that line."
    quoted = body.delimiter.join(row)[:_MAX_CHARACTERS_QUOTED]
    cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
    return ClaimError(
        f"Line {line} of {body.file_name}, {quoted!r}, has {cells} where {header} has "
        f"{header_width}. {cure} If the cells are not separated by {body.delimiter!r}, give "
        "delimiter=."
    )


def _join_sections(sections: list[_Section]) -> list[Column]:
    """Put the sections under each other. A column is blank in a section that lacks it."""
    row_count = sum(section.row_count for section in sections)
    columns: dict[_ColumnId, Array] = {}
    start = 0
    for section in sections:
        end = start + section.row_count
        for index, column_id in enumerate(section.column_ids()):
            if column_id not in columns:
                refuse_too_many_cells(row_count * (len(columns) + 1), "the table")
                columns[column_id] = np.full(row_count, None, dtype=object)
            columns[column_id][start:end] = section.column(index)
        start = end
    return [Column(column_id.name, cells) for column_id, cells in columns.items()]
