"""Applies `.where`, which takes values, as in `model="ours"`, or a function of the row."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.loaded import LoadedFrame, as_subject
from pytest_claims.frames.numbers import parse_number
from pytest_claims.frames.query import RowTest
from pytest_claims.frames.remembering import once_for_each

__tracebackhide__ = True


def rows_where_equal(
    frame: LoadedFrame, rows: Array, name: str, value: Any, notes: list[str]
) -> Array:
    """Apply `.where(name=value)`: pick the rows that have `value` in the column `name`.

    `value` may also be a list of allowed values. Refuses if no row has it, or if some row has it in
    a slightly different spelling, which would lose a run unnoticed. If rows are left out for being
    blank in the column, that is added to `notes`.
    """
    cells = frame[name]
    matches_in_frame = np.zeros(len(frame), bool)
    for option in _options_in(value):
        matches_in_frame |= _mask_of_equal_cells(cells, option)
    fits = matches_in_frame[rows]
    left_out_rows = rows[~fits]
    if not fits.any():
        listed = reprlib.repr(sorted(cells.distinct(left_out_rows), key=str))
        raise ClaimError(f"No row of {frame.title} has {name}={value!r}. There are {listed}.")
    _refuse_other_spellings(frame, left_out_rows, name, value)
    blank_rows = left_out_rows[cells.is_blank[left_out_rows]]
    if len(blank_rows):
        notes.append(f"Not counted, as they have no {name}: {frame.places(blank_rows)}.")
    return np.asarray(rows[fits])


def _options_in(value: Any) -> list[Any]:
    """List the values that an argument of `.where` allows: the items of a list, or else itself."""
    return list(value) if isinstance(value, list | tuple | set | range) else [value]


def _mask_of_equal_cells(cells: ColumnCells, value: Any) -> Array:
    """Give a boolean for each cell, which is true if the cell equals `value`.

    A string is compared as text, and a number as a number, so that 1 matches "1.0".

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


def _refuse_other_spellings(
    frame: LoadedFrame, left_out_rows: Array, name: str, value: Any
) -> None:
    """Refuse if a row that `.where` leaves out has its value misspelt: "Ours" for "ours"."""
    cells = frame[name]
    texts_by_spelling = _texts_by_loose_spelling(cells)
    alike_texts: set[Any] = set()
    for option in _options_in(value):
        alike_texts |= texts_by_spelling.get(_loose_spelling(option), set())
    is_spelt_alike = cells.is_among(alike_texts)  # for every row of the frame
    misspelt_rows = left_out_rows[is_spelt_alike[left_out_rows]]
    if len(misspelt_rows):
        raise ClaimError(
            f"{as_subject(frame.title)} has {name}={cells.raw[misspelt_rows[0]]!r} as well as "
            f"{value!r}. Spell them alike, or give where a list of both, or a function that tells "
            "them apart."
        )


@once_for_each
def _texts_by_loose_spelling(cells: ColumnCells) -> dict[str, set[Any]]:
    """Sort a column's texts by their loose spelling, as in {"ours": {"ours", "Ours"}}."""
    texts_by_spelling: dict[str, set[Any]] = {}
    for text in cells.texts:
        texts_by_spelling.setdefault(_loose_spelling(text), set()).add(text)
    return texts_by_spelling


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
        return isinstance(name, str) and self._frame.has_column(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if self._frame.has_column(name) else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._frame.columns)

    def __len__(self) -> int:
        return len(self._frame.columns)
