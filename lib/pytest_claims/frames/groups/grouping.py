"""Sorts the rows of a check into groups that depend on each other.

The user names such groups with `group=` or `time=`. A check also tries groupings that the user has
not named, such as by file, and asks about any that would change its verdict. Either way, the groups
are an array with the number of each row's group, from 0 and without gaps.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.column_names import ANY_PREFIX
from pytest_claims.frames.groups import periods, times
from pytest_claims.frames.groups.periods import Periods
from pytest_claims.frames.keys import ColumnRows, count_codes, ranks_of, shared_codes_of
from pytest_claims.frames.pairing import AlignedColumns
from pytest_claims.frames.query import FrameQuery
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.units import noun_of_group

# A grouping that the user has not named: by the values of a column, or by its periods.
GroupBy = str | Periods

# A column with fewer different labels is likelier to be a setting than a sample of groups. It is
# a judgement.
_FEWEST_LABELS = 8
# Names such as "label", "pred_class", "answer_id" or "n_tokens". A test set has its classes by
# design, and a model's answer or a count follows from the result, so these make no groups.
_NAMES_NO_GROUP = re.compile(
    rf"{ANY_PREFIX}(label|class|target|truth|gold|y|true|difficulty|level|pred\w*|answer|output"
    r"|response|count|len|length|size|tokens|time|seconds|ms|score|rating|correct|rank)s?"
    r"([_ ](id|idx|name))?|(n|num)_.*",
    re.IGNORECASE,
)


class SourceRows(NamedTuple):
    """The rows of a reading's frame that some values of a check come from, one for each value."""

    reading: ColumnReading
    rows: Array


def source_rows(
    readings: Sequence[ColumnReading], aligned: AlignedColumns, order: Array | None = None
) -> SourceRows:
    """Give the rows in which to look up the groups of aligned values.

    They are those of the first reading that names groups, or else of the first of all. If the
    caller has rearranged the values, `order` gives their positions.
    """
    with_groups = (reading for reading in readings if reading.query.grouping_columns)
    reading = next(with_groups, readings[0])
    rows = aligned.rows_of[reading.column]
    return SourceRows(reading, rows if order is None else rows[order])


def named_groups(parts: Sequence[SourceRows]) -> Array | None:
    """Give each row's group as the user has named it, by `group=` or `time=`, or else None.

    Each part, such as a task, is cut into its own periods. Their first periods then make one group,
    and so on, since the same days may have affected them all.
    """
    if not any(part.reading.query.time for part in parts):
        return groups_of(parts, parts[0].reading.query.group)
    periods_by_part = []
    for reading, rows in parts:
        query = reading.query
        if not query.time:
            raise ClaimError(
                f"{query.text} has no time=, as other tasks have. Give it to them all."
            )
        ranks = times.ranks_in_time(reading.frame, query.time, rows)
        periods_by_part.append(periods.periods_of(ranks))
    return np.concatenate(periods_by_part)


def noun_of_groups(query: FrameQuery) -> str:
    """Give the word for one of the groups that the user has named, such as "passage"."""
    return "period" if query.time else noun_of_group(query.group)


def time_column(readings: Sequence[ColumnReading]) -> str | None:
    """Give the column that the user has named with `time=`, if any."""
    return next((reading.query.time for reading in readings if reading.query.time), None)


def groups_of(parts: Sequence[SourceRows], columns: Sequence[str]) -> Array | None:
    """Group the rows of all the parts by their cells in these columns.

    Gives None if no columns are given, or if the frame of some part lacks one.
    """
    if not columns:
        return None
    for part in parts:
        if not all(part.reading.frame.spelling(name) for name in columns):
            return None
    keyed_parts = []
    for reading, rows in parts:
        keyed_parts.append(ColumnRows([reading.frame[name] for name in columns], rows))
    return renumbered(np.concatenate(shared_codes_of(keyed_parts)))


def renumbered(labels: Array) -> Array:
    """Number labels from 0 in the order of their appearance: [7, 3, 7, 5] gives [0, 1, 0, 2]."""
    _, first_positions, label_indices = np.unique(labels, return_index=True, return_inverse=True)
    number_of_label = ranks_of(first_positions)
    return np.asarray(number_of_label[label_indices])


def groups_by(parts: Sequence[SourceRows], group_by: GroupBy) -> Array | None:
    """Give each row's group in a grouping that is only tried, or None if a part has no such."""
    if isinstance(group_by, str):
        return groups_of(parts, [group_by])
    periods_by_part = []
    for reading, rows in parts:
        periods_of_part = periods.guessed_periods(reading, rows, group_by.column)
        if periods_of_part is None:
            return None
        periods_by_part.append(periods_of_part)
    return np.concatenate(periods_by_part)


def coarser_groups(source: SourceRows, group_by: GroupBy, named: Array | None) -> Array | None:
    """Group the rows in a way that is only tried, or give None if that could show nothing new.

    To show something, it must make several groups, and fewer than the check counts already.
    `named` are the groups that the user has named, if any.
    """
    groups = groups_by([source], group_by)
    if groups is None:
        return None
    # Periods cut across other groups, so they are compared with the rows instead.
    involves_time = isinstance(group_by, Periods) or bool(source.reading.query.time)
    counted_already = len(source.rows) if named is None or involves_time else count_codes(named)
    return groups if 1 < count_codes(groups) < counted_already else None


def possible_groupings(readings: Sequence[ColumnReading]) -> Iterator[GroupBy]:
    """Yield the groupings that a check should try: first periods of time, and then columns.

    The columns that the check reads are not among them, and nor is any of a reading that the user
    has called independent.
    """
    read_columns = set()
    for reading in readings:
        for name in (reading.column.name, *reading.query.task):
            read_columns.add(reading.frame.spelling(name))
    in_doubt = [reading for reading in readings if not reading.query.independent]

    time_columns: list[str] = []
    for reading in in_doubt:
        time_columns += periods.possible_time_columns(reading)
    for name in dict.fromkeys(time_columns):
        if name not in read_columns:
            yield Periods(name)

    seen = set(read_columns)
    for reading in in_doubt:
        for name in reading.frame.columns:
            if name in seen or name in reading.frame.duplicate_names:
                continue
            seen.add(name)
            if _is_worth_trying(reading, name):
                yield name


def _is_worth_trying(reading: ColumnReading, name: str) -> bool:
    """Tell whether a column may group the rows: the file, a seed, a `by`, or many labels."""
    by = {reading.frame.spelling(column) for column in reading.query.by}
    if name == "file" or name in by or "seed" in name.lower():
        return True
    cells = reading.frame.columns[name]
    if not may_hold_groups(name, cells):
        return False
    return len(cells.distinct(reading.counted_rows)) >= _FEWEST_LABELS


def may_hold_groups(name: str, cells: ColumnCells) -> bool:
    """Tell whether a column holds texts or whole numbers, and is not named as a class or result."""
    if _NAMES_NO_GROUP.fullmatch(name):
        return False
    return bool(cells.texts) or not cells.has_fractions()
