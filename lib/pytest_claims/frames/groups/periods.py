"""Cuts rows that follow each other in time into periods, which a check then counts as groups.

Today's forecast error resembles yesterday's, so such rows say far less than as many independent
ones. The means of a few long periods are nearly independent, whatever the form of the dependence
(the method of batch means). This holds only if a period is several times as long as the rows'
memory. docs/recorded.md says where it falls short.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytest_claims.frames import column_names
from pytest_claims.frames.groups import times
from pytest_claims.frames.loaded import Array
from pytest_claims.frames.reading import ColumnReading, varies_within_an_average

# Fewer periods leave too few degrees of freedom, and more are too short to be independent.
# benchmarks/rows_in_time.py measures how often this number gives a wrong verdict.
PERIODS = 8

# Numbers under these names are points in time. Under the second they may also be durations.
_SURELY_A_TIME = re.compile(r"(.*[/_. ])?(date|datetime|timestamp)|day", re.IGNORECASE)
_PERHAPS_A_TIME = re.compile(r"time|t|minute|hour|week|month|quarter|year|period", re.IGNORECASE)


@dataclass(frozen=True)
class Periods:
    """A grouping to ask the author about: the periods of a column that seems to hold times."""

    column: str


def periods_of(ranks: Array) -> Array:
    """Give each row its period, from its rank in time.

    The periods have about equally many rows, and rows of the same time always share one.
    """
    sizes = np.bincount(ranks)
    if len(sizes) <= PERIODS:
        return ranks
    middles = np.cumsum(sizes) - sizes / 2
    period_of_rank = (PERIODS * middles / len(ranks)).astype(int)
    # A time with very many rows can fill several periods, and so leave gaps in their numbers.
    without_gaps = np.unique(period_of_rank, return_inverse=True)[1]
    return np.asarray(without_gaps[ranks])


def guessed_periods(reading: ColumnReading, rows: Array, column: str) -> Array | None:
    """Give each row its period by a column that the author has not named, or None if that fails.

    The result can only lead to a question, so any reading of ambiguous dates will do, and rows
    with no date go last.
    """
    if not reading.frame.spelling(column):
        return None
    is_dated = ~reading.frame[column].missing[rows]
    if not is_dated.any():
        return None
    orders = times.possible_orders(reading.frame, column, rows[is_dated])
    if not orders:
        return None
    ranks = np.full(len(rows), orders[0].max() + 1)
    ranks[is_dated] = orders[0]
    return periods_of(ranks)


def possible_times(reading: ColumnReading) -> Iterator[str]:
    """Name the columns by which the rows may follow each other."""
    frame = reading.query
    if frame.time:
        return
    by = {reading.frame.spelling(name) for name in frame.by}
    # A tracker notes when each run started, but one run does not carry on from the last.
    are_runs = frame.last is not None or column_names.each_row_is_a_run(
        reading.frame, reading.counted_rows
    )
    for name in reading.frame.columns:
        if name in reading.frame.ambiguous or (are_runs and name not in by):
            continue
        if not _holds_times(reading, name, is_key=name in by):
            continue
        if not varies_within_an_average(frame, reading.frame, reading.counted_rows, name):
            yield name


def _holds_times(reading: ColumnReading, name: str, is_key: bool) -> bool:
    cells = reading.frame[name]
    filled = reading.counted_rows[~cells.blank[reading.counted_rows]]
    if not len(filled):
        return False
    if _SURELY_A_TIME.fullmatch(name) or times.is_date(cells.raw[filled[0]]):
        return True
    if not _PERHAPS_A_TIME.fullmatch(name):
        return False
    # Durations neither pair rows nor come in order.
    orders = times.possible_orders(reading.frame, name, filled)
    return any(is_key or _is_sorted(order) for order in orders)


def _is_sorted(ranks: Array) -> bool:
    steps = np.diff(ranks)
    return bool((steps >= 0).all() or (steps <= 0).all())
