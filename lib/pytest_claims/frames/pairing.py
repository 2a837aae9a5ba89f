"""Aligns the columns of a check, so that the values of one run stand at one position in each.

Each row gets a key, which in this module is a whole number. With `by=`, rows that agree in those
columns have the same key, in any frame. Without it, the columns must be of the same rows, and each
row has a key to itself. Rows of two columns with the same key are partners. The aligned columns
have one position for each key that has a value in all of them.

A reading's "empty rows" are those that have no value, and that `.dropna()` has left out.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.cells import Array
from pytest_claims.frames.keys import FLOAT_PRECISION_LIMIT, ColumnRows, shared_codes_of
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.frames.reading import ColumnReading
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


class _KeyedReading(NamedTuple):
    """A reading, with the key of each of its counted rows and of each of its empty rows."""

    reading: ColumnReading
    counted_keys: Array
    empty_keys: Array


def are_paired(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether the readings are paired: by their `by`, or as columns of the same rows.

    They never are if the user has given `paired=False` for any of them. Columns of the same rows
    with a `.dropna()` of their own, as in `runs["a"].dropna()`, must also be empty in the same
    rows.
    """
    if not all(reading.query.paired for reading in readings):
        return False
    if _all_have_by(readings):
        return True
    if not _are_of_the_same_rows(readings):
        return False
    # Columns that are empty in different rows may be unrelated lists that only stand side by side.
    if any(reading.column.drops_empty for reading in readings):
        first = readings[0]
        return all(np.array_equal(reading.empty_rows, first.empty_rows) for reading in readings)
    return True


def _all_have_by(readings: Sequence[ColumnReading]) -> bool:
    return all(reading.query.by for reading in readings)


def _are_of_the_same_rows(readings: Sequence[ColumnReading]) -> bool:
    """Tell whether all the readings have chosen the same rows of the same frame."""
    first = readings[0]
    return all(
        reading.frame is first.frame and np.array_equal(reading.chosen_rows, first.chosen_rows)
        for reading in readings
    )


def align(readings: Sequence[ColumnReading], notes: list[str]) -> AlignedColumns:
    """Align the readings run by run, and refuse if their rows do not pair up one to one.

    What the report should say about dropped rows and uneven averages is added to `notes`.
    """
    keyed_readings = _give_keys(readings)
    common_keys = _keys_counted_in_all(keyed_readings)
    values = {}
    rows_of = {}
    infinity_message = None
    for keyed in keyed_readings:
        _refuse_unpairable_rows(keyed, keyed_readings)
        _note_uneven_averages(keyed, notes)

        # Take one value for each common key. They come in the keys' order, which aligns them.
        reading = keyed.reading
        rows, keys = _rows_with_keys_among(keyed, common_keys)
        values[reading.column] = values_by_key(reading, rows, keys)
        rows_of[reading.column] = _first_row_of_each_key(rows, keys)
        infinity_message = infinity_message or describe_infinity(reading, rows)

    dropped = _count_empty_rows(readings)
    if dropped:
        with_partners = _all_have_by(readings) and _has_lost_partners(keyed_readings, common_keys)
        notes.append(_note_on_dropped_rows(readings, dropped, with_partners=with_partners))
    pair_numbers = _pair_numbers(readings[0], rows_of[readings[0].column])
    return AlignedColumns(
        values, len(common_keys), dropped, pair_numbers, rows_of, infinity_message
    )


def _keys_counted_in_all(keyed_readings: list[_KeyedReading]) -> Array:
    """Give the keys that have a value in every reading, sorted."""
    common_keys = np.unique(keyed_readings[0].counted_keys)
    for keyed in keyed_readings[1:]:
        common_keys = np.intersect1d(common_keys, keyed.counted_keys)
    return common_keys


def _rows_with_keys_among(keyed: _KeyedReading, wanted_keys: Array) -> tuple[Array, Array]:
    """Give the counted rows whose keys are wanted, and the key of each."""
    is_wanted = np.isin(keyed.counted_keys, wanted_keys)
    return keyed.reading.counted_rows[is_wanted], keyed.counted_keys[is_wanted]


def _first_row_of_each_key(rows: Array, keys: Array) -> Array:
    """Give one row for each key, in the keys' sorted order. Only an average has several."""
    _, first_positions = np.unique(keys, return_index=True)
    return np.asarray(rows[first_positions])


def _has_lost_partners(keyed_readings: list[_KeyedReading], common_keys: Array) -> bool:
    """Tell whether any row that has a value is left out, because its partner is empty."""
    return not all(np.isin(keyed.counted_keys, common_keys).all() for keyed in keyed_readings)


def _give_keys(readings: Sequence[ColumnReading]) -> list[_KeyedReading]:
    """Give keys to the rows of all the readings, and refuse if nothing pairs them."""
    if _all_have_by(readings):
        return _keys_from_by(readings)
    if _are_of_the_same_rows(readings):
        return _keys_from_rows(readings)
    texts = " and ".join(dict.fromkeys(reading.query.text for reading in readings))
    raise ClaimError(
        f"{texts} are independent samples, which can be compared but not combined row by row. "
        "Make each a side of greater, less or equal, or pair them with by=."
    )


