"""Applies `.where`, which takes values, as in `model="ours"`, or a function of the row."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells, parse_number
from pytest_claims.frames.loaded import LoadedFrame, as_subject
from pytest_claims.frames.query import RowTest

__tracebackhide__ = True


def rows_with_value(
    frame: LoadedFrame, rows: Array, name: str, value: Any, notes: list[str]
) -> Array:
    """Pick the rows that have this value in the column `name`, or one from a list of values.

    Refuses if no row has it, or if some row has it in a slightly different spelling, which would
    lose a run unnoticed. Rows that are blank in the column get a note.
    """
    cells = frame[name]
    options = list(value) if isinstance(value, list | tuple | set | range) else [value]
    has_any_option = np.any([_equals(cells, option) for option in options], axis=0)
    fits = has_any_option[rows]
    other_cells = cells.distinct(rows[~fits])
    if not fits.any():
        listed = reprlib.repr(sorted(other_cells, key=str))
        raise ClaimError(f"No row of {frame.title} has {name}={value!r}. There are {listed}.")
    misspelt = _other_spelling_among(other_cells & cells.texts, options)
    if misspelt is not None:
        raise ClaimError(
            f"{as_subject(frame.title)} has {name}={misspelt!r} as well as {value!r}. Spell them "
            "alike, or give where a list of both, or a function that tells them apart."
        )
    if None in other_cells:
        blank_rows = rows[cells.is_blank[rows]]
        notes.append(f"Not counted, as they have no {name}: {frame.places(blank_rows)}.")
    return np.asarray(rows[fits])


def _equals(cells: ColumnCells, value: Any) -> Array:
    """Mark the cells that equal a value: as text for a string, and as a number for a number.

    None matches the missing cells, and the text "None", which is how Python writes it to a file.
    """
    if value is None:
        return np.asarray(cells.is_missing | cells.is_among({"None"}))
    if isinstance(value, str):
        return cells.is_among({value.strip()})
    number = parse_number(value)
    if number is None:  # such as a date or a path
        return cells.is_among({str(value)})
    return np.asarray(cells.numbers == number)


def _other_spelling_among(texts: set[Any], options: list[Any]) -> Any:
    """Find a text that is one of the options in another spelling, as "Ours" is for "ours".

    Gives None if there is none.
    """
    loose_options = {_loose_spelling(option) for option in options}
    return next((text for text in texts if _loose_spelling(text) in loose_options), None)


def _loose_spelling(value: object) -> str:
    """Spell a value without regard to case, spacing, look-alike characters or a final dot."""
    words = normalize("NFKC", str(value)).casefold().split()
    return " ".join(words).rstrip(".")


def rows_passing(frame: LoadedFrame, rows: Array, test: RowTest) -> Array:
    """Pick the rows for which the user's function is true."""
    passing = []
    for row in rows.tolist():
        try:
            if test(_Row(frame, row)):
                passing.append(row)
        except Exception as error:
            error.add_note(f"Raised by the function given to where, on {frame.place(row)}.")
            raise
    return np.array(passing, dtype=int)


class _Row(Mapping[str, Any]):
    """One row as the user's function sees it. Both `row["lr"]` and `row.lr` give a cell's value.

    An unknown column raises `ClaimError`. The `in` and `get` that `Mapping` provides expect a
    `KeyError`, so this class has its own.
    """

    def __init__(self, frame: LoadedFrame, row: int) -> None:
        self._frame = frame
        self._row = row

    def __getitem__(self, name: str) -> Any:
        return self._frame[name].value(self._row)

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._frame.spelling(name) is not None

    def get(self, name: str, default: Any = None) -> Any:
        return default if self._frame.spelling(name) is None else self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._frame.columns)

    def __len__(self) -> int:
        return len(self._frame.columns)
