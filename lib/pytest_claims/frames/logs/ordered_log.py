"""The rows of a log, arranged run by run, so that each run's last value can be found."""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.keys import combine_codes, ranks_of
from pytest_claims.frames.loaded import LoadedFrame


class OrderedLog:
    """The rows of a log, run after run, and within a run in the order in which they were written.

    A row in this arrangement is called an entry, and is known by its index in the arrays below.
    The entries are not sorted by their counters. It is `moments` that gives that order.

    Take a log whose four rows are run a at step 1, b at 1, a at 2 and b at 2. Its `rows` are
    [0, 2, 1, 3], its `runs` are [0, 0, 1, 1], and its `steps` are [[1, 2, 1, 2]]. Entries 1 and 3
    have the higher moment, and so hold the last values of the two runs.

    Attributes
    ----------
    column
        The name of the column whose last values are wanted.
    counters
        The names of the columns that order the log, the slowest first, as in ["epoch", "step"].
    rows
        Each entry's row in the frame.
    runs
        Each entry's run, numbered from 0.
    has_value
        Whether each entry has logged something in `column`. A NaN counts, and a blank does not.
    steps
        The counters' numbers, so that `steps[counter, entry]` is one of them.
    has_steps
        Whether each entry has a number in all the counters.
    moments
        Each entry's rank by all the counters together. A later entry has a higher moment.
    """

    def __init__(
        self, frame: LoadedFrame, column: str, counters: list[str], rows: Array, runs: Array
    ) -> None:
        """Arrange these rows of the frame. `runs` has the number of each row's run.

        Refuses if a row has a value in `column`, but no number in one of the counters.
        """
        self.frame = frame
        self.column = column
        self.counters = counters
        run_by_run = np.argsort(runs, kind="stable")
        self.rows = rows[run_by_run]
        self.runs = runs[run_by_run]
        self.has_value = is_logged(frame[column])[self.rows]
        self.steps = np.array([self._steps_of(counter) for counter in counters])
        self.has_steps = ~np.isnan(self.steps).any(axis=0)
        self.moments = self._rank_by_counters()

    def with_value(self, entries: Array) -> Array:
        """Pick those of the entries that have logged a value."""
        return np.asarray(entries[self.has_value[entries]])

    def place(self, entry: int) -> str:
        """Say where an entry is in its file, for a message."""
        return self.frame.place(self.rows[entry])

    def places(self, entries: Array) -> str:
        """Say where the first few of these entries are in their files, for a message."""
        return self.frame.places(self.rows[entries])

    def _rank_by_counters(self) -> Array:
        """Rank the entries by the first counter, and let each further counter break the ties."""
        moments = np.zeros(len(self.rows), int)
        # A missing step is ranked as 0, so a moment means nothing unless `has_steps` is true.
        for steps_of_counter in np.nan_to_num(self.steps):
            moments = combine_codes(moments, ranks_of(steps_of_counter))
        return moments

    def _steps_of(self, counter: str) -> Array:
        """Give a counter's number in each entry, and refuse if an entry with a value has none."""
        steps = self.frame[counter].numbers[self.rows]
        lacks_step = self.has_value & np.isnan(steps)
        if lacks_step.any():
            raise ClaimError(
                f"The column {counter!r}, which orders the log, is no number in "
                f"{self.places(np.flatnonzero(lacks_step))}. Fill it in, or leave such rows out "
                "with .where."
            )
        return np.asarray(steps)


def is_logged(cells: ColumnCells) -> Array:
    """Mark the cells in which something was logged. A run that diverged logs NaN, which counts."""
    return np.asarray(~cells.is_missing | cells.is_saved_nan)
