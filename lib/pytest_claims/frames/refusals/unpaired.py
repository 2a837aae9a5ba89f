"""Refuses rows that can't be paired one to one by their key: their cells in the columns of `by`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.keys import commonest_code_mask
from pytest_claims.frames.numbers import parse_number
from pytest_claims.frames.pair_keys import KeyedReading

_MAX_KEYS_LISTED = 3  # in a message


def refuse_unpairable_rows(keyed_readings: Sequence[KeyedReading]) -> None:
    """Refuse unless the rows of all the readings can be paired one to one by their keys.

    With `by="seed"`, that fails if one reading has two rows for seed 3 and does not average them,
    or if it has seed 3 and another reading has not. A `KeyedReading` is a reading with a code for
    the key of each of its rows.
    """
    for keyed in keyed_readings:
        if keyed.reading.query.average:  # rows that are to be averaged rightly share a key
            _refuse_two_spellings_of_a_number(keyed.reading)
        else:
            _refuse_repeated_keys(keyed.reading, keyed.counted_keys)
        for other in keyed_readings:
            if other is not keyed:
                _refuse_missing_partners(keyed, other)


def _refuse_repeated_keys(reading: ColumnReading, keys: Array) -> None:
    """Refuse if two counted rows have the same key. `keys` has a number for each such row."""
    rows = reading.counted_rows[commonest_code_mask(keys)]  # the rows of the most frequent key
    if len(rows) > 1:
        raise ClaimError(
            f"{reading.query.text} has {len(rows):,} rows for {reading.describe_key(rows[0])}: "
            f"{reading.frame.places(rows)}. Choose one with .where, take a run's last epoch with "
            ".last(), or give average=True if they are repeats."
        )


def _refuse_missing_partners(keyed: KeyedReading, other: KeyedReading) -> None:
    """Refuse unless every counted row of the first reading has a partner in the other."""
    # An empty row is a partner too. `.dropna()` then leaves out both.
    keys_of_other = np.concatenate([other.counted_keys, other.empty_keys])
    has_partner = np.isin(keyed.counted_keys, keys_of_other)
    reading = keyed.reading
    rows = reading.counted_rows[~has_partner]
    if not len(rows):
        return
    keys = [reading.describe_key(row) for row in rows[:_MAX_KEYS_LISTED]]
    if len(rows) > _MAX_KEYS_LISTED:
        keys.append("...")
    raise ClaimError(
        f"The run with {'; '.join(keys)} ({reading.frame.places(rows)}) has no partner in "
        f"{other.reading.query.text}. Add the missing runs, leave these out with .where, or "
        "drop by= to compare the two samples as independent."
    )


def _refuse_two_spellings_of_a_number(reading: ColumnReading) -> None:
    """Refuse if a column of `by` has cells such as "1.1" and "1.10", which would be averaged.

    Keys are compared as numbers, but these may name two things, such as two versions.
    """
    for name in reading.query.by:
        spellings = _spellings_of_one_number(reading.frame[name], reading.counted_rows)
        if spellings:
            quoted = sorted(map(repr, spellings))
            raise ClaimError(
                f"The column {name!r} has both {' and '.join(quoted)}, which are one "
                "number. Rename one."
            )


def _spellings_of_one_number(cells: ColumnCells, rows: Array) -> list[str]:
    """Return all the texts for one number that is spelt in several ways, such as ["1.1", "1.10"].

    Of several such numbers, the one with the most spellings is taken. If there is none, return [].
    """
    number_of_text = _numbers_written_as_text(cells, rows)
    # A text that ends in ".0" is not counted, since "1.0" beside "1" only shows that a whole number
    # was once saved as a float.
    spelling_count_by_number = Counter(
        number for text, number in number_of_text.items() if not text.endswith(".0")
    )
    if max(spelling_count_by_number.values(), default=0) < 2:
        return []
    most_spelt = max(spelling_count_by_number, key=lambda number: spelling_count_by_number[number])
    return [text for text, number in number_of_text.items() if number == most_spelt]


def _numbers_written_as_text(cells: ColumnCells, rows: Array) -> dict[str, float]:
    """Map each text in these rows that spells a number to that number, as in {"1.10": 1.1}."""
    number_of_text = {}
    for cell in cells.distinct(rows):
        if isinstance(cell, str):
            number = parse_number(cell, cells.decimal)
            if number is not None:
                number_of_text[cell] = number
    return number_of_text
