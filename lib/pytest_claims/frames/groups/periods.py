"""Cuts rows that follow each other in time into periods, which a check then counts as groups.

Today's forecast error resembles yesterday's, so such rows say far less than as many independent
ones. The means of a few long periods are nearly independent, whatever the form of the dependence
(the method of batch means). This holds only if a period is several times as long as the stretch
over which rows resemble each other. Its limits are in
docs/explanations/observations.md#rows-in-time.

A row's rank is its place in the order of time, from 0. Rows of the same time have the same rank.
"""

import re
from dataclasses import dataclass

import numpy as np

from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.groups import times
from pytest_claims.frames.keys import ranks_of

# Fewer periods leave too few degrees of freedom, and more are too short to be independent.
# benchmarks/rows_in_time.py measures how often this number gives a wrong verdict.
PERIODS = 8

# Numbers under names such as "date" or "order_date" are points in time.
_SURELY_A_TIME = re.compile(
    rf"{column_names.ANY_PREFIX}(date|datetime|timestamp)|day", re.IGNORECASE
)
# Numbers under these names may also be durations.
_PERHAPS_A_TIME = re.compile(r"time|t|minute|hour|week|month|quarter|year|period", re.IGNORECASE)


@dataclass(frozen=True)
class Periods:
    """Stands for grouping the rows by periods of a column that seems to hold times.

    `Periods("date")` means a few long stretches of dates, whereas a plain "date" would mean one
    group for each date. It holds only the column's name, and `guessed_periods` does the grouping.
    """

    column: str


def periods_of(ranks: Array) -> Array:
    """Give each row the number of its period, from its rank in time.

    The periods have about equally many rows, and rows of the same time always share one. 80 rows
    of different times give 8 periods: the ranks 0 to 9 are period 0, 10 to 19 period 1, and so on.
    """
    row_count_of_rank = np.bincount(ranks)
    if len(row_count_of_rank) <= PERIODS:  # with so few different times, each is a period
        return ranks
    # With the rows sorted by time, each rank goes to the period in which its middle row lies.
    middle_of_rank = np.cumsum(row_count_of_rank) - row_count_of_rank / 2
    # A middle that lies 30% of the way through the rows is in period int(PERIODS * 0.3).
    period_of_rank = (PERIODS * middle_of_rank / len(ranks)).astype(int)
    # A time with very many rows can fill several periods, and so leave gaps in their numbers.
    without_gaps = ranks_of(period_of_rank)
    return np.asarray(without_gaps[ranks])


def guessed_periods(reading: ColumnReading, rows: Array, column: str) -> Array | None:
    """Give each row its period, by a column that the user has not named with `time=`.

    Gives None if the frame lacks the column, or if it can't be read as times.
    """
    if not reading.frame.has_column(column):
        return None
    is_dated = ~reading.frame[column].is_missing[rows]
    if not is_dated.any():
        return None
    rankings = times.possible_rankings(reading.frame, column, rows[is_dated])
    if not rankings:
        return None
    # A date such as 01/02/2020 can be read in several ways. The first will do, since guessed
    # periods never decide a verdict: at most they make the check stop and ask the user.
    return periods_of(_with_undated_rows_last(rankings[0], is_dated))


def _with_undated_rows_last(dated_ranks: Array, is_dated: Array) -> Array:
    """Give a rank to every row, from those of the dated rows. The others share a last rank.

    The ranks [1, 0] with `is_dated` [True, False, True] give [1, 2, 0].
    """
    ranks = np.full(len(is_dated), dated_ranks.max() + 1)
    ranks[is_dated] = dated_ranks
    return ranks


def possible_time_columns(reading: ColumnReading) -> list[str]:
    """List the columns that seem to put the rows in an order of time.

    There are none if the user has already named one with `time=`. A column is left out if
    `average=True` would average rows of different times in it, since that average has no time.
    """
    if reading.query.time:
        return []
    return [
        name
        for name in _columns_to_search(reading)
        if _holds_times(reading, name) and not reading.varies_within_an_average(name)
    ]


def _columns_to_search(reading: ColumnReading) -> list[str]:
    """List the columns in which to look for times. As a rule, that is all of them.

    If each row is a separate run, it is only the columns of `by=`. A tool such as MLflow notes when
    each run started, which does not make one run depend on another. But runs that the user pairs by
    a date are about that date.
    """
    names = reading.frame.unambiguous_names
    if _are_separate_runs(reading):
        return [name for name in names if name in reading.by_columns]
    return names


def _are_separate_runs(reading: ColumnReading) -> bool:
    """Tell whether each counted row was taken from a run of a log, or has a seed of its own."""
    if reading.query.step_choice is not None:
        return True
    return column_names.each_row_is_a_run(reading.frame, reading.counted_rows)


def _holds_times(reading: ColumnReading, name: str) -> bool:
    """Tell whether the column `name` seems to hold points in time.

    A name such as `date` is enough, and so is a date in the first cell that is not blank. A name
    such as `time` may also mean durations. That column counts only if it is in `by=` or is sorted,
    since nobody pairs rows by a duration, and durations do not come sorted.
    """
    cells = reading.frame[name]
    non_blank_rows = reading.counted_rows[~cells.is_blank[reading.counted_rows]]
    if not len(non_blank_rows):
        return False
    if _SURELY_A_TIME.fullmatch(name) or times.is_date(cells.raw[non_blank_rows[0]]):
        return True
    if not _PERHAPS_A_TIME.fullmatch(name):
        return False
    rankings = times.possible_rankings(reading.frame, name, non_blank_rows)
    if not rankings:  # the cells can't be read as times
        return False
    return name in reading.by_columns or any(_is_sorted(ranks) for ranks in rankings)


def _is_sorted(ranks: Array) -> bool:
    """Tell whether the ranks never fall, or never rise."""
    changes = np.diff(ranks)
    return bool((changes >= 0).all() or (changes <= 0).all())
