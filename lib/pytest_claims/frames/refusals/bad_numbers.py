"""Refuses cells that should be numbers, and are text or are not all in one unit."""

import re

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.loaded import LoadedFrame

_WITH_A_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")  # such as "0,91"
_WITH_A_SPREAD = re.compile(r".*(±|\+/-).*")  # such as "0.91 ± 0.02"


def refuse_bad_numbers(frame: LoadedFrame, column: str, rows: Array) -> None:
    """Refuse if the column has text in these rows, or if only some numbers are in per cent."""
    _refuse_text(frame, column, rows)
    _refuse_mixed_per_cent(frame, column, rows)


def _refuse_text(frame: LoadedFrame, column: str, rows: Array) -> None:
    """Refuse if the column has text in any of these rows."""
    text_rows = rows[frame[column].is_text[rows]]
    if not len(text_rows):
        return
    message = describe_non_number(frame, column, text_rows[0])
    text = str(frame[column].raw[text_rows[0]])
    if _WITH_A_DECIMAL_COMMA.fullmatch(text):
        message += ' If that is a decimal comma, give decimal=",".'
    elif _WITH_A_SPREAD.fullmatch(text):
        message += " That is a summary of runs, and a check needs each run."
    elif text.startswith("["):
        message += " That is a list. For a row for each item, add its name to the path of rows=."
    raise ClaimError(message)


def resembles_a_number(text: str) -> bool:
    """Tell whether a text is a number in a form that can't be read: "0,91" or "0.91 ± 0.02"."""
    return bool(_WITH_A_DECIMAL_COMMA.fullmatch(text) or _WITH_A_SPREAD.fullmatch(text))


def describe_non_number(frame: LoadedFrame, column: str, row: int) -> str:
    """Write the sentence that says which cell is no finite number."""
    cell = str(frame[column].raw[row])
    return f"The column {column!r} is {cell!r} in {frame.place(row)}, not a finite number."


def _refuse_mixed_per_cent(frame: LoadedFrame, column: str, rows: Array) -> None:
    """Refuse if some cells have a per cent sign, and a number beyond 1 has none.

    Beside "91%", a plain 91 is likelier to have lost its sign than to mean 9,100%.
    """
    cells = frame[column]
    finite_rows = rows[np.isfinite(cells.numbers[rows])]
    has_per_cent_sign = cells.is_in_per_cent[finite_rows]
    is_beyond_one = np.abs(cells.numbers[finite_rows]) > 1
    suspect_rows = finite_rows[is_beyond_one & ~has_per_cent_sign]
    if has_per_cent_sign.any() and len(suspect_rows):
        row = suspect_rows[0]
        raise ClaimError(
            f"The column {column!r} is {cells.raw[row]!r} in {frame.place(row)}, and in per cent "
            "in other rows. Write them all alike."
        )
