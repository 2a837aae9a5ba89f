"""The rows of a log, sorted into runs, and the order in which its counters put them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import combine_codes, ranks_of
from pytest_claims.frames.loaded import LoadedFrame


@dataclass(frozen=True)
class Log:
    """The rows of a log in which the values of one column are followed from step to step.

    Attributes
    ----------
    rows
        The rows of the frame that belong to the log.
    column
        The name of the column that is followed. A row's "value" is its cell in this column.
    counters
        The names of the columns that order the log, the slowest first, as in ["epoch", "step"].
    run_columns
        The names of the columns that tell the runs of one file apart, as in ["seed"].
    """

    frame: LoadedFrame
    rows: Array
    column: str
    counters: list[str]
    run_columns: list[str]

    @cached_property
    def runs(self) -> list[Array]:
        """Give the rows of each run, in the order of the file."""
        return column_names.split_into_runs(self.frame, self.rows, self.run_columns)

    @cached_property
    def logged_rows(self) -> Array:
        """Give the log's rows that have a value."""
        return self.with_value(self.rows)

    @cached_property
    def has_value(self) -> Array:
        """Mark the frame's rows that have logged a value. A NaN counts, and a blank does not."""
        return self.frame[self.column].is_logged

    @cached_property
    def has_step(self) -> Array:
        """Mark the frame's rows that have a number in every counter."""
        has_step = np.ones(len(self.frame), bool)
        for counter in self.counters:
            has_step &= ~np.isnan(self.frame[counter].numbers)
        return has_step

    @cached_property
    def step_rank(self) -> Array:
        """Rank the frame's rows by all the counters together, so that a later step ranks higher.

        The epochs and steps (0, 5), (1, 0), (1, 0) and (1, 5) get the ranks 0, 1, 1 and 2. A rank
        means nothing in a row that lacks a step. A log without counters is in its file's order.
        """
        if not self.counters:
            return np.arange(len(self.frame))
        ranks = np.zeros(len(self.frame), int)
        for counter in self.counters:
            steps = np.nan_to_num(self.frame[counter].numbers)
            # Rank by the counters so far, and break their ties by this one.
            ranks = combine_codes(ranks, ranks_of(steps))
        return ranks

    def with_value(self, rows: Array) -> Array:
        """Pick the rows that have logged a value."""
        return np.asarray(rows[self.has_value[rows]])

    def with_step(self, rows: Array) -> Array:
        """Pick the rows that have a number in every counter."""
        return np.asarray(rows[self.has_step[rows]])

    def at_step_of(self, row: int, rows: Array) -> Array:
        """Pick the rows that are of the same step as `row`."""
        return np.asarray(rows[self.step_rank[rows] == self.step_rank[row]])

    def by_step(self, rows: Array) -> Array:
        """Give these rows sorted by their steps. Rows of one step keep their order."""
        return np.asarray(rows[np.argsort(self.step_rank[rows], kind="stable")])

    def counts_up(self, rows: Array) -> bool:
        """Tell whether each of these rows is of a later step than the one before it."""
        ranks = self.step_rank[rows]
        return bool((ranks[1:] > ranks[:-1]).all())

    def counts_down(self, rows: Array) -> bool:
        """Tell whether each of these rows is of an earlier step than the one before it."""
        return self.counts_up(rows[::-1])

    def backward_jumps(self, rows: Array) -> list[tuple[int, int]]:
        """List the pairs of neighbouring rows in which the second is of an earlier step.

        If the rows 10, 11 and 12 have the steps 1, 3 and 2, the result is [(11, 12)].
        """
        before, after = rows[:-1], rows[1:]
        goes_back = self.step_rank[after] < self.step_rank[before]
        return list(zip(before[goes_back].tolist(), after[goes_back].tolist(), strict=True))
