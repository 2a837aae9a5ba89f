"""What a parser gives for one file, and how the columns of several files become one frame."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.loaded import LoadedFrame, as_subject

# Each cell is a Python object, so this bounds the memory that a frame takes. It is a judgement.
MAX_CELLS = 20_000_000

# The name and the cells of each column of one file. It is a list since two may share a name.
FileColumns = list[tuple[str, Array]]


class ParsedFile(NamedTuple):
    """The columns of one file, and what its parser has learnt about them.

    Attributes
    ----------
    missing_column_hint
        Advice for when the user asks for a column that is not there.
    blanks_are_padding
        Whether the columns are lists of different lengths, which were filled up with blanks.
    blank_rows_are_gaps
        Whether a blank row is only layout, as in a spreadsheet, and not a run without values.
    title_lines
        How many lines of text above the header were left out.
    sheet
        The sheet that was read, if the file is a workbook.
    """

    columns: FileColumns
    missing_column_hint: str | None = None
    blanks_are_padding: bool = False
    blank_rows_are_gaps: bool = False
    title_lines: int = 0
    sheet: str | None = None


def join_files(title: str, files: Mapping[str, FileColumns], decimal: str = ".") -> LoadedFrame:
    """Make one frame with the rows of all these files, which are given by their names.

    `title` is what messages call the frame, and `decimal` is the decimal sign of its numbers.
    "Loss" in one file and "loss" in another become one column, and a column is blank in the rows
    of a file that lacks it. Refuses a frame that has too many cells, or only blank rows.
    """
    columns_by_file = _with_one_spelling(list(files.values()))
    sizes = [count_rows(file_columns) for file_columns in columns_by_file]
    stacked = _stack(columns_by_file, title)
    columns = {name: ColumnCells(raw, decimal) for name, raw in stacked.items()}
    if all(cells.is_blank.all() for cells in columns.values()):
        raise ClaimError(f"{as_subject(title)} has no rows.")
    return LoadedFrame(
        title=title,
        columns=columns,
        files=list(files),
        # Files of 2 and 3 rows give the files [0, 0, 1, 1, 1], and the numbers [1, 2, 1, 2, 3].
        file_of_row=np.repeat(np.arange(len(sizes)), sizes),
        number_of_row=np.concatenate([np.arange(1, size + 1) for size in sizes]),
        duplicate_names=_duplicate_names(columns_by_file),
    )


def count_rows(columns: FileColumns) -> int:
    """Count the rows of one file."""
    if not columns:
        return 0
    _, first_cells = columns[0]
    return len(first_cells)


def refuse_too_many_cells(count: int, title: str) -> None:
    """Refuse a frame of this many cells if that is over the limit."""
    if count > MAX_CELLS:
        raise ClaimError(
            f"{as_subject(title)} has over {MAX_CELLS:,} cells, which is the limit. Read a copy "
            "with only the rows and columns that the claims need."
        )


def missing_library_error(file_name: str, library: str) -> ClaimError:
    """Make the error for a file whose parser needs a library that is not installed."""
    return ClaimError(f'Reading {file_name} needs {library}: pip install "pytest-claims[tables]".')


def _stack(columns_by_file: list[FileColumns], title: str) -> dict[str, Array]:
    """Put the files' cells under each other, in one array for each column's name.

    Refuses if that makes too many cells.
    """
    row_count = sum(map(count_rows, columns_by_file))
    names = dict.fromkeys(_all_names(columns_by_file))
    refuse_too_many_cells(row_count * len(names), title)
    stacked = {name: np.full(row_count, None, dtype=object) for name in names}
    start = 0
    for file_columns in columns_by_file:
        end = start + count_rows(file_columns)
        for name, cells in file_columns:
            # If two columns of a file share a name, the later one overwrites the earlier. That
            # does no harm, since the frame refuses to give a column with such a name.
            stacked[name][start:end] = cells
        start = end
    return stacked


def _with_one_spelling(columns_by_file: list[FileColumns]) -> list[FileColumns]:
    """Rename columns that differ only in letter case to the spelling that comes first.

    "Loss" in one file and "loss" in another are then one column. If any file has both, they are
    different columns, and keep their names.
    """
    first_spellings = _first_spellings(columns_by_file)
    renamed = []
    for file_columns in columns_by_file:
        renamed.append(
            [(first_spellings.get(name.casefold(), name), raw) for name, raw in file_columns]
        )
    return renamed


def _first_spellings(columns_by_file: list[FileColumns]) -> dict[str, str]:
    """Map each name in lower case to its first spelling, unless some file has that name twice."""
    to_keep_apart: set[str] = set()
    for file_columns in columns_by_file:
        to_keep_apart |= _repeated(name.casefold() for name, _ in file_columns)
    first_spellings: dict[str, str] = {}
    for name in _all_names(columns_by_file):
        if name.casefold() not in to_keep_apart:
            first_spellings.setdefault(name.casefold(), name)
    return first_spellings


def _all_names(columns_by_file: list[FileColumns]) -> list[str]:
    """List the names of the columns, file after file, with any repeats."""
    names: list[str] = []
    for file_columns in columns_by_file:
        names.extend(name for name, _ in file_columns)
    return names


def _duplicate_names(columns_by_file: list[FileColumns]) -> set[str]:
    """Pick the names that two columns of one file have."""
    names: set[str] = set()
    for file_columns in columns_by_file:
        names |= _repeated(name for name, _ in file_columns)
    return names


def _repeated(names: Iterable[str]) -> set[str]:
    """Pick the names that come more than once."""
    return {name for name, count in Counter(names).items() if count > 1}
