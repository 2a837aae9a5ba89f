"""A frame in memory: its columns by name, and the place in a file that each row came from.

The readers in `formats/` make it, and every later step refers to its rows by their indices.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells

# How much a message lists.
_MAX_PLACES_LISTED = 3
_MAX_NAMES_LISTED = 20

_ROWS_SEARCHED_FOR_A_HEADER = 20
_ANY_DELIMITER = re.compile(r"\s*[,;\t]\s*")


@dataclass(eq=False)
class LoadedFrame:
    """The cells of one file, of all the files of a glob, or of a table given in Python.

    Attributes
    ----------
    title
        What messages call the frame: the user's path or glob, or words such as "the table".
    columns
        The cells of each column, by its name.
    files
        What messages call each file. Data given in Python count as one file.
    file_of_row
        Each row's file, as an index into `files`. The rows of a file stand together.
    number_of_row
        Each row's number in its file, from 1 under the header.
    duplicate_names
        The names that two columns of one file have. Reading such a column is an error.
    split_count
        It is 0 for most frames. If scikit-learn's `cv_results_` has been reshaped to a row for each
        cross-validation split, it is the number of splits, and the column "split" numbers them.
    missing_column_hint
        Advice from the file's reader, for when the user asks for a column that is not there.
    blanks_are_padding
        Whether the columns were lists of different lengths, as in {"a": [1, 2, 3], "b": [4]}. The
        blanks that fill up the shorter lists then stand for no runs.
    title_lines
        How many lines of text above the header were left out.
    file_identities
        For each file, its resolved path with the sheet or JSON path that was read from it. Two
        frames that were read from one file have an equal identity for it, however the user has
        spelt its path. Data given in Python have no identities.
    """

    title: str
    columns: dict[str, ColumnCells]
    files: Sequence[str]
    file_of_row: Array
    number_of_row: Array
    duplicate_names: set[str] = field(default_factory=set)
    split_count: int = 0
    missing_column_hint: str | None = None
    blanks_are_padding: bool = False
    title_lines: int = 0
    file_identities: Sequence[Hashable] = ()

    def __len__(self) -> int:
        return len(self.file_of_row)

    def __getitem__(self, name: str) -> ColumnCells:
        """Give the column of this name, in any letter case. Refuse if there is none, or two."""
        spelling = self.spelling(name)
        if spelling is None:
            fault = f"{as_subject(self.title)} has no column {name!r}. {self._list_of_columns()}"
            advice = self._advice_on_missing_column(name)
            raise ClaimError(f"{fault} {advice}" if advice else fault)
        if spelling in self.duplicate_names:
            raise ClaimError(
                f"{as_subject(self.title)} has two columns named {spelling!r}. Rename one."
            )
        return self.columns[spelling]

    @property
    def unambiguous_names(self) -> list[str]:
        """List the columns' names, apart from any that two columns have."""
        return [name for name in self.columns if name not in self.duplicate_names]

    def has_column(self, name: str) -> bool:
        """Tell whether the frame has a column of this name, in any letter case."""
        return self.spelling(name) is not None

    def require_columns(self, names: Iterable[str]) -> None:
        """Refuse unless the frame has exactly one column of each name."""
        for name in names:
            _ = self[name]

    def spelling(self, name: str) -> str | None:
        """Give a column's name as the frame spells it, or None if the frame has no such column.

        "loss" finds a column "Loss". An exact match always wins. Without one, a name that fits both
        "Loss" and "LOSS" gives None.
        """
        if name in self.columns:
            return name
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def respell(self, name: str) -> str:
        """Correct the letter case of a name, such as "loss" to "Loss". An unknown name stays."""
        return self.spelling(name) or name

    def respell_all(self, names: Iterable[str]) -> list[str]:
        """Give these names of columns as the frame spells them."""
        return [self.respell(name) for name in names]

    def blank_row_mask(self) -> Array:
        """Give a boolean for each row, which is true if the row has nothing in any column."""
        return np.asarray(np.all([cells.is_blank for cells in self.columns.values()], axis=0))

    def count_files(self, rows: Array) -> int:
        """Count the files that these rows come from."""
        return len(np.unique(self.file_of_row[rows]))

    def rows_of_file(self, file: int) -> Array:
        """Give all the rows that come from the file of this number."""
        # The rows are sorted by file, so this file's rows stop where the next file's start.
        start, stop = np.searchsorted(self.file_of_row, [file, file + 1])
        return np.arange(start, stop)

    def file_name(self, row: int) -> str:
        """Name the file that a row comes from."""
        return self.files[int(self.file_of_row[row])]

    def row_identities(self, rows: Array) -> list[Hashable]:
        """Give each of these rows an identity, which is equal for one saved row in any two frames.

        An identity is a tuple of the file's identity, the row's number in that file, and the row's
        cross-validation split or None.
        """
        files = [self.file_identities[file] for file in self.file_of_row[rows]]
        splits = self["split"].raw[rows] if self.split_count else [None] * len(rows)
        return list(zip(files, self.number_of_row[rows].tolist(), splits, strict=True))

    def place(self, row: int) -> str:
        """Say where a row is, for a message: "row 3 of results.csv"."""
        return f"row {self.number_of_row[row]} of {self.file_name(row)}"

    def places(self, rows: Array) -> str:
        """Say where the first few of these rows are, and how many more there are."""
        listed = ", ".join(map(self.place, rows[:_MAX_PLACES_LISTED]))
        unlisted = len(rows) - _MAX_PLACES_LISTED
        return f"{listed} and {unlisted:,} more" if unlisted > 0 else listed

    def without_rows(self, is_left_out: Array) -> "LoadedFrame":
        """Give a frame without the rows for which the boolean in `is_left_out` is true.

        The other rows keep the numbers that messages call them by.
        """
        if not is_left_out.any():
            return self
        stays = ~is_left_out
        columns = {name: cells.only(stays) for name, cells in self.columns.items()}
        return replace(
            self,
            columns=columns,
            file_of_row=self.file_of_row[stays],
            number_of_row=self.number_of_row[stays],
        )

    def _list_of_columns(self) -> str:
        """Write a sentence that names the first columns."""
        names = [repr(name) for name in self.columns]
        if len(names) > _MAX_NAMES_LISTED:
            names = [*names[:_MAX_NAMES_LISTED], "..."]
        return f"It has {', '.join(names)}."

    def _advice_on_missing_column(self, name: str) -> str | None:
        """Write advice on a missing column, or give None if there is none.

        The parser's hint comes first, then a header that is further down, and then a similar name.
        """
        if self.missing_column_hint:
            return self.missing_column_hint
        header_row = self._find_header_among_rows(name)
        if header_row is not None:
            return (
                f"The header seems to be further down, at {self.place(header_row)}: give skip= "
                "the number of lines above it."
            )
        by_lower_case = {column.lower(): column for column in self.columns}
        closest = get_close_matches(name.lower(), by_lower_case, n=1)
        return f"Did you mean {by_lower_case[closest[0]]!r}?" if closest else None

    def _find_header_among_rows(self, name: str) -> int | None:
        """Find a row near the top that has the column's `name` in a cell, or give None.

        That row is probably the real header, and a title line above it was taken for the header.
        """
        for cells in self.columns.values():
            for row, cell in enumerate(cells.raw[:_ROWS_SEARCHED_FOR_A_HEADER]):
                # If the delimiter was guessed wrongly too, the whole header is in one cell.
                if name in _ANY_DELIMITER.split(str(cell)):
                    return row
        return None


def as_subject(title: str) -> str:
    """Make a frame's title fit to start a sentence: "The table". A path stays as it is."""
    if title.startswith("the "):
        return "The " + title.removeprefix("the ")
    return title
