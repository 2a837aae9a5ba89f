"""Takes the columns out of Python objects: a table, or a list of rows.

A table is what the user calls a DataFrame, or a dict with a list for each column.
DataFrames are known by their attributes, so that neither pandas nor polars need be installed.
"""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.formats.columns import Column, refuse_too_many_cells

# The names of some of pandas' types.
_INDEXES_OF_DATES = ("DatetimeIndex", "PeriodIndex")
_MISSING_VALUES = ("NAType", "NaTType")


def columns_of_table(table: Any, title: str) -> list[Column]:
    """Give the columns of the user's table, which messages call `title`.

    Refuses if the columns are not lists of one length, or have too many cells.
    """
    named_lists = _named_lists(table)
    _refuse_unequal_columns(named_lists, title)
    refuse_too_many_cells(sum(len(values) for _, values in named_lists), title)
    # A DataFrame fills the cells in which nothing was logged with NaN, so there NaN is a blank.
    is_data_frame = hasattr(table, "columns")
    return [
        Column(str(name).strip(), clean_cells(values, nan_is_blank=is_data_frame))
        for name, values in named_lists
    ]


def _named_lists(table: Any) -> list[tuple[Any, Any]]:
    """List the name and the values of each column of a dict, or of a pandas or polars DataFrame."""
    if _has_meaningful_index(table):
        table = table.reset_index(allow_duplicates=True)  # makes a column of the index
    is_from_polars = not hasattr(table, "items")  # a dict and a pandas DataFrame both have it
    if is_from_polars:
        table = table.to_dict()
    return list(table.items())


def _refuse_unequal_columns(named_lists: list[tuple[Any, Any]], title: str) -> None:
    """Refuse unless the values of all the columns are lists or the like, and of one length."""
    lists = [values for _, values in named_lists]
    are_lists = all(hasattr(values, "__len__") and not isinstance(values, str) for values in lists)
    if not are_lists or len(set(map(len, lists))) > 1:
        raise ClaimError(f"Each column of {title} must be a list, and all of one length.")


def _has_meaningful_index(table: Any) -> bool:
    """Tell whether a DataFrame's index has a name or holds dates, and so counts as a column."""
    index = getattr(table, "index", None)
    holds_dates = type(index).__name__ in _INDEXES_OF_DATES
    has_a_name = any(getattr(index, "names", ()))
    return holds_dates or has_a_name


def columns_of_rows(rows: Iterable[Any], title: str) -> list[Column]:
    """Give the columns of rows that are each a dict, a dataclass or a named tuple.

    Nested keys are joined by dots. A column is blank in the rows that lack its key.
    """
    flat_rows = []
    names: dict[str, object] = {}  # only its keys matter, in the order of their appearance
    for number, row in enumerate(rows, start=1):
        fields = fields_of(row)
        if fields is None:
            raise ClaimError(
                f"Row {number} of {title} is {reprlib.repr(row)}, and has no named fields."
            )
        flat_row = dict(flatten(fields))
        flat_rows.append(flat_row)
        names.update(flat_row)
        refuse_too_many_cells(len(flat_rows) * len(names), title)
    return [Column(name, clean_cells(row.get(name) for row in flat_rows)) for name in names]


def fields_of(row: Any) -> Mapping[Any, Any] | None:
    """Give the fields of a dict, a dataclass or a named tuple, or None for anything else."""
    if isinstance(row, dict | Mapping):  # the test for a dict is much the quicker
        return row
    if is_dataclass(row) and not isinstance(row, type):
        return asdict(row)
    return row._asdict() if hasattr(row, "_asdict") else None


def flatten(fields: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each name with its value, such that {"params": {"lr": 1}} gives ("params.lr", 1)."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".strip(), value


def clean_cells(values: Iterable[Any], nan_is_blank: bool = False) -> Array:
    """Turn a column's values into cells: plain numbers, stripped strings, and None for a blank.

    A NaN stays NaN, or becomes a blank if `nan_is_blank`.
    """
    if isinstance(values, np.ndarray) and values.dtype == "datetime64[ns]":
        # `tolist` would turn these dates into integers. In microseconds, they stay dates.
        values = values.astype("datetime64[us]")
    if hasattr(values, "tolist"):
        values = values.tolist()
    cell_for_nan = None if nan_is_blank else math.nan
    return np.fromiter((clean_cell(value, cell_for_nan) for value in values), dtype=object)


def clean_cell(value: Any, cell_for_nan: float | None = math.nan) -> str | float | None:
    """Turn one Python value into a cell: a number, a stripped string, or None for a blank.

    None, an empty string, and pandas' NA and NaT become blanks. A NaN becomes `cell_for_nan`, which
    is NaN or None. Any other object, such as a date, becomes its text.
    """
    if type(value) is str:  # a shortcut for plain strings, which the last line would also handle
        return value.strip() or None
    is_numpy_or_torch_scalar = hasattr(value, "item") and getattr(value, "ndim", None) == 0
    if is_numpy_or_torch_scalar:
        value = value.item()
    if isinstance(value, int | float):
        is_nan = value != value  # only NaN differs from itself
        return cell_for_nan if is_nan else value
    if value is None or type(value).__name__ in _MISSING_VALUES:
        return None
    return str(value).strip() or None
