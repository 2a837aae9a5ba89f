"""`ColumnReading`: one recorded column, with the rows of it that a check counts."""

from dataclasses import dataclass

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.keys import codes_of, varies_within
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import ColumnQuery, FrameQuery
from pytest_claims.record import RowSource


@dataclass(frozen=True)
class ColumnReading:
    """One column, in the rows that its query means. Rows are indices into `frame`.

    Attributes
    ----------
    column
        What the user has asked for: the column's name, and the query for its frame and rows.
    frame
        The loaded frame that has the column.
    chosen_rows
        The rows that pass `.where` and are no summary rows. In a log, each run has many.
    counted_rows
        The rows whose values the check uses. After `.last()` and its like, each run has one.
    empty_rows
        The rows that would be counted if they had a value, and that `.dropna()` has left out.
    filled_rows
        The counted rows that have no value of their own, and get that of `.fillna()`.
    source
        What the reports say was read: how many runs, rows and files, and so on.
    """

    column: ColumnQuery
    frame: LoadedFrame
    chosen_rows: Array
    counted_rows: Array
    empty_rows: Array
    filled_rows: Array
    source: RowSource

    @property
    def query(self) -> FrameQuery:
        """Give what the user has told `recorded` and its methods, such as `by=` and `.where`."""
        return self.column.frame_query

    @property
    def cells(self) -> ColumnCells:
        """Give the column's cells, in all the rows of the frame."""
        return self.frame[self.column.name]

    @property
    def value_column(self) -> str:
        """Name the column that is read, as the frame spells it."""
        return self.frame.respell(self.column.name)

    @property
    def by_columns(self) -> list[str]:
        """Name the columns of `by=`, as the frame spells them."""
        return self.frame.respell_all(self.query.by)

    @property
    def group_columns(self) -> list[str]:
        """Name the columns of `group=` or `time=`, as the frame spells them."""
        return self.frame.respell_all(self.query.grouping_columns)

    @property
    def task_columns(self) -> list[str]:
        """Name the column that was given to `.across`, if any, as the frame spells it."""
        return self.frame.respell_all(self.query.task)

    def without_filled(self, rows: Array) -> Array:
        """Give `rows` without those whose value comes from `.fillna()`."""
        if not len(self.filled_rows):
            return rows
        return np.asarray(rows[~np.isin(rows, self.filled_rows)])

    def describe_key(self, row: int) -> str:
        """Write a row's cells in the columns of `by=`, for a message: "task=maze, seed=3"."""
        return ", ".join(f"{name}={self.frame[name].raw[row]}" for name in self.query.by)

    def varies_within_an_average(self, column: str) -> bool:
        """Tell whether `average=True` would average rows that differ in another `column`.

        With `by="seed"`, this is true of "date" if two rows of one seed have different dates.
        """
        if not self.query.average:
            return False
        # The rows that have the same code are averaged into one value.
        by_codes = codes_of([self.frame[name] for name in self.query.by], self.counted_rows)
        return varies_within(self.frame[column], self.counted_rows, by_codes)
