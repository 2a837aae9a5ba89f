"""Aligns the columns of a check, so that the values of one run stand at one position in each.

`pair_keys` gives each row a whole number, its key, which its partners in the other columns have
too. The aligned columns have one position for each key that has a value in all of them.

A reading's "empty rows" are those that have no value, and that `.dropna()` has left out.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.keys import FLOAT_PRECISION_LIMIT
from pytest_claims.frames.pair_keys import (
    KeyedReading,
    all_have_by,
    are_of_the_same_rows,
    with_pair_keys,
)
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.frames.refusals import unpaired
from pytest_claims.frames.values import describe_infinity, values_by_key

# Five is scikit-learn's default k. Repeats of a cross-validation all but always give more splits.
_MOST_SPLITS_OF_ONE_ROUND = 5


@dataclass(frozen=True)
class AlignedColumns:
    """The columns of a check, with the values of one run at the same position in each.

    Attributes
    ----------
    values
        Each column's values. A position is an index into these arrays, and stands for one run.
    count
        The number of positions, which is the length of every column.
    dropped
        How many rows `.dropna()` has left out because they were empty.
    pair_numbers
        With `by="seed"`, the seed of each position, which the record keeps. The same goes for any
        other single column of whole numbers in `by`. Otherwise it is None.
    rows_of
        For each column, the frame's row that each of its values comes from. For a value that
        `average=True` has made of several rows, it is the first of those rows.
    infinity_message
        If a value is infinite, the message for a check that can't use it.
    """

    values: dict[ColumnQuery, Array]
    count: int
    dropped: int
    pair_numbers: list[int] | None
    rows_of: dict[ColumnQuery, Array]
    infinity_message: str | None = None


class RunIdentity(NamedTuple):
    """Says which runs a set of aligned columns holds, so that two such sets can be paired later.

    Attributes
    ----------
    key
        What identifies the runs, such as the set of their seeds. It is no pair key. Two sets of
        columns can be paired if it is equal for both.
    order
        The indices that put the values in a standard order, such as that of their seeds. With
        `values[order]` taken on each side, two sets of the same runs match position by position.
    """

    key: Hashable
    order: Array


class _PairedRows(NamedTuple):
    """The counted rows of one reading whose key has a value in every other reading too.

    `keys` has the pair key of each of the `rows`.
    """

    reading: ColumnReading
    rows: Array
    keys: Array

    def first_row_of_each_key(self) -> Array:
        """Give the first row of each key, in the order of the keys.

        A key has several rows only with `average=True`.
        """
        _, first_positions = np.unique(self.keys, return_index=True)
        return np.asarray(self.rows[first_positions])


def are_paired(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether the readings are paired: by their `by=`, or as columns of the same rows.

    They never are if the user has given `paired=False` for any of them.
    """
    if not all(reading.query.paired for reading in readings):
        return False
    if all_have_by(readings):
        return True
    return are_of_the_same_rows(readings) and not _may_be_unrelated_lists(readings)


