"""Digesting the recorded rows that a check has read, so that a history can say when they change.

Only what can affect the check counts: the counted rows, in the columns that its query names. So
another method's rows may be added to a file without a change to this check's digest.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pytest_claims.digest import sha
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.frames.reading import ColumnReading

_DIGEST_LENGTH = 8


def content_digests(readings: Sequence[ColumnReading]) -> dict[str, str]:
    """Digest what a check has read from each frame, as in {"runs.csv": "3fa2b81c"}.

    A digest covers the values of the counted rows, and their cells in the columns that say which
    run, group or task a row belongs to.
    """
    digests_by_title: dict[str, list[str]] = defaultdict(list)
    for reading in readings:
        digests_by_title[reading.frame.title] += _digests_of_columns(reading)
    return {title: sha(digests)[:_DIGEST_LENGTH] for title, digests in digests_by_title.items()}


def _digests_of_columns(reading: ColumnReading) -> list[str]:
    """Digest the counted rows: in the column of values, and in each column that labels them."""
    rows = reading.counted_rows
    query = reading.query
    digests = [_digest_values(reading.cells, rows)]
    for name in (*query.by, *query.grouping_columns, *query.task):
        digests.append(_digest_as_text(reading.frame[name], rows))
    return digests


def array_digests(values_by_column: Mapping[ColumnQuery, Array]) -> dict[str, str]:
    """Digest the arrays of numbers that a curve has read from the columns of its logs.

    The columns of one query share a digest, as in {"recorded('log.csv')": "3fa2b81c"}.
    """
    digests_by_query: dict[str, list[str]] = defaultdict(list)
    for column, values in values_by_column.items():
        digests_by_query[column.frame_query.text].append(sha(values.tolist()))
    return {query: sha(digests)[:_DIGEST_LENGTH] for query, digests in digests_by_query.items()}


def _digest_values(cells: ColumnCells, rows: Array) -> str:
    """Digest the cells that a check computes with.

    A column without any text is digested as an array of numbers, which is quicker.
    """
    has_text = bool(cells.texts)
    if has_text:
        return _digest_as_text(cells, rows)
    return sha(cells.numbers[rows].tobytes())


def _digest_as_text(cells: ColumnCells, rows: Array) -> str:
    """Digest some cells as they were saved."""
    return sha(cells.raw[rows].tolist())
