"""JSON and JSON Lines files. Each object is a row, whether it takes one line or many."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.frames.choosing.trainer_state import with_best_checkpoint
from pytest_claims.frames.formats.columns import FileColumns
from pytest_claims.frames.formats.objects import columns_of_records, columns_of_table

_SPACE = re.compile(r"\s*")


def read(name: str, text: str, key: str | None) -> tuple[FileColumns, list[str], bool]:
    """The columns, hints for a column that is not among them, and whether they are lists of runs.

    `key` names a list of rows.
    """
    values = list(_values(name, text))
    if key is not None:
        return (
            columns_of_records((row for v in values for row in _listed(name, v, key)), name),
            [],
            False,
        )
    if len(values) != 1 or not isinstance(only := values[0], dict):
        rows = (row for value in values for row in (value if isinstance(value, list) else [value]))
        return columns_of_records(rows, name), [], False
    if _is_from_pandas(only):
        return (
            columns_of_table({n: list(column.values()) for n, column in only.items()}, name),
            [],
            False,
        )
    if columns := _lists_of_runs(only):
        length = max(map(len, columns.values()))
        padded = {n: column + [None] * (length - len(column)) for n, column in columns.items()}
        return columns_of_table(padded, name), [], True
    lists = [n for n, v in only.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    hint = (
        f"{name} is one object, and so one row. Save a list of rows, as pandas does with "
        'to_json(orient="records").'
    )
    if lists:
        hint = f"To read the rows in a list of {name}, give rows={lists[0]!r}."
    return columns_of_records(values, name), [hint], False


def _values(name: str, text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        try:
            value, position = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            line = text.count("\n", 0, start) + 1
            if isinstance(error, RecursionError):
                raise ClaimError(f"Line {line} of {name} is nested too deeply.") from None
            # A row that was cut off is found out only on the next line.
            line = error.lineno if error.lineno > line + 1 else line
            raise ClaimError(f"Line {line} of {name} is not JSON: {error.msg}.") from None
        yield value


def _listed(name: str, value: Any, key: str) -> list[Any]:
    if not isinstance(value, dict) or not isinstance(found := value.get(key), list):
        raise ClaimError(f"{name} has no list named {key!r}, which rows= asks for.")
    return with_best_checkpoint(value, found)


def _lists_of_runs(frame: dict[str, Any]) -> dict[str, list[Any]]:
    """Of an object such as {"maze": [91, 93], "race": [5, 6, 5]}. Empty for any other."""
    are_lists = all(isinstance(column, list) for column in frame.values())
    is_flat = are_lists and not any(isinstance(v, dict | list) for c in frame.values() for v in c)
    return {n: [math.nan if v is None else v for v in c] for n, c in frame.items() if is_flat}


def _is_from_pandas(frame: dict[str, Any]) -> bool:
    """Its default form is {column: {row number: value}}."""
    numbers = [list(column) if isinstance(column, dict) else [] for column in frame.values()]
    is_numbered = bool(numbers and numbers[0]) and all(map(str.isdecimal, numbers[0]))
    return is_numbered and all(each == numbers[0] for each in numbers)
