"""Columns whose values may group the rows of a check, so that the rows are not independent."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups import periods, times
from pytest_claims.frames.groups.periods import Periods
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, ColumnCells
from pytest_claims.frames.pairing import AlignedColumns
from pytest_claims.frames.query import FrameQuery
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.units import noun_of_group

# A way to group rows that the author has not named: by a column's values, or by its periods.
GroupBy = str | Periods

_MIN_LABELS = 8
# A test set has its classes by design, and a model's answer or a count follows from the result.
_NO_GROUP = re.compile(
    r"(.*[/_. ])?(label|class|target|truth|gold|y|true|difficulty|level|pred\w*|answer|output"
    r"|response|count|len|length|size|tokens|time|seconds|ms|score|rating|correct|rank)s?"
    r"([_ ](id|idx|name))?|(n|num)_.*",
    re.IGNORECASE,
)


class SourceRows(NamedTuple):
    """The rows of one frame that stand behind some of a check's values, in their order."""

    reading: ColumnReading
    rows: Array


def source_rows(
    readings: Sequence[ColumnReading], sample: AlignedColumns, order: Array | None = None
) -> SourceRows:
    """Of paired tables, the one that names the groups speaks for all."""
    reading = max(readings, key=lambda reading: bool(reading.query.grouping_columns))
    rows = sample.rows_of[reading.column]
    return SourceRows(reading, rows if order is None else rows[order])


def named_groups(parts: Sequence[SourceRows]) -> Array | None:
    """Give each row's group as the author has named it, by `group=` or `time=`, or else None.

    Each part, such as a task, is cut into its own periods. Their first periods then make one group,
    and so on, since the same days may have affected them all.
    """
    frames = [reading.query for reading, _ in parts]
    if not any(frame.time for frame in frames):
        return groups_of(parts, frames[0].group)
    found = []
    for reading, rows in parts:
        frame = reading.query
        if not frame.time:
            raise ClaimError(
                f"{frame.text} has no time=, as other tasks have. Give it to them all."
            )
        found.append(periods.periods_of(times.ranks_in_time(reading.frame, frame.time, rows)))
    return np.concatenate(found)


def noun_of_groups(frame: FrameQuery) -> str:
    """Give the word for one of the groups that the author has named, such as "passage"."""
    return "period" if frame.time else noun_of_group(frame.group)


def time_column(readings: Sequence[ColumnReading]) -> str | None:
    """Give the column that the author has named with `time=`, if any."""
    return next((r.query.time for r in readings if r.query.time), None)


def groups_by(parts: Sequence[SourceRows], group_by: GroupBy) -> Array | None:
    """Give each row's group in a grouping that is only tried, or None if a part lacks it."""
    if isinstance(group_by, str):
        return groups_of(parts, [group_by])
    found = []
    for reading, rows in parts:
        own = periods.guessed_periods(reading, rows, group_by.column)
        if own is None:
            return None
        found.append(own)
    return np.concatenate(found)


def groups_of(parts: Sequence[SourceRows], columns: Sequence[str]) -> Array | None:
    """Each row's group, numbered as they turn up. None if a column is lacking."""
    frames = [reading.frame for reading, _ in parts]
    if not columns or not all(frame.spelling(name) for frame in frames for name in columns):
        return None
    keys = [[(reading.frame[name], rows) for reading, rows in parts] for name in columns]
    return renumbered(codes_of(keys, np.zeros(sum(len(rows) for _, rows in parts), int)))


def coarser_groups(source: SourceRows, group_by: GroupBy, named: Array | None) -> Array | None:
    """Group the rows in this way, or return None if that can't show more than `named` does.

    It can if it makes several groups, and fewer than the named ones, or else than the rows.
    Periods cut across other groups, so where either grouping is by time, only the rows count.
    """
    groups = groups_by([source], group_by)
    cuts_across = isinstance(group_by, Periods) or source.reading.query.time
    units = len(source.rows) if named is None or cuts_across else named.max() + 1
    return groups if groups is not None and 1 < groups.max() + 1 < units else None


def renumbered(codes: Array) -> Array:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def possible_groupings(readings: Sequence[ColumnReading]) -> Iterator[GroupBy]:
    """List the groupings to ask about, among the columns that the check does not read.

    These are the periods of any dates, the file, the seed, the columns of `by`, and other labels.
    """
    read = {r.frame.spelling(name) for r in readings for name in (r.column.name, *r.query.task)}
    doubted = [reading for reading in readings if not reading.query.independent]
    dated = dict.fromkeys(name for reading in doubted for name in periods.possible_times(reading))
    yield from (Periods(name) for name in dated if name not in read)
    seen = set(read)
    for reading in doubted:
        by = {reading.frame.spelling(name) for name in reading.query.by}
        for name, cells in reading.frame.columns.items():
            if name in seen or name in reading.frame.ambiguous:
                continue
            seen.add(name)
            is_named = name == "file" or name in by or "seed" in name.lower()
            if is_named or (
                _are_labels(name, cells)
                and len(set(cells.raw[reading.counted_rows])) >= _MIN_LABELS
            ):
                yield name


def _are_labels(name: str, cells: ColumnCells) -> bool:
    return not _NO_GROUP.fullmatch(name) and bool(cells.texts or not (cells.numbers % 1 > 0).any())
