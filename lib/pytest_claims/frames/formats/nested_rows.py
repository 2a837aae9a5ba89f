"""Follows the path that was given as `rows=` down into nested objects and lists.

With `rows="results.times"`, the object

    {"tool": "zip", "results": [{"level": 1, "times": [3, 4]}, {"level": 9, "times": [8]}]}

gives three rows, with the columns `times` (3, 4, 8), `level` (1, 1, 9) and `tool`. So each row gets
a copy of the fields of the objects above it.

An object's *depth* is the number of the path's keys that lead to it. Where objects of several
depths have a field of one name, the deepest make the column. A row that lacks the field is then
blank, and does not get the value from above, which is often the mean of the rows.

Where the path breaks off, or leads to an empty list, there is one row with only the fields above.
So a run that has saved no results is noticed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from pytest_claims.frames.formats.columns import Column, ParsedFile, refuse_too_many_cells
from pytest_claims.frames.formats.objects import clean_cell, fields_of, flatten


@dataclass(frozen=True, eq=False)
class _Object:
    """One object on the path, with its fields as cells. The path's next key is not among them."""

    cells: dict[str, object]


# A row is made of the objects that the path has passed, by their depth. The first row of the
# example is {0: {"tool": "zip"}, 1: {"level": 1}, 2: {"times": 3}}.
_Row = dict[int, _Object]

_NO_OBJECT = _Object({})
_MAX_KEYS_LISTED = 20  # in a message


def parse_nested(data: object, path: str, name: str) -> ParsedFile:
    """Give the rows at the end of a dotted path into `data`, which messages call `name`."""
    keys = path.split(".")
    rows = list(_rows_below(data, keys, depth=0, above={}))
    depth_of_column = _deepest_depth_of_each_field(rows)
    refuse_too_many_cells(len(rows) * len(depth_of_column), name)
    columns = [
        _column(rows, field, depth, is_above_the_rows=depth < len(keys))
        for field, depth in depth_of_column.items()
    ]
    reaches_its_end = any(len(keys) in row for row in rows)
    dead_end = None if reaches_its_end else _describe_dead_end(rows, path, name)
    return ParsedFile(columns, dead_end=dead_end)


def _rows_below(value: Any, keys: list[str], depth: int, above: _Row) -> Iterator[_Row]:
    """Yield the rows in a value. The first `depth` keys led to it, past the objects `above`."""
    fields = fields_of(value)
    if fields is not None:
        yield from _rows_of_object(fields, keys, depth, above)
    elif _is_a_list(value):
        yield from _rows_of_list(value, keys, depth, above)
    elif depth == len(keys):  # a plain value at the path's end
        yield above | {depth: _make_object({keys[-1]: value})}
    else:  # the path breaks off
        yield above


def _rows_of_list(items: Sequence[Any], keys: list[str], depth: int, above: _Row) -> Iterator[_Row]:
    """Yield the rows in each item of a list. An empty list gives a row of the objects above."""
    if len(items) == 0:
        yield above
    for item in items:
        yield from _rows_below(item, keys, depth, above)


def _rows_of_object(
    fields: Mapping[Any, Any], keys: list[str], depth: int, above: _Row
) -> Iterator[_Row]:
    """Yield the rows under an object's next key. If there is no such key, the object is the row."""
    next_key = _next_key(fields, keys[depth:])
    if next_key is None:
        yield above | {depth: _make_object(fields)}
        return
    other_fields = {name: value for name, value in fields.items() if name != next_key}
    passed = above | {depth: _make_object(other_fields)}
    next_depth = depth + len(next_key.split("."))
    yield from _rows_below(fields[next_key], keys, next_depth, passed)


def _next_key(fields: Mapping[Any, Any], remaining_keys: list[str]) -> str | None:
    """Find the object's key with which the path goes on, if there is one.

    A key may have dots in it. For the keys ["eval", "f1"], "eval.f1" is tried before "eval".
    """
    for count in range(len(remaining_keys), 0, -1):
        key = ".".join(remaining_keys[:count])
        if key in fields:
            return key
    return None


def _is_a_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _make_object(fields: Mapping[Any, Any]) -> _Object:
    return _Object({name: clean_cell(value) for name, value in flatten(fields)})


def _objects_at(rows: list[_Row], depth: int) -> list[_Object]:
    """List each row's object of this depth."""
    return [row.get(depth, _NO_OBJECT) for row in rows]


def _deepest_depth_of_each_field(rows: list[_Row]) -> dict[str, int]:
    """Map each field's name to the greatest depth at which it occurs, the deepest fields first."""
    depths = {depth for row in rows for depth in row}
    depth_of_field: dict[str, int] = {}
    for depth in sorted(depths, reverse=True):
        for each_object in dict.fromkeys(_objects_at(rows, depth)):
            for field in each_object.cells:
                depth_of_field.setdefault(field, depth)
    return depth_of_field


def _column(rows: list[_Row], field: str, depth: int, *, is_above_the_rows: bool) -> Column:
    """Make a column of a field of the objects at this depth."""
    objects = _objects_at(rows, depth)
    cells = np.fromiter((each.cells.get(field) for each in objects), dtype=object)
    if not is_above_the_rows:
        return Column(field, cells)
    # Each object is known by the number of the last row under it.
    number_of_object = {each: number for number, each in enumerate(objects)}
    return Column(field, cells, copied_from=np.array([number_of_object[each] for each in objects]))


def _describe_dead_end(rows: list[_Row], path: str, name: str) -> str:
    """Write the error message for a path that leads to no rows, with the keys where it ends."""
    message = f"The path {path!r}, which rows= asks for, leads to no rows in {name}."
    longest_row = max(rows, key=len)
    if not longest_row:
        return message
    last_object = longest_row[max(longest_row)]
    keys = dict.fromkeys(field.partition(".")[0] for field in last_object.cells)
    listed = ", ".join(map(repr, islice(keys, _MAX_KEYS_LISTED)))
    return f"{message} The last object on it has {listed or 'nothing else'}."