def _keys_from_by(readings: Sequence[ColumnReading]) -> list[_KeyedReading]:
    """Give the same key to all rows that agree in the columns of their `by`."""
    if len({len(reading.query.by) for reading in readings}) > 1:
        raise ClaimError("Paired tables must name equally many columns in by=.")
    parts = []
    for reading in readings:
        by_columns = [reading.frame[name] for name in reading.query.by]
        rows = np.concatenate([reading.counted_rows, reading.empty_rows])
        parts.append(ColumnRows(by_columns, rows))
    keyed_readings = []
    for reading, keys in zip(readings, shared_codes_of(parts), strict=True):
        counted = len(reading.counted_rows)
        keyed_readings.append(_KeyedReading(reading, keys[:counted], keys[counted:]))
    return keyed_readings


def _keys_from_rows(readings: Sequence[ColumnReading]) -> list[_KeyedReading]:
    """Give keys to readings of the same rows: each row's index, or in a log its run's number."""
    key_of_row = _key_of_each_row(readings[0])
    return [
        _KeyedReading(reading, key_of_row[reading.counted_rows], key_of_row[reading.empty_rows])
        for reading in readings
    ]


def _key_of_each_row(reading: ColumnReading) -> Array:
    """Give a key for each row of the frame. Only those of the chosen rows are meant to be used."""
    key_of_row = np.arange(len(reading.frame))
    # After `.last()`, two columns may end on different rows of one run, and must still be paired.
    # So all the rows of a run get its number as their key.
    if reading.query.last is not None:
        run_columns = reading.source.runs_by  # those by which `.last()` has told the runs apart
        runs = column_names.number_runs(reading.frame, reading.chosen_rows, run_columns)
        key_of_row[reading.chosen_rows] = runs
    return key_of_row


def _refuse_unpairable_rows(keyed: _KeyedReading, all_keyed: Sequence[_KeyedReading]) -> None:
    """Refuse if rows of a reading wrongly share a key, or if one lacks a partner in some reading.

    `all_keyed` may include `keyed` itself, in which each row is its own partner.
    """
    reading = keyed.reading
    if reading.query.average:
        # Rows that are to be averaged share a key. But the versions "1.1" and "1.10" would share
        # one by mistake, since they are the same number.
        unpaired.refuse_two_spellings_of_a_number(reading)
    else:
        unpaired.refuse_repeated_keys(reading, keyed.counted_keys)
    for other in all_keyed:
        # An empty row is a partner too. `.dropna()` then leaves out both.
        keys_of_other = np.concatenate([other.counted_keys, other.empty_keys])
        has_partner = np.isin(keyed.counted_keys, keys_of_other)
        unpaired.refuse_missing_partners(reading, has_partner, other.reading)


def _note_uneven_averages(keyed: _KeyedReading, notes: list[str]) -> None:
    """Add a note if some of a reading's averages are of more rows than others."""
    if not keyed.reading.query.average:
        return
    _, sizes = np.unique(keyed.counted_keys, return_counts=True)
    if sizes.min() < sizes.max():
        notes.append(
            f"The averages are of {sizes.min():,} to {sizes.max():,} rows each, and count alike."
        )


def _count_empty_rows(readings: Sequence[ColumnReading]) -> int:
    """Count the rows that are empty in any reading. A row that is empty in several counts once."""
    count = 0
    for frame in {reading.frame for reading in readings}:
        empty_rows = [reading.empty_rows for reading in readings if reading.frame is frame]
        count += len(np.unique(np.concatenate(empty_rows)))
    return count


def _note_on_dropped_rows(
    readings: Sequence[ColumnReading], count: int, *, with_partners: bool
) -> str:
    """Write a note such as "Dropped 2 rows with no 'loss', each with its partner."."""
    rows = "1 row" if count == 1 else f"{count:,} rows"
    names = [repr(reading.column.name) for reading in readings if len(reading.empty_rows)]
    partners = ", each with its partner" if with_partners else ""
    return f"Dropped {rows} with no {', '.join(dict.fromkeys(names))}{partners}."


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
        return RunIdentity(key=object(), order=unchanged_order)  # equal to no other
    if not query.by:  # the runs are known only by their frame and their rows
        return RunIdentity(key=(reading.frame, rows.tobytes()), order=unchanged_order)
    # The runs are known by their values in `by`, such as their seeds, and are sorted by these.
    by_values = [_by_values(reading, row) for row in rows]
    order = sorted(unchanged_order, key=lambda position: _numbers_first(by_values[position]))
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
    inferred = []
    for reading in readings:
        splits = _inferred_k(reading)
        if splits is None:
            continue
        if not stated:
            _refuse_possible_repeats(reading, splits)
        inferred.append(splits)
    return min([*stated, *inferred], default=None)


def _refuse_possible_repeats(reading: ColumnReading, splits: int) -> None:
    """Refuse so many splits that they may be repeats of a smaller cross-validation."""
    if splits > _MOST_SPLITS_OF_ONE_ROUND:
        raise ClaimError(
            f"{reading.query.text} has {splits} splits, and does not say whether they are one "
            f"{splits}-fold cross-validation or repeats of a smaller one. Give recorded folds= "
            "the k of the k-fold: for 10 repeats of 5 folds, folds=5. For random splits that "
            "each test on a quarter of the data, it is folds=4."
        )


def _inferred_k(reading: ColumnReading) -> int | None:
    """Infer a reading's k, as the number of splits in scikit-learn's `cv_results_`.

    Gives None for any other kind of frame, and if the query makes it needless to infer k.
    """
    query = reading.query
    if query.folds or query.independent:
        return None  # the user has stated k, or has vouched that the rows are no folds
    if query.average and not any(map(column_names.names_a_fold, query.by)):
        return None  # the splits are averaged away, and so are no observations
    return reading.frame.split_count  # None for any other kind of frame
