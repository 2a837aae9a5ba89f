"""Puts the rows of one or more parsed files under each other, in one frame."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.formats.columns import Column, ParsedFile, refuse_too_many_cells
from pytest_claims.frames.loaded import LoadedFrame, as_subject


class _FileColumn(NamedTuple):
    """One file's column, and the rows of the frame that it is to fill."""

    column: Column
    rows: slice


def join_files(title: str, files_by_name: Mapping[str, ParsedFile], decimal: str) -> LoadedFrame:
    """Make one frame with the rows of all these files.

    `title` is what messages call the frame, and `decimal` is the decimal sign of its numbers.
    "Loss" in one file and "loss" in another become one column, and a column is blank in the rows
    of a file that lacks it. Refuses a frame that has too many cells, or no rows.
    """
    files = _with_one_spelling(list(files_by_name.values()))
    _refuse_path_that_leads_nowhere(files)
    columns = _stack_columns(files, title, decimal)
    if all(cells.is_blank.all() for cells in columns.values()):
        raise ClaimError(f"{as_subject(title)} has no rows.")
    sizes = [file.row_count for file in files]
    hints = (file.missing_column_hint for file in files if file.missing_column_hint)
    return LoadedFrame(
        title=title,
        columns=columns,
        files=list(files_by_name),
        # Files of 2 and 3 rows give the files [0, 0, 1, 1, 1], and the numbers [1, 2, 1, 2, 3].
        file_of_row=np.repeat(np.arange(len(sizes)), sizes),
        number_of_row=np.concatenate([np.arange(1, size + 1) for size in sizes]),
        duplicate_names={name for file in files for name in _repeated(file.column_names)},
        missing_column_hint=next(hints, None),
        blanks_are_padding=any(file.blanks_are_padding for file in files),
        title_lines=sum(file.title_lines for file in files),
    )


def _refuse_path_that_leads_nowhere(files: list[ParsedFile]) -> None:
    """Refuse if the path of `rows=` is a dead end in every file. One file with rows is enough."""
    if all(file.dead_end for file in files):
        raise ClaimError(files[0].dead_end)


def _stack_columns(files: list[ParsedFile], title: str, decimal: str) -> dict[str, ColumnCells]:
    """Put the files' columns of each name under each other. Refuse if that makes too many cells."""
    file_columns_by_name: dict[str, list[_FileColumn]] = {}
    row_count = 0
    for file in files:
        rows = slice(row_count, row_count + file.row_count)
        for column in file.columns:
            file_columns_by_name.setdefault(column.name, []).append(_FileColumn(column, rows))
        row_count += file.row_count
    refuse_too_many_cells(row_count * len(file_columns_by_name), title)
    return {
        name: _make_frame_column(file_columns, row_count, decimal)
        for name, file_columns in file_columns_by_name.items()
    }


def _make_frame_column(
    file_columns: list[_FileColumn], row_count: int, decimal: str
) -> ColumnCells:
    """Make one column of the frame, from the columns of that name in all the files.

    With `rows=`, a JSON field such as "score" may belong to the rows themselves in one file, and be
    copied from the object around the rows in another. The latter is often the rows' mean. So copied
    columns are used only if there are no others.
    """
    not_copied = [each for each in file_columns if each.column.copied_from is None]
    if not_copied:
        return ColumnCells(_join_cells(not_copied, row_count), decimal)
    return ColumnCells(
        _join_cells(file_columns, row_count), decimal, _join_copied_from(file_columns, row_count)
    )


def _join_cells(file_columns: list[_FileColumn], row_count: int) -> Array:
    """Put each file's cells in that file's rows, and leave the rows of any other file blank."""
    cells = np.full(row_count, None, dtype=object)
    for column, rows in file_columns:
        # If a file has two columns of this name, the second overwrites the first. That does no
        # harm, since the frame refuses to read a name that is there twice.
        cells[rows] = column.cells
    return cells


def _join_copied_from(file_columns: list[_FileColumn], row_count: int) -> Array:
    """Join the files' `copied_from` arrays, so that rows of different files never share a number.

    Two files of two rows, each with [1, 1], give [1, 1, 3, 3].
    """
    # A row of a file that lacks the column is no copy, and keeps its own index as its number.
    copied_from = np.arange(row_count)
    for column, rows in file_columns:
        # A file's numbers are indices of its own rows, so this makes them indices of the frame's.
        copied_from[rows] = rows.start + column.copied_from
    return copied_from


def _with_one_spelling(files: list[ParsedFile]) -> list[ParsedFile]:
    """Rename columns that differ only in letter case to the spelling that comes first.

    "Loss" in one file and "loss" in another are then one column. If any file has both, they are
    different columns, and keep their names.
    """
    first_spellings = _first_spellings(files)
    renamed_files = []
    for file in files:
        columns = [
            column._replace(name=first_spellings.get(column.name.casefold(), column.name))
            for column in file.columns
        ]
        renamed_files.append(file._replace(columns=columns))
    return renamed_files


def _first_spellings(files: list[ParsedFile]) -> dict[str, str]:
    """Map each column's name in lower case to the first spelling of it: {"loss": "Loss"}.

    A name is left out if one file has two columns of that name, such as "Loss" and "loss", since
    those must not be merged.
    """
    first_spellings: dict[str, str] = {}
    in_one_file_twice: set[str] = set()
    for file in files:
        in_one_file_twice |= _repeated(name.casefold() for name in file.column_names)
        for name in file.column_names:
            first_spellings.setdefault(name.casefold(), name)
    return {key: name for key, name in first_spellings.items() if key not in in_one_file_twice}


def _repeated(names: Iterable[str]) -> set[str]:
    """Pick the names that come more than once."""
    return {name for name, count in Counter(names).items() if count > 1}
