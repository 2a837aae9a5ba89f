"""Turns the cells of a reading into the values of a check: numbers, true and false, or labels."""

import re

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.reading import ColumnReading

_WITH_A_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")  # such as "0,91"
_WITH_A_SPREAD = re.compile(r".*(±|\+/-).*")  # such as "0.91 ± 0.02"
_TEXTS_SEARCHED_FOR_LETTERS = 20


def values_by_key(reading: ColumnReading, rows: Array, keys: Array) -> Array:
    """Give one value for each key, from the lowest key on. `keys` has a number for each row.

    Only with `average=True` may several rows have one key. Their values are then averaged, and an
    infinite one is refused, since it leaves no mean.
    """
    values = _typed_values(reading, rows)
    if not reading.query.average:
        return np.asarray(values[np.argsort(keys)])
    infinity_message = describe_infinity(reading, rows)
    if infinity_message:
        raise ClaimError(infinity_message)
    return _average_by_key(values, keys)


def describe_infinity(reading: ColumnReading, rows: Array) -> str | None:
    """Write the error message for the first infinite value in these rows, if there is one."""
    infinite_rows = rows[np.isinf(reading.cells.numbers[rows])]
    if not len(infinite_rows):
        return None
    return (
        f"{_not_a_finite_number(reading, infinite_rows[0])} Infinity has no mean, but it can take "
        "part in a condition, as in claim.usually(a < b, share=0.5)."
    )


def _average_by_key(values: Array, keys: Array) -> Array:
    """Average the values of each key, from the lowest key on."""
    if not len(keys):
        return np.zeros(0)
    # Sorting the values too keeps the rounding of a sum from depending on the order of the rows.
    by_key_then_value = np.lexsort([values, keys])
    _, starts, counts = np.unique(keys[by_key_then_value], return_index=True, return_counts=True)
    # `reduceat` sums the values from each key's start up to the next key's.
    # The wider type makes the sums round less.
    sums = np.add.reduceat(values[by_key_then_value].astype(np.longdouble), starts)
    return np.asarray(sums / counts, dtype=float)


def _typed_values(reading: ColumnReading, rows: Array) -> Array:
    """Give the cells of these rows as floats, as bools, or as strings if they are labels.

    Three things are refused: text that is no label, labels that are to be averaged, and numbers of
    which only some have a per cent sign.
    """
    cells = reading.cells
    text_rows = rows[cells.is_text[rows]]
    if not len(text_rows):
        _refuse_mixed_per_cent(reading, rows)
        return _floats_or_bools(cells, rows)
    if _are_labels(cells, rows, text_rows) and not reading.query.average:  # labels have no mean
        return np.asarray(cells.raw[rows].astype(str))
    advice = _advice_on_misread_number(str(cells.raw[text_rows[0]]))
    raise ClaimError(_not_a_finite_number(reading, text_rows[0]) + advice)


def _floats_or_bools(cells: ColumnCells, rows: Array) -> Array:
    """Give cells without text as bools if all of them are true or false, and else as floats."""
    is_true_or_false = all(isinstance(cells.value(row), bool) for row in rows)
    return np.asarray(cells.numbers[rows], dtype=bool if is_true_or_false else float)


def _are_labels(cells: ColumnCells, rows: Array, text_rows: Array) -> bool:
    """Tell whether the rows hold labels, such as names of classes, and not badly saved numbers.

    Most of the rows must hold text, which those in `text_rows` do. The first few texts must have a
    letter among them, and the very first must not look like "0,91" or "0.91 ± 0.02".
    """
    is_mostly_text = 2 * len(text_rows) > len(rows)
    first_texts = [str(cell) for cell in cells.raw[text_rows[:_TEXTS_SEARCHED_FOR_LETTERS]]]
    has_letters = any(character.isalpha() for character in "".join(first_texts))
    resembles_a_number = any(
        pattern.fullmatch(first_texts[0]) for pattern in (_WITH_A_DECIMAL_COMMA, _WITH_A_SPREAD)
    )
    return is_mostly_text and has_letters and not resembles_a_number


def _advice_on_misread_number(text: str) -> str:
    """Give advice, after a space, if a text looks like a number in another form. Else give ""."""
    if _WITH_A_DECIMAL_COMMA.fullmatch(text):
        return ' If that is a decimal comma, give decimal=",".'
    if _WITH_A_SPREAD.fullmatch(text):
        return " That is a summary of runs, and a check needs each run."
    return ""


def _not_a_finite_number(reading: ColumnReading, row: int) -> str:
    """Write the sentence that says which cell is no finite number."""
    cell = str(reading.cells.raw[row])
    return (
        f"The column {reading.column.name!r} is {cell!r} in {reading.frame.place(row)}, not a "
        "finite number."
    )


def _refuse_mixed_per_cent(reading: ColumnReading, rows: Array) -> None:
    """Refuse if some cells have a per cent sign, and a number beyond 1 has none.

    Beside "91%", a plain 91 is likelier to have lost its sign than to mean 9,100%.
    """
    cells = reading.cells
    finite_rows = rows[np.isfinite(cells.numbers[rows])]
    is_beyond_one = np.abs(cells.numbers[finite_rows]) > 1
    if not is_beyond_one.any():
        return
    has_sign = cells.is_in_per_cent[finite_rows]
    suspect_rows = finite_rows[is_beyond_one & ~has_sign]
    if has_sign.any() and len(suspect_rows):
        row = suspect_rows[0]
        raise ClaimError(
            f"The column {reading.column.name!r} is {cells.raw[row]!r} in "
            f"{reading.frame.place(row)}, and in per cent in other rows. Write them all alike."
        )
