"""Takes the columns out of Python objects: a DataFrame, a dict of columns, or a list of rows.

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
from pytest_claims.frames.column_names import may_name_a_run
from pytest_claims.frames.formats.columns import FileColumns, join_files, refuse_too_many_cells
from pytest_claims.frames.loaded import LoadedFrame

# The names of some of pandas' types.
_INDEXES_OF_DATES = ("DatetimeIndex", "PeriodIndex")
_MISSING_VALUES = ("NAType", "NaTType")


def frame_of_table(columns: FileColumns, title: str, decimal: str) -> LoadedFrame:
    """Make a frame from data that were given in Python.

    A row that is blank in every column is left out if the frame labels its runs. A real run would
    have its label, so that row is a gap from a spreadsheet. Otherwise it is a run with no values.
    """
    frame = join_files(title, {title: columns}, decimal)
    is_blank = frame.is_blank_row()
    if is_blank.any() and _labels_its_runs(frame):
        return frame.without_rows(is_blank)
    return frame


def _labels_its_runs(frame: LoadedFrame) -> bool:
    """Tell whether some column labels the runs: it has a name such as `seed`, or it holds text."""
    if len(frame.columns) == 1:  # a single column holds the values, and so is no label
        return False
    return any(may_name_a_run(name) or cells.texts for name, cells in frame.columns.items())


def columns_of_table(table: Any, title: str) -> FileColumns:
    """Give the columns of a DataFrame or of a dict of lists, which messages call `title`.

    Refuses if the columns are not lists of one length, or have too many cells.
    """
    is_data_frame = hasattr(table, "columns")
    columns = _names_and_values(table)
    _refuse_unequal_columns(columns, title)
    refuse_too_many_cells(sum(len(cells) for _, cells in columns), title)
    # A DataFrame fills the cells in which nothing was logged with NaN, so there NaN is a blank.
    return [
        (str(name).strip(), clean_cells(cells, nan_is_blank=is_data_frame))
        for name, cells in columns
    ]


def _names_and_values(data: Any) -> list[tuple[Any, Any]]:
    """List the name and the values of each column of a dict, or of a pandas or polars DataFrame."""
    if _has_meaningful_index(data):
        data = data.reset_index(allow_duplicates=True)  # makes a column of the index
    if not hasattr(data, "items"):  # as in polars
        data = data.to_dict()
    return list(data.items())


def _refuse_unequal_columns(columns: list[tuple[Any, Any]], title: str) -> None:
    """Refuse unless the values of all the columns are lists or the like, and of one length."""
    are_lists = all(
        hasattr(cells, "__len__") and not isinstance(cells, str) for _, cells in columns
    )
    if not are_lists or len({len(cells) for _, cells in columns}) > 1:
        raise ClaimError(f"Each column of {title} must be a list, and all of one length.")


def _has_meaningful_index(table: Any) -> bool:
    """Tell whether a DataFrame's index has a name or holds dates, and so counts as a column."""
    index = getattr(table, "index", None)
    return type(index).__name__ in _INDEXES_OF_DATES or any(getattr(index, "names", ()))


def columns_of_records(records: Iterable[Any], title: str) -> FileColumns:
    """Give the columns of rows that are each a dict, a dataclass or a named tuple.

    Nested keys are joined by dots. A column is blank in the rows that lack its key.
    """
    rows = []
    names: dict[str, object] = {}  # only its keys matter, in the order of their appearance
    for number, record in enumerate(records, start=1):
        fields = fields_of(record)
        if fields is None:
            raise ClaimError(
                f"Row {number} of {title} is {reprlib.repr(record)}, and has no named fields."
            )
        row = dict(_flatten(fields))
        rows.append(row)
        names.update(row)
        refuse_too_many_cells(len(rows) * len(names), title)
    columns = []
    for name in names:
        cells = [row.get(name) for row in rows]
        columns.append((name, clean_cells(cells)))
    return columns


def fields_of(record: Any) -> Mapping[Any, Any] | None:
    """Give the fields of a dict, a dataclass or a named tuple, or None for anything else."""
    if isinstance(record, dict | Mapping):  # the test for a dict is much the quicker
        return record
    if is_dataclass(record) and not isinstance(record, type):
        return asdict(record)
    return record._asdict() if hasattr(record, "_asdict") else None


def _flatten(fields: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each name with its value, such that {"params": {"lr": 1}} gives ("params.lr", 1)."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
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
    return np.fromiter((_clean_cell(value, cell_for_nan) for value in values), dtype=object)


def _clean_cell(value: Any, cell_for_nan: float | None) -> str | float | None:
    """Turn one value into a cell. Anything that is neither a number nor missing becomes text."""
    if type(value) is str:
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
