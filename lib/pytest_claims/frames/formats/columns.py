"""What a parser gives for one file: its columns, and what it has learnt about them."""

from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.loaded import as_subject

# Each cell is a Python object, so this bounds the memory that a frame takes. It is a judgement.
MAX_CELLS = 20_000_000


class Column(NamedTuple):
    """One column of one file.

    `copied_from` is None, except for a JSON field whose value was copied into several rows. In
    [{"level": 1, "times": [3, 4]}, {"level": 9, "times": [8]}] each time is a row, so `level` has
    the cells [1, 1, 9]. `copied_from` then has a number for each row, which is equal for copies of
    the same value.
    """

    name: str
    cells: Array
    copied_from: Array | None = None


class ParsedFile(NamedTuple):
    """The columns of one file, and what its parser has learnt about them.

    Attributes
    ----------
    columns
        Its columns, of which two may have the same name.
    missing_column_hint
        Advice for when the user asks for a column that is not there.
    dead_end
        An error message, if the user's `rows=` is a path that leads to no rows in this JSON file.
        It is raised only if no other file of the frame has rows there either.
    blanks_are_padding
        Whether the columns are lists of different lengths, which were filled up with blanks.
    blank_rows_are_gaps
        Whether a blank row is only layout, as in a spreadsheet, and not a run without values.
    title_lines
        How many lines of text above the header were left out.
    sheet
        The sheet that was read, if the file is a workbook.
    """

    columns: list[Column]
    missing_column_hint: str | None = None
    dead_end: str | None = None
    blanks_are_padding: bool = False
    blank_rows_are_gaps: bool = False
    title_lines: int = 0
    sheet: str | None = None

    @property
    def row_count(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


def refuse_too_many_cells(count: int, title: str) -> None:
    """Refuse a frame of this many cells if that is over the limit."""
    if count > MAX_CELLS:
        raise ClaimError(
            f"{as_subject(title)} has over {MAX_CELLS:,} cells, which is the limit. Read a copy "
            "with only the rows and columns that the claims need."
        )


def missing_library_error(file_name: str, library: str) -> ClaimError:
    """Make the error for a file whose parser needs a library that is not installed."""
    return ClaimError(
        f'Reading {file_name} needs {library}: pip install ".[tables]" in a checkout of '
        "pytest-claims."
    )
