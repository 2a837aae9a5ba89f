"""Turns the cells of a reading into the values of a check: numbers, true and false, or labels."""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.refusals import bad_numbers

_TEXTS_SEARCHED_FOR_LETTERS = 20


def values_by_key(reading: ColumnReading, rows: Array, keys: Array) -> Array:
    """Give one value for each key, from the lowest key on. `keys` has a number for each row.

    The values [a, b, c] with the keys [2, 0, 1] give [b, c, a].

    Only with `average=True` may several rows have one key. Their values are then averaged, and an
    infinite one is refused, since it leaves no mean.
    """
    if len(reading.filled_rows):
        values = _numbers_with_fillna(reading, rows)
    else:
        values = _values_as_saved(reading, rows)
    if not reading.query.average:
        return np.asarray(values[np.argsort(keys)])
    infinity_message = describe_infinity(reading, rows)
    if infinity_message:
        raise ClaimError(infinity_message)
    return _average_by_key(values, keys)


def describe_infinity(reading: ColumnReading, rows: Array) -> str | None:
    """Write the error message for the first infinite value in these rows, if there is one."""
    rows = reading.without_filled(rows)
    infinite_rows = rows[np.isinf(reading.cells.numbers[rows])]
    if not len(infinite_rows):
        return None
    fault = bad_numbers.describe_non_number(reading.frame, reading.column.name, infinite_rows[0])
    return (
        f"{fault} Infinity has no mean, but it can take part in a condition, as in "
        "claim.usually(a < b, share=0.5)."
    )


def _average_by_key(values: Array, keys: Array) -> Array:
    """Average the values of each key, in the order of the keys.

    The values [4, 1, 6] with the keys [9, 2, 9] give [1, 5].
    """
    if not len(keys):
        return np.zeros(0)
    # Sorting the values too keeps the rounding of a sum from depending on the order of the rows.
    by_key_then_value = np.lexsort([values, keys])
    sorted_keys = keys[by_key_then_value]
    sorted_values = values[by_key_then_value].astype(np.longdouble)  # so that the sums round less
    _, starts, counts = np.unique(sorted_keys, return_index=True, return_counts=True)
    # `reduceat` sums the values from each key's start up to the next key's.
    sums = np.add.reduceat(sorted_values, starts)
    return np.asarray(sums / counts, dtype=float)


def _numbers_with_fillna(reading: ColumnReading, rows: Array) -> Array:
    """Give the numbers of these rows, with the value of `.fillna()` for each that has none."""
    assert reading.column.empty_value is not None
    bad_numbers.refuse_bad_numbers(reading.frame, reading.column.name, reading.without_filled(rows))
    is_filled = np.isin(rows, reading.filled_rows)
    return np.where(is_filled, reading.column.empty_value, reading.cells.numbers[rows])


def _values_as_saved(reading: ColumnReading, rows: Array) -> Array:
    """Give the cells of these rows in one array: of strings, of bools or of floats.

    A column of labels, such as names of classes, gives strings. Any other column must hold only
    numbers, and is refused if it does not. It gives bools if every cell is true or false.
    """
    cells = reading.cells
    needs_numbers = reading.query.average  # labels have no mean
    if not needs_numbers and _are_labels(cells, rows):
        return np.asarray(cells.raw[rows].astype(str))
    bad_numbers.refuse_bad_numbers(reading.frame, reading.column.name, rows)
    are_true_or_false = all(isinstance(cells.value(row), bool) for row in rows)
    return np.asarray(cells.numbers[rows], dtype=bool if are_true_or_false else float)


def _are_labels(cells: ColumnCells, rows: Array) -> bool:
    """Tell whether the rows hold labels, such as names of classes, and not badly saved numbers.

    Most cells must be text, and the first texts must have some letter in them. Even then they are
    no labels if the very first looks like a number that could not be read.
    """
    text_rows = rows[cells.is_text[rows]]
    is_mostly_text = 2 * len(text_rows) > len(rows)
    if not is_mostly_text:
        return False
    first_texts = [str(cell) for cell in cells.raw[text_rows[:_TEXTS_SEARCHED_FOR_LETTERS]]]
    has_letters = any(character.isalpha() for character in "".join(first_texts))
    return has_letters and not bad_numbers.resembles_a_number(first_texts[0])