def _may_be_unrelated_lists(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether columns of the same rows may be separate lists that only stand side by side.

    The sign of that is that the user has called `.dropna()` on a single column, as in
    `runs["a"].dropna()`, and that the columns are empty in different rows.
    """
    if not any(reading.column.drops_empty for reading in readings):
        return False
    first = readings[0]
    return not all(np.array_equal(reading.empty_rows, first.empty_rows) for reading in readings)


def align(readings: Sequence[ColumnReading], notes: list[str]) -> AlignedColumns:
    """Align the readings run by run, and refuse if their rows do not pair up one to one.

    What the report should say about dropped rows and uneven averages is added to `notes`.
    """
    keyed_readings = with_pair_keys(readings)
    unpaired.refuse_unpairable_rows(keyed_readings)
    rows_by_column = _rows_with_partners(keyed_readings)
    notes += _notes_on_uneven_averages(keyed_readings)
    notes += _notes_on_dropped_rows(rows_by_column)

    # Every column has the same keys and is put in their order, which aligns them.
    values = {
        reading.column: values_by_key(reading, rows, keys) for reading, rows, keys in rows_by_column
    }
    rows_of = {
        column_rows.reading.column: column_rows.first_row_of_each_key()
        for column_rows in rows_by_column
    }
    first_column_rows = rows_of[readings[0].column]
    return AlignedColumns(
        values=values,
        count=len(first_column_rows),
        dropped=_count_empty_rows(readings),
        pair_numbers=_whole_numbers_in_by(readings[0], first_column_rows),
        rows_of=rows_of,
        infinity_message=_describe_first_infinity(rows_by_column),
    )


def _rows_with_partners(keyed_readings: list[KeyedReading]) -> list[_PairedRows]:
    """Pick the counted rows of each reading whose key has a value in all the readings."""
    common_keys = reduce(np.intersect1d, [keyed.counted_keys for keyed in keyed_readings])
    rows_by_column = []
    for keyed in keyed_readings:
        reading, keys = keyed.reading, keyed.counted_keys
        is_common = np.isin(keys, common_keys)
        rows_by_column.append(
            _PairedRows(reading, reading.counted_rows[is_common], keys[is_common])
        )
    return rows_by_column


def _describe_first_infinity(rows_by_column: list[_PairedRows]) -> str | None:
    """Write the error message for the first infinite value in these rows, if there is one."""
    for column_rows in rows_by_column:
        message = describe_infinity(column_rows.reading, column_rows.rows)
        if message:
            return message
    return None


def _notes_on_uneven_averages(keyed_readings: list[KeyedReading]) -> list[str]:
    """Write a note for each reading in which some averages are of more rows than others."""
    notes = []
    for keyed in keyed_readings:
        _, sizes = np.unique(keyed.counted_keys, return_counts=True)
        if sizes.min() < sizes.max():  # only an average has several rows for one key
            notes.append(
                f"The averages are of {sizes.min():,} to {sizes.max():,} rows each, and count "
                "alike."
            )
    return notes


def _notes_on_dropped_rows(rows_by_column: list[_PairedRows]) -> list[str]:
    """Write "Dropped 2 rows with no 'loss', each with its partner.", if any rows were dropped."""
    readings = [column_rows.reading for column_rows in rows_by_column]
    count = _count_empty_rows(readings)
    if not count:
        return []
    rows = "1 row" if count == 1 else f"{count:,} rows"
    names = [repr(reading.column.name) for reading in readings if len(reading.empty_rows)]
    note = f"Dropped {rows} with no {', '.join(dict.fromkeys(names))}"
    # A row that has a value is dropped too, if its partner in another column is empty.
    were_partners_dropped = any(
        len(column_rows.rows) < len(column_rows.reading.counted_rows)
        for column_rows in rows_by_column
    )
    # Without `by`, a row's partners are other cells of the same row, and need no mention.
    if were_partners_dropped and all_have_by(readings):
        return [f"{note}, each with its partner."]
    return [f"{note}."]


def _count_empty_rows(readings: Sequence[ColumnReading]) -> int:
    """Count the rows that are empty in any reading. A row that is empty in several counts once."""
    count = 0
    for frame in {reading.frame for reading in readings}:
        empty_rows = [reading.empty_rows for reading in readings if reading.frame is frame]
        count += len(np.unique(np.concatenate(empty_rows)))
    return count


def _whole_numbers_in_by(reading: ColumnReading, rows: Array) -> list[int] | None:
    """Give each row's number in the column of `by=`, such as its seed.

    Gives None if `by=` is not exactly one column, or if that column does not hold whole numbers.
    """
    if len(reading.query.by) != 1:
        return None
    numbers = reading.frame[reading.query.by[0]].numbers[rows]
    are_whole = (np.abs(numbers) < FLOAT_PRECISION_LIMIT).all() and not (numbers % 1).any()
    return numbers.astype(int).tolist() if are_whole else None


def identify_runs(reading: ColumnReading, aligned: AlignedColumns) -> RunIdentity:
    """Say which runs the aligned columns hold, so that they can be paired with others later.

    Each cell of a table, and each metric, aligns only its own columns. To compare two of them, a
    check must know whether they hold the same runs. `reading` is any one of the aligned columns.
    """
    query = reading.query
    rows = aligned.rows_of[reading.column]
    unchanged_order = np.arange(aligned.count)
    if not query.paired:
        return RunIdentity(key=object(), order=unchanged_order)  # a new object equals no other
    if not query.by:  # the runs are known only by their frame and their rows
        return RunIdentity(key=(reading.frame, rows.tobytes()), order=unchanged_order)
    return _identity_from_by(reading, rows)


def _identity_from_by(reading: ColumnReading, rows: Array) -> RunIdentity:
    """Identify runs by the set of their values in `by=`, and give the order that sorts those."""
    by_values = [_by_values(reading, row) for row in rows]
    order = sorted(range(len(rows)), key=lambda position: _numbers_first(by_values[position]))
    return RunIdentity(key=frozenset(by_values), order=np.array(order))


def _by_values(reading: ColumnReading, row: int) -> tuple[object, ...]:
    """Give a row's values in the columns of `by`."""
    return tuple(reading.frame[name].value(row) for name in reading.query.by)


def _numbers_first(values: tuple[object, ...]) -> list[tuple[bool, object]]:
    """Make a sort key that puts numbers before strings, which Python can't compare."""
    return [(isinstance(value, str), value) for value in values]


def cross_validation_k(readings: Sequence[ColumnReading]) -> int | None:
    """Give the k of the k-fold cross-validation whose folds the rows are, or None if they aren't.

    The user states k with `folds=`, or else it is the number of splits in scikit-learn's
    `cv_results_`. If the readings differ in k, the smallest is taken, since it widens the interval
    the most.

    Refuses if no k is stated, and the splits are so many that they may be repeats of a smaller k.
    """
    stated_ks = [reading.query.folds for reading in readings if reading.query.folds]
    cv_readings = [reading for reading in readings if _counts_splits_as_folds(reading)]
    if not stated_ks:
        for reading in cv_readings:
            _refuse_possible_repeats(reading)
    split_counts = [reading.frame.split_count for reading in cv_readings]
    return min([*stated_ks, *split_counts], default=None)


def _counts_splits_as_folds(reading: ColumnReading) -> bool:
    """Tell whether a reading is of `cv_results_`, and k has to be taken from its splits."""
    query = reading.query
    if not reading.frame.split_count:  # it is another kind of frame
        return False
    if query.folds or query.independent:  # the user has stated k, or says that these are no folds
        return False
    # With `average=True` and no split in `by=`, each value is a mean over all the splits, and so
    # is no fold.
    averages_over_splits = query.average and not any(map(column_names.names_a_fold, query.by))
    return not averages_over_splits


def _refuse_possible_repeats(reading: ColumnReading) -> None:
    """Refuse so many splits that they may be repeats of a smaller cross-validation."""
    splits = reading.frame.split_count
    if splits > _MOST_SPLITS_OF_ONE_ROUND:
        raise ClaimError(
            f"{reading.query.text} has {splits} splits, and does not say whether they are one "
            f"{splits}-fold cross-validation or repeats of a smaller one. Give recorded folds= "
            "the k of the k-fold: for 10 repeats of 5 folds, folds=5. For random splits that "
            "each test on a quarter of the data, it is folds=4."
        )
