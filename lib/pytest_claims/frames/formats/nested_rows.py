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
    """One JSON object that the path passes through or ends at, with its fields as cells.

    The field through which the path goes on is left out: in the module's example, the outermost
    object has the cell "tool", and not "results". Objects are compared by identity, so two with
    equal cells are still different.
    """

    cells: dict[str, object]


# A row is made of the objects that the path has passed, by their depth. The first row of the
# example is {0: {"tool": "zip"}, 1: {"level": 1}, 2: {"times": 3}}.
_Row = dict[int, _Object]

_NO_OBJECT = _Object({})
_MAX_KEYS_LISTED = 20  # in a message


def parse_nested(data: object, path: str, name: str) -> ParsedFile:
    """Give the rows at the end of a dotted path into `data`, which messages call `name`."""
    keys = path.split(".")
    end_depth = len(keys)  # the depth of the objects at the path's end
    rows = list(_rows_below(data, keys, depth=0, above={}))
    depth_of_column = _deepest_depth_of_each_field(rows)
    refuse_too_many_cells(len(rows) * len(depth_of_column), name)
    columns = [
        _column(rows, field, depth, is_above_the_rows=depth < end_depth)
        for field, depth in depth_of_column.items()
    ]
    some_row_reaches_the_end = any(end_depth in row for row in rows)
    dead_end = None if some_row_reaches_the_end else _describe_dead_end(rows, path, name)
    return ParsedFile(columns, dead_end=dead_end)


def _rows_below(value: Any, keys: list[str], depth: int, above: _Row) -> Iterator[_Row]:
    """Follow the rest of the path down from `value`, and yield the rows that it leads to.

    `keys` is the whole path, of which the first `depth` keys have led to `value`. `above` has the
    objects that were passed on the way, and every row starts as a copy of it.
    """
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
    above_next = above | {depth: _make_object(other_fields)}
    next_depth = depth + len(next_key.split("."))  # "eval.f1" uses up two of the path's keys
    yield from _rows_below(fields[next_key], keys, next_depth, above_next)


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
        distinct_objects = dict.fromkeys(_objects_at(rows, depth))  # many rows may share one
        for each_object in distinct_objects:
            for field in each_object.cells:
                depth_of_field.setdefault(field, depth)
    return depth_of_field


def _column(rows: list[_Row], field: str, depth: int, *, is_above_the_rows: bool) -> Column:
    """Make the column of one field, which each row takes from its object at this depth.

    If those objects stand above the path's end, several rows may share one, and so have copies of
    one value. The column's `copied_from` then shows which rows those are.
    """
    objects = _objects_at(rows, depth)
    cells = np.fromiter((each.cells.get(field) for each in objects), dtype=object)
    if not is_above_the_rows:
        return Column(field, cells)
    # Any number will do that the rows of one object share. This gives the index of their last.
    number_of_object = {each: number for number, each in enumerate(objects)}
    return Column(field, cells, copied_from=np.array([number_of_object[each] for each in objects]))


def _describe_dead_end(rows: list[_Row], path: str, name: str) -> str:
    """Write the error message for a path that leads to no rows, with the keys where it ends."""
    message = f"The path {path!r}, which rows= asks for, leads to no rows in {name}."
    furthest_row = max(rows, key=len)  # the one that has passed the most objects
    if not furthest_row:  # the data hold no object whose keys could be listed
        return message
    greatest_depth = max(furthest_row.keys())
    last_object = furthest_row[greatest_depth]
    # A nested field such as "params.lr" is listed by its key in the object, "params".
    keys = dict.fromkeys(field.partition(".")[0] for field in last_object.cells)
    listed = ", ".join(map(repr, islice(keys, _MAX_KEYS_LISTED)))
    return f"{message} The last object on it has {listed or 'nothing else'}."
