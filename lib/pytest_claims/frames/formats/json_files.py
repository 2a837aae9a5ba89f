"""Parses JSON and JSON Lines files.

As a rule each object is a row, whether it takes one line or many, and whether or not the objects
stand in a list. A file of one object may also hold whole columns: see `_parse_single_object`.
"""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.frames.formats.columns import ParsedFile
from pytest_claims.frames.formats.nested_rows import parse_nested
from pytest_claims.frames.formats.objects import columns_of_rows, columns_of_table, flatten

_NOT_A_SPACE = re.compile(r"\S")


def parse_json(name: str, text: str, path: str | None) -> ParsedFile:
    """Parse the text of the file `name`. `path` is the user's `rows=`, which leads to the rows."""
    values = list(_decode_values(name, text))
    if path is not None:
        return parse_nested(values, path, name)
    if len(values) == 1 and isinstance(values[0], dict):
        return _parse_single_object(name, values[0])
    return ParsedFile(columns_of_rows(_rows_in(values), name))


def _rows_in(values: list[Any]) -> Iterator[Any]:
    """Yield the rows of a file's values, each of which is a row or a list of rows."""
    for value in values:
        if isinstance(value, list):
            yield from value
        else:
            yield value


def _decode_values(name: str, text: str) -> Iterator[Any]:
    """Decode each of the JSON values that follow each other in the text."""
    decoder = json.JSONDecoder()
    next_character = _NOT_A_SPACE.search(text)
    while next_character:
        start = next_character.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            first_line = text.count("\n", 0, start) + 1
            raise _decoding_error(name, first_line, error) from None
        yield value
        next_character = _NOT_A_SPACE.search(text, end)


def _decoding_error(
    name: str, first_line: int, error: json.JSONDecodeError | RecursionError
) -> ClaimError:
    """Make the error for a value that starts on `first_line` and could not be decoded."""
    if isinstance(error, RecursionError):
        return ClaimError(f"Line {first_line} of {name} is nested too deeply. Save flatter rows.")
    # If the row on line 7 was cut off, the decoder may read on and fail only on line 8, but the
    # message should name line 7. If it fails further down than that, the value spans many lines,
    # and the decoder's own line number is the right one.
    may_be_a_cut_off_row = error.lineno <= first_line + 1
    line = first_line if may_be_a_cut_off_row else error.lineno
    return ClaimError(
        f"Line {line} of {name} is not JSON: {error.msg}. If a crash cut it off, read a copy of "
        "the file without that line."
    )


def _parse_single_object(name: str, data: dict[str, Any]) -> ParsedFile:
    """Parse a file that is one JSON object, which may hold whole columns or a single row.

    It holds columns if pandas' `to_json` has written it, as in {"loss": {"0": 0.3, "1": 0.2}}, or
    if it has only lists, as in {"loss": [0.3, 0.2]}. Anything else, such as {"loss": 0.3}, is one
    row.
    """
    if _is_from_pandas(data):
        table = {column: list(cells.values()) for column, cells in data.items()}
        return ParsedFile(columns_of_table(table, name))
    if _is_lists_of_runs(data):
        return ParsedFile(columns_of_table(_padded(data), name), blanks_are_padding=True)
    hint = _hint_for_one_row(name, data)
    return ParsedFile(columns_of_rows([data], name), missing_column_hint=hint)


def _is_from_pandas(data: dict[str, Any]) -> bool:
    """Tell whether an object has the default form of pandas' `to_json`: {"loss": {"0": 0.3}}."""
    if not data or not all(isinstance(cells, dict) for cells in data.values()):
        return False
    # The keys of each column are the DataFrame's index, which must be numbers and the same in all.
    first_index, *other_indexes = (list(cells) for cells in data.values())
    is_numbered = bool(first_index) and all(label.isdecimal() for label in first_index)
    return is_numbered and all(index == first_index for index in other_indexes)


def _is_lists_of_runs(data: dict[str, Any]) -> bool:
    """Tell whether an object has only lists of plain values: {"maze": [91, 93], "race": [5]}."""
    if not data or not all(isinstance(cells, list) for cells in data.values()):
        return False
    return not any(isinstance(cell, dict | list) for cell in chain.from_iterable(data.values()))


def _padded(lists: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Fill up the shorter lists with None, which stands for no run at all.

    {"a": [1, 2], "b": [3]} gives {"a": [1, 2], "b": [3, None]}.

    A null in the file is a run that has no value. It becomes NaN, so that it is not taken for
    padding.
    """
    length = max(map(len, lists.values()))
    padded = {}
    for column, cells in lists.items():
        with_nan_for_null = [math.nan if cell is None else cell for cell in cells]
        padded[column] = with_nan_for_null + [None] * (length - len(cells))
    return padded


def _hint_for_one_row(name: str, data: dict[str, Any]) -> str:
    """Write the advice for a missing column, when a file's only object was read as one row.

    If the object has a list of objects, as in {"results": [{"loss": 0.3}]}, those are probably the
    rows, and the advice is `rows="results"`.
    """
    for path, value in flatten(data):
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"To read the rows in a list of {name}, give rows={path!r}."
    return (
        f"The file {name} is one object, and so one row. Save a list of rows, as pandas does with "
        'to_json(orient="records").'
    )
