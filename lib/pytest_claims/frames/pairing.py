"""Pairing the columns of a check, so that their values stand side by side."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import column_names
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.frames.reading import ColumnReading

# Five is scikit-learn's default k. Repeats of a cross-validation all but always give more splits.
_MOST_SPLITS_OF_ONE_ROUND = 5
_HINTS = {
    r"-?\d+,\d+": ' If that is a decimal comma, give decimal=",".',
    r".*(±|\+/-).*": " That is a summary of runs, and a check needs each run.",
}


@dataclass(frozen=True)
class AlignedColumns:
    """The columns of a check, with the values of one run at the same position in each."""

    values: dict[ColumnQuery, Array]
    count: int
    dropped: int
    pair_numbers: list[int] | None  # each pair's `by`, if that is one whole number
    rows_of: dict[ColumnQuery, Array]  # for each position, one of the rows that it comes from
    infinity_message: str | None = None

    @property
    def infinity(self) -> str | None:  # BRIDGE
        return self.infinity_message


def cross_validation_k(readings: Sequence[ColumnReading]) -> int | None:
    """Give the k of the cross-validation whose folds are the counted rows, or None if they aren't.

    Of several, it is the smallest, which corrects the most.
    """
    stated = [r.query.folds for r in readings if r.query.folds]
    implied = []
    for reading in readings:
        frame, splits = reading.query, reading.frame.folds
        is_averaged_away = frame.average and not any(map(column_names.names_a_fold, frame.by))
        if not splits or frame.folds or frame.independent or is_averaged_away:
            continue
        if splits > _MOST_SPLITS_OF_ONE_ROUND and not stated:
            raise ClaimError(
                f"{frame.text} has {splits} splits, and does not say whether they are one "
                f"{splits}-fold cross-validation or repeats of a smaller one. Give recorded folds= "
                "the k of the k-fold: for 10 repeats of 5 folds, folds=5. For random splits that "
                "each test on a quarter of the data, it is folds=4."
            )
        implied.append(splits)
    return min([*stated, *implied], default=None)


def are_paired(readings: Sequence[ColumnReading]) -> bool:
    """By their `by`, or as columns of the same rows."""
    if not all(reading.query.paired for reading in readings):
        return False
    if all(reading.query.by for reading in readings):
        return True
    first = readings[0]
    # Columns that each drop their own empty cells may be lists of different lengths, side by side.
    alone = any(reading.column.drops_empty for reading in readings)
    return _are_of_the_same_rows(readings) and not (
        alone and any(not np.array_equal(r.empty_rows, first.empty_rows) for r in readings)
    )


def _are_of_the_same_rows(readings: Sequence[ColumnReading]) -> bool:
    first = readings[0]
    return all(
        r.frame is first.frame and np.array_equal(r.chosen_rows, first.chosen_rows)
        for r in readings
    )


def align(readings: Sequence[ColumnReading], notes: list[str]) -> AlignedColumns:
    keyed = all(reading.query.by for reading in readings)
    if not keyed and not _are_of_the_same_rows(readings):
        texts = " and ".join(dict.fromkeys(reading.query.text for reading in readings))
        raise ClaimError(
            f"{texts} are independent samples, which can be compared but not combined row by row. "
            "Make each a side of greater, less or equal, or pair them with by=."
        )
    kept, empty = _keys(readings) if keyed else _rows_as_keys(readings)
    common = np.unique(kept[0])
    for keys in kept[1:]:
        common = np.intersect1d(common, keys)
    values, rows_of, without_partner = {}, {}, 0
    infinity = None
    for reading, keys in zip(readings, kept, strict=True):
        _refuse_twins(reading, keys, notes)
        for other, its_keys, its_empty in zip(readings, kept, empty, strict=True):
            _refuse_lonely(reading, ~np.isin(keys, np.concatenate([its_keys, its_empty])), other)
        paired = np.isin(keys, common)
        without_partner = max(without_partner, int((~paired).sum()))
        infinity = infinity or _infinity_in(reading, reading.counted_rows[paired])
        values[reading.column] = _by_key(reading, reading.counted_rows[paired], keys[paired])
        rows_of[reading.column] = reading.counted_rows[paired][
            np.unique(keys[paired], return_index=True)[1]
        ]
    dropped = sum(
        len(np.unique(np.concatenate([r.empty_rows for r in readings if r.frame is rows])))
        for rows in {reading.frame for reading in readings}
    )
    if dropped:
        names = ", ".join(dict.fromkeys(repr(r.column.name) for r in readings if len(r.empty_rows)))
        partners = ", each with its partner" if keyed and without_partner else ""
        notes.append(f"Dropped {dropped:,} row{'s' * (dropped != 1)} with no {names}{partners}.")
    numbers = _whole_numbers(readings[0], rows_of[readings[0].column])
    return AlignedColumns(values, len(common), dropped, numbers, rows_of, infinity)


def _infinity_in(reading: ColumnReading, rows: Array) -> str | None:
    """Say where the first infinite value of these rows is, if they have one."""
    name = reading.column.name
    infinite = rows[np.isinf(reading.frame[name].numbers[rows])]
    if not len(infinite):
        return None
    cell = str(reading.frame[name].raw[infinite[0]])
    return (
        f"{name!r} is {cell!r} in {reading.frame.place(infinite[0])}, not a finite number. "
        "Infinity has no mean, but it can take part in a condition, as in "
        "claim.usually(a < b, share=0.5)."
    )


def identify_runs(reading: ColumnReading, sample: AlignedColumns) -> tuple[Hashable, Array]:
    """What is equal for two samples that pair up, and the order in which they then do."""
    frame, order = reading.query, np.arange(sample.count)
    rows = sample.rows_of[reading.column]
    if not frame.paired:
        return object(), order
    if not frame.by:
        return (reading.frame, rows.tobytes()), order
    keys = [tuple(reading.frame[name].value(row) for name in frame.by) for row in rows]
    return frozenset(keys), np.array(sorted(order, key=lambda position: _sortable(keys[position])))


def _sortable(key: tuple[object, ...]) -> list[tuple[bool, object]]:
    return [(isinstance(part, str), part) for part in key]


def _keys(readings: Sequence[ColumnReading]) -> tuple[list[Array], list[Array]]:
    if len({len(reading.query.by) for reading in readings}) > 1:
        raise ClaimError("Paired tables must name equally many columns in by=.")
    parts = [(r, rows) for r in readings for rows in (r.counted_rows, r.empty_rows)]
    keys = [
        [(r.frame[r.query.by[place]], rows) for r, rows in parts]
        for place in range(len(readings[0].query.by))
    ]
    ends = np.cumsum([len(rows) for _, rows in parts])
    codes = np.split(codes_of(keys, np.zeros(ends[-1], int)), ends[:-1])
    return codes[::2], codes[1::2]


def _rows_as_keys(readings: Sequence[ColumnReading]) -> tuple[list[Array], list[Array]]:
    first, keys = readings[0], np.arange(len(readings[0].rows))
    if first.query.last is not None:  # two columns may end on different rows of one run
        keys[first.chosen_rows] = column_names.runs_of(
            first.frame, first.chosen_rows, first.source.runs_by
        )
    return [keys[r.counted_rows] for r in readings], [keys[r.empty_rows] for r in readings]


def _refuse_twins(reading: ColumnReading, keys: Array, notes: list[str]) -> None:
    counts, frame = np.bincount(keys), reading.query
    for name in frame.by if frame.average else ():
        cells = reading.frame[name]
        spellings = {
            c: cells.parse(c) for c in set(cells.raw[reading.counted_rows]) if isinstance(c, str)
        }
        for number, count in Counter(
            n for c, n in spellings.items() if not c.endswith(".0")
        ).most_common(2):
            if number is not None and count > 1:
                alike = " and ".join(sorted(repr(c) for c, n in spellings.items() if n == number))
                raise ClaimError(f"{name!r} has both {alike}, which are one number. Rename one.")
    if frame.average and (fewest := counts[keys].min()) < counts.max():
        notes.append(
            f"The averages are of {fewest:,} to {counts.max():,} rows each, and count alike."
        )
    if counts.max() > 1 and not frame.average:
        twins = reading.counted_rows[keys == counts.argmax()]
        raise ClaimError(
            f"{frame.text} has {len(twins):,} rows for {reading.key_text(twins[0])}: "
            f"{reading.frame.places(twins)}. Choose one with .where, take a run's last epoch with "
            ".last(), or give average=True if they are repeats."
        )


def _refuse_lonely(reading: ColumnReading, lonely: Array, other: ColumnReading) -> None:
    if len(rows := reading.counted_rows[lonely]):
        keys = "; ".join(map(reading.key_text, rows[:3])) + "; ..." * (len(rows) > 3)
        raise ClaimError(
            f"{keys} ({reading.frame.places(rows)}) has no partner in {other.query.text}. "
            "Add the missing runs, leave these out with .where, or drop by= to compare the two "
            "samples as independent."
        )


def _by_key(reading: ColumnReading, rows: Array, keys: Array) -> Array:
    """In the order of the keys, and averaged if a key has several."""
    values = _typed(reading, rows)
    order = np.lexsort([values, keys]) if reading.query.average else np.argsort(keys)
    if not reading.query.average:
        return np.asarray(values[order])
    infinity = _infinity_in(reading, rows)
    if infinity:
        raise ClaimError(infinity)
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    sums = np.add.reduceat(values[order].astype(np.longdouble), starts) if len(keys) else counts
    return np.asarray(sums / counts, dtype=float)


def _typed(reading: ColumnReading, rows: Array) -> Array:
    """Numbers, or true and false, or labels."""
    cells = reading.frame[name := reading.column.name]
    bad = rows[cells.is_text[rows]]
    if not len(bad):
        _refuse_some_in_per_cent(reading, rows)
        is_truth = all(isinstance(cells.value(row), bool) for row in rows)
        return np.asarray(cells.numbers[rows], dtype=bool if is_truth else float)
    cell = str(cells.raw[bad[0]])
    hint = next((hint for form, hint in _HINTS.items() if re.fullmatch(form, cell)), "")
    is_words = any(map(str.isalpha, "".join(map(str, cells.raw[bad[:20]]))))
    if 2 * len(bad) > len(rows) and is_words and not (hint or reading.query.average):
        return np.asarray(cells.raw[rows].astype(str))
    raise ClaimError(
        f"{name!r} is {cell!r} in {reading.frame.place(bad[0])}, not a finite number.{hint}"
    )


def _refuse_some_in_per_cent(reading: ColumnReading, rows: Array) -> None:
    """Beside "91%", a plain 91 is likelier to have lost its sign than to mean 9,100%."""
    cells = reading.frame[reading.column.name]
    rows = rows[np.isfinite(cells.numbers[rows])]
    if len(large := rows[np.abs(cells.numbers[rows]) > 1]) and cells.in_per_cent[rows].any():
        for row in large[~cells.in_per_cent[large]][:1]:
            raise ClaimError(
                f"{reading.column.name!r} is {cells.raw[row]!r} in {reading.frame.place(row)}, and "
                "in per cent in other rows. Write them all alike."
            )


def _whole_numbers(reading: ColumnReading, rows: Array) -> list[int] | None:
    if len(by := reading.query.by) != 1:
        return None
    numbers = reading.frame[by[0]].numbers[rows]
    is_whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(int).tolist() if is_whole else None


side_by_side = align  # BRIDGE
folds_of = cross_validation_k  # BRIDGE
identity_of_runs = identify_runs  # BRIDGE
