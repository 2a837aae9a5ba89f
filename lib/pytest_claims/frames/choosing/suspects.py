"""Finds the suspects: rows that have a label such as "Mean", and so may be summaries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_labels import labels_in
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import FrameQuery


@dataclass(frozen=True)
class Suspects:
    """The rows of one file that have a summary's label in one column, and the rows around them.

    Take a column `seed` with the cells 1, 2, 3 and "Mean". Row 3 is then the one suspect, and rows
    0 to 2 are unlabelled. A summary may have been computed from all the unlabelled rows, even from
    those that `.where` leaves out, so both sets are kept.

    Attributes
    ----------
    column
        The name of the column that holds the labels.
    rows
        The suspects themselves. They all have the values that were given to `.where`.
    unlabelled
        All the file's rows that have no such label in this column.
    unlabelled_in_query
        The rows of `unlabelled` that have the values that were given to `.where`.
    """

    frame: LoadedFrame
    column: str
    rows: Array
    unlabelled: Array
    unlabelled_in_query: Array

    def label_of(self, row: int) -> str:
        """Give a suspect's label, such as "Mean"."""
        return str(self._cells.raw[row])

    @cached_property
    def have_repeated_labels(self) -> bool:
        """Tell whether two suspects have the same label."""
        return not self._cells.are_all_different(self.rows)

    @cached_property
    def stand_among_texts(self) -> bool:
        """Tell whether any unlabelled row has text in the labels' column, such as a name."""
        return bool(self._cells.is_text[self.unlabelled].any())

    @cached_property
    def are_the_only_text(self) -> bool:
        """Tell whether the labels are the column's only text, as "Mean" is under seeds 1 to 5."""
        return len(self.unlabelled) > 0 and not self.stand_among_texts

    def count_other_values(self) -> int:
        """Count the different cells that the unlabelled rows have in the labels' column."""
        return len(self._cells.distinct(self.unlabelled))

    def without(self, cleared_rows: set[int]) -> "Suspects":
        """Give a copy in which these rows are no longer suspects."""
        return replace(self, rows=self.rows[~np.isin(self.rows, list(cleared_rows))])

    @property
    def _cells(self) -> ColumnCells:
        return self.frame.columns[self.column]


def find_suspects(query: FrameQuery, frame: LoadedFrame, rows: Array) -> Iterator[Suspects]:
    """Yield the suspects among the query's rows, for each column and each file that has any.

    A column that `.where` names is skipped, and so is a label in `keep=`, since the user has asked
    for those rows.
    """
    where_columns = query.where_columns(frame)
    for name, cells in frame.columns.items():
        labels = labels_in(cells) - query.keep
        if labels and name not in where_columns:
            yield from _suspects_of_each_file(frame, rows, name, cells.is_among(labels))


def _suspects_of_each_file(
    frame: LoadedFrame, rows: Array, column: str, is_labelled: Array
) -> Iterator[Suspects]:
    """Yield the suspects of one column, file by file.

    `rows` are the indices of the query's rows. `is_labelled` has a boolean for every row of the
    frame, which is true if the row has a summary's label in this column.
    """
    is_in_query = np.zeros(len(frame), bool)
    is_in_query[rows] = True
    is_suspect = is_labelled & is_in_query
    for file in np.unique(frame.file_of_row[is_suspect]):
        rows_of_file = frame.rows_of_file(file)
        unlabelled = rows_of_file[~is_labelled[rows_of_file]]
        yield Suspects(
            frame,
            column,
            rows=rows_of_file[is_suspect[rows_of_file]],
            unlabelled=unlabelled,
            unlabelled_in_query=unlabelled[is_in_query[unlabelled]],
        )
