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
    """Return a digest of what was read from each frame, by the frame's title, such as its path."""
    parts_by_title: dict[str, list[str]] = defaultdict(list)
    for reading in readings:
        rows = reading.counted_rows
        query = reading.query
        parts = parts_by_title[reading.frame.title]
        parts.append(_digest_values(reading.cells, rows))
        for name in (*query.by, *query.grouping_columns, *query.task):
            parts.append(_digest_as_text(reading.frame[name], rows))
    return {title: sha(parts)[:_DIGEST_LENGTH] for title, parts in parts_by_title.items()}


def array_digests(values_by_column: Mapping[ColumnQuery, Array]) -> dict[str, str]:
    """Return the digests for a curve, which reads an array of numbers from each column.

    They are by the text of each column's query, such as "recorded('log.csv')".
    """
    parts_by_query: dict[str, list[str]] = defaultdict(list)
    for column, values in values_by_column.items():
        parts_by_query[column.frame.text].append(sha(values.tolist()))
    return {query: sha(parts)[:_DIGEST_LENGTH] for query, parts in parts_by_query.items()}


def _digest_values(cells: ColumnCells, rows: Array) -> str:
    """Digest the cells that a check computes with: as numbers if they are, which is quicker."""
    if cells.texts:
        return _digest_as_text(cells, rows)
    return sha(cells.numbers[rows].tobytes())


def _digest_as_text(cells: ColumnCells, rows: Array) -> str:
    """Digest some cells as they were saved."""
    return sha(cells.raw[rows].tolist())
