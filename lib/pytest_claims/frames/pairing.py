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
    give_pair_keys,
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
        Each column's values.
    count
        The number of positions, which is the length of every column.
    dropped
        How many rows `.dropna()` has left out because they were empty.
    pair_numbers
        Each position's cell in the column of `by`, such as its seed. None unless `by` is a single
        column of whole numbers.
    rows_of
        For each column, the row that each position comes from. Where `average=True` has made one
        value of several rows, it is the first of them.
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
        A value that is equal for two sets of columns if they hold the same runs.
    order
        The positions, rearranged so that two sets with equal keys match run by run.
    """

    key: Hashable
    order: Array


class _PairedRows(NamedTuple):
    """The counted rows of a reading that have a partner with a value, and the key of each."""

    reading: ColumnReading
    rows: Array
    keys: Array

    def first_row_of_each_key(self) -> Array:
        """Give one row for each key, from the lowest key on. Only an average has several."""
        _, first_positions = np.unique(self.keys, return_index=True)
        return np.asarray(self.rows[first_positions])


def are_paired(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether the readings are paired: by their `by`, or as columns of the same rows.

    They never are if the user has given `paired=False` for any of them. Columns of the same rows
    with a `.dropna()` of their own, as in `runs["a"].dropna()`, must also be empty in the same
    rows.
    """
    if not all(reading.query.paired for reading in readings):
        return False
    if all_have_by(readings):
        return True
    if not are_of_the_same_rows(readings):
        return False
    # Columns that are empty in different rows may be unrelated lists that only stand side by side.
    if any(reading.column.drops_empty for reading in readings):
        first = readings[0]
        return all(np.array_equal(reading.empty_rows, first.empty_rows) for reading in readings)
    return True


def align(readings: Sequence[ColumnReading], notes: list[str]) -> AlignedColumns:
    """Align the readings run by run, and refuse if their rows do not pair up one to one.

    What the report should say about dropped rows and uneven averages is added to `notes`.
    """
    keyed_readings = give_pair_keys(readings)
    unpaired.refuse_unpairable_rows(keyed_readings)
    paired = _rows_with_partners(keyed_readings)
    notes += _notes_on_uneven_averages(keyed_readings)
    notes += _notes_on_dropped_rows(paired)

    # Every column has the same keys and is put in their order, which aligns them.
    values = {reading.column: values_by_key(reading, rows, keys) for reading, rows, keys in paired}
    rows_of = {part.reading.column: part.first_row_of_each_key() for part in paired}
    rows_of_first = rows_of[readings[0].column]
    return AlignedColumns(
        values=values,
        count=len(rows_of_first),
        dropped=_count_empty_rows(readings),
        pair_numbers=_pair_numbers(readings[0], rows_of_first),
        rows_of=rows_of,
        infinity_message=_describe_first_infinity(paired),
    )


def _rows_with_partners(keyed_readings: list[KeyedReading]) -> list[_PairedRows]:
    """Pick the counted rows of each reading whose key has a value in all the readings."""
    common_keys = reduce(np.intersect1d, [keyed.counted_keys for keyed in keyed_readings])
    paired = []
    for keyed in keyed_readings:
        reading, keys = keyed.reading, keyed.counted_keys
        is_common = np.isin(keys, common_keys)
        paired.append(_PairedRows(reading, reading.counted_rows[is_common], keys[is_common]))
    return paired


def _describe_first_infinity(paired: list[_PairedRows]) -> str | None:
    """Write the error message for the first infinite value in these rows, if there is one."""
    for part in paired:
        message = describe_infinity(part.reading, part.rows)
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


def _notes_on_dropped_rows(paired: list[_PairedRows]) -> list[str]:
    """Write "Dropped 2 rows with no 'loss', each with its partner.", if any rows were dropped."""
    readings = [part.reading for part in paired]
    count = _count_empty_rows(readings)
    if not count:
        return []
    rows = "1 row" if count == 1 else f"{count:,} rows"
    names = [repr(reading.column.name) for reading in readings if len(reading.empty_rows)]
    note = f"Dropped {rows} with no {', '.join(dict.fromkeys(names))}"
    has_lost_partners = any(len(part.rows) < len(part.reading.counted_rows) for part in paired)
    # Without `by`, a row's partners are other cells of the same row, and need no mention.
    if has_lost_partners and all_have_by(readings):
        return [f"{note}, each with its partner."]
    return [f"{note}."]


def _count_empty_rows(readings: Sequence[ColumnReading]) -> int:
    """Count the rows that are empty in any reading. A row that is empty in several counts once."""
    count = 0
    for frame in {reading.frame for reading in readings}:
        empty_rows = [reading.empty_rows for reading in readings if reading.frame is frame]
        count += len(np.unique(np.concatenate(empty_rows)))
    return count


def _pair_numbers(reading: ColumnReading, rows: Array) -> list[int] | None:
    """Give each row's cell in the column of `by`, or None unless that is one of whole numbers."""
    if len(reading.query.by) != 1:
        return None
    numbers = reading.frame[reading.query.by[0]].numbers[rows]
    are_whole = (np.abs(numbers) < FLOAT_PRECISION_LIMIT).all() and not (numbers % 1).any()
    return numbers.astype(int).tolist() if are_whole else None


def identify_runs(reading: ColumnReading, aligned: AlignedColumns) -> RunIdentity:
    """Say which runs the aligned columns hold, so that they can be paired with others later.

    That is needed for the cells of a table and for two metrics, which are aligned one by one.
    `reading` is any one of the aligned columns.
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
    """Identify runs by their values in `by`, such as their seeds, and sort them by those."""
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
    `cv_results_`. Of several, the smallest is taken, since it widens the interval the most.

    Refuses if no k is stated, and the splits are so many that they may be repeats of a smaller k.
    """
    stated = [reading.query.folds for reading in readings if reading.query.folds]
    of_splits = [reading for reading in readings if _counts_splits_as_folds(reading)]
    if not stated:
        for reading in of_splits:
            _refuse_possible_repeats(reading)
    split_counts = [reading.frame.split_count for reading in of_splits]
    return min([*stated, *split_counts], default=None)


def _counts_splits_as_folds(reading: ColumnReading) -> bool:
    """Tell whether a reading is of `cv_results_`, and k has to be taken from its splits."""
    query = reading.query
    if not reading.frame.split_count:  # it is another kind of frame
        return False
    if query.folds or query.independent:  # the user has stated k, or says that these are no folds
        return False
    averages_splits_away = query.average and not any(map(column_names.names_a_fold, query.by))
    return not averages_splits_away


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
