"""Gives each row of a check's readings a pair key: a whole number that its partners have too.

With `by=`, rows that agree in those columns have the same key, in any frame. Without it, the
readings must be of the same rows. Each row then has a key to itself, or each run of a log does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.keys import ColumnRows, shared_codes_of


class KeyedReading(NamedTuple):
    """A reading, with the pair key of each of its counted rows and of each of its empty rows."""

    reading: ColumnReading
    counted_keys: Array
    empty_keys: Array


def with_pair_keys(readings: Sequence[ColumnReading]) -> list[KeyedReading]:
    """Give each reading together with the pair keys of its rows.

    Refuses if the readings can be paired neither by `by=` nor as columns of the same rows.
    """
    if all_have_by(readings):
        return _keys_from_by(readings)
    if are_of_the_same_rows(readings):
        return _keys_from_rows(readings)
    query_texts = " and ".join(dict.fromkeys(reading.query.text for reading in readings))
    raise ClaimError(
        f"{query_texts} are independent samples, which can be compared but not combined row by "
        "row. Make each a side of greater, less or equal, or pair them with by=."
    )


def all_have_by(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether the user has given `by=` for every reading."""
    return all(reading.query.by for reading in readings)


def are_of_the_same_rows(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether all the readings have chosen the same rows of the same frame."""
    first = readings[0]
    return all(
        reading.frame is first.frame and np.array_equal(reading.chosen_rows, first.chosen_rows)
        for reading in readings
    )


def _keys_from_by(readings: Sequence[ColumnReading]) -> list[KeyedReading]:
    """Give the same key to all rows that agree in the columns of their `by`."""
    if len({len(reading.query.by) for reading in readings}) > 1:
        raise ClaimError("Paired tables must name equally many columns in by=.")
    # Empty rows get keys too, so that their partners can be found. Both kinds of row are coded in
    # one call, and their keys are then split apart again.
    keys_by_reading = shared_codes_of([_counted_then_empty_rows(reading) for reading in readings])
    keyed_readings = []
    for reading, keys in zip(readings, keys_by_reading, strict=True):
        counted_keys, empty_keys = np.split(keys, [len(reading.counted_rows)])
        keyed_readings.append(KeyedReading(reading, counted_keys, empty_keys))
    return keyed_readings


def _counted_then_empty_rows(reading: ColumnReading) -> ColumnRows:
    """Give a reading's counted rows and then its empty rows, with the columns of its `by`."""
    by_columns = [reading.frame[name] for name in reading.query.by]
    return ColumnRows(by_columns, np.concatenate([reading.counted_rows, reading.empty_rows]))


def _keys_from_rows(readings: Sequence[ColumnReading]) -> list[KeyedReading]:
    """Give keys to readings that do not all have `by=`, but have all chosen the same rows.

    A row's key is its own index. In a log it is the number of the row's run, since two columns may
    be read from different rows of one run, and those rows are partners.
    """
    first = readings[0]
    key_of_row = np.arange(len(first.frame))
    is_a_log = first.query.step_choice is not None
    if is_a_log:
        run_columns = first.source.runs_by
        run_numbers = column_names.number_runs(first.frame, first.chosen_rows, run_columns)
        key_of_row[first.chosen_rows] = run_numbers  # the other rows' keys are never read
    return [
        KeyedReading(reading, key_of_row[reading.counted_rows], key_of_row[reading.empty_rows])
        for reading in readings
    ]
