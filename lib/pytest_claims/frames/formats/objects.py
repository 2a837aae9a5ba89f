"""Tables that are given as Python objects: rows, a dict of columns, or a DataFrame."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.column_names import names_a_run
from pytest_claims.frames.formats.columns import FileColumns, join_files, refuse_too_many_cells
from pytest_claims.frames.loaded import Array, LoadedFrame, without_rows


def frame_of_table(part: FileColumns, title: str, decimal: str) -> LoadedFrame:
    """Make a frame of a table that was given in Python.

    A row with nothing in it is a run with no values. But where runs have a name or a number, a
    row without one is only a gap, as a DataFrame keeps from the sheet that it was read from.
    """
    frame = join_files(title, {title: part}, decimal)
    is_blank = frame.blank_rows()
    if not is_blank.any() or len(frame.columns) == 1:
        return frame
    has_labels = any(names_a_run(name) or cells.texts for name, cells in frame.columns.items())
    return without_rows(frame, is_blank) if has_labels else frame


def columns_of_table(frame: Any, title: str) -> FileColumns:
    is_frame = hasattr(frame, "columns")
    index = getattr(frame, "index", None)
    is_dated = type(index).__name__ in ("DatetimeIndex", "PeriodIndex")
    if is_dated or any(getattr(index, "names", ())):
        frame = frame.reset_index(allow_duplicates=True)
    columns = list(frame.items() if hasattr(frame, "items") else frame.to_dict().items())
    lengths = {
        len(c) if hasattr(c, "__len__") and not isinstance(c, str) else -1 for _, c in columns
    }
    if len(lengths) > 1 or -1 in lengths:
        raise ClaimError(f"Each column of {title} must be a list, and all of one length.")
    refuse_too_many_cells(sum(lengths) * len(columns), title)
    return [(str(name).strip(), clean_cells(column, is_frame)) for name, column in columns]


def clean_cells(values: Iterable[Any], nan_is_blank: bool = False) -> Array:
    """Text is stripped, and anything else that is no number becomes text.

    A DataFrame has NaN also where nothing was logged, so there it counts as a blank.
    """

    def clean(value: Any) -> Any:
        if type(value) is str:
            return value.strip() or None
        if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
            value = value.item()
        if isinstance(value, int | float) or value is None:
            return value if value == value else None if nan_is_blank else math.nan
        return None if type(value).__name__ in ("NAType", "NaTType") else str(value).strip() or None

    if isinstance(values, np.ndarray) and values.dtype == "datetime64[ns]":
        values = values.astype("datetime64[us]")  # nanoseconds would come out as plain numbers
    listed = values.tolist() if hasattr(values, "tolist") else values
    return np.fromiter(map(clean, listed), dtype=object)


def columns_of_records(records: Iterable[Any], title: str) -> FileColumns:
    """From a dict, a dataclass or a named tuple for each row. Nested keys are joined by dots."""
    flat, names = [], {}
    for number, record in enumerate(records, 1):
        fields = fields_of(record)
        if fields is None:
            raise ClaimError(
                f"Row {number} of {title} is {reprlib.repr(record)}, and has no named fields."
            )
        flat.append(row := dict(_flattened(fields, "")))
        names.update(row)
        refuse_too_many_cells(number * len(names), title)
    return [(name, clean_cells([row.get(name) for row in flat])) for name in names]


def fields_of(record: Any) -> Mapping[Any, Any] | None:
    if isinstance(record, dict | Mapping):
        return record
    if is_dataclass(record) and not isinstance(record, type):
        return asdict(record)
    return record._asdict() if hasattr(record, "_asdict") else None


def _flattened(fields: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".strip(), value
