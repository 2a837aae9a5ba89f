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


def give_pair_keys(readings: Sequence[ColumnReading]) -> list[KeyedReading]:
    """Give keys to the rows of all the readings, and refuse if nothing pairs them."""
    if all_have_by(readings):
        return _keys_from_by(readings)
    if are_of_the_same_rows(readings):
        return _keys_from_rows(readings)
    texts = " and ".join(dict.fromkeys(reading.query.text for reading in readings))
    raise ClaimError(
        f"{texts} are independent samples, which can be compared but not combined row by row. "
        "Make each a side of greater, less or equal, or pair them with by=."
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
    """Give keys to readings of the same rows: each row's index, or in a log its run's number."""
    first = readings[0]
    key_of_row = np.arange(len(first.frame))
    if first.query.step_choice is not None:
        # Two columns of a log may be read from different rows of one run, which are partners.
        run_columns = first.source.runs_by
        runs = column_names.number_runs(first.frame, first.chosen_rows, run_columns)
        key_of_row[first.chosen_rows] = runs
    return [
        KeyedReading(reading, key_of_row[reading.counted_rows], key_of_row[reading.empty_rows])
        for reading in readings
    ]
