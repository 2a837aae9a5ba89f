"""Sorts the rows of a check into groups that depend on each other.

The user names such groups with `group=` or `time=`. A check also tries groupings that the user has
not named, such as by file. If one of those would change its verdict, it stops and asks the user.
Either way, the groups are an array with the number of each row's group, from 0 and without gaps.

Several functions take `parts`: one `SourceRows` for each task or side of a check. They give one
array, with the rows of the first part, then those of the second, and so on.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.column_names import ANY_PREFIX
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.groups import periods, times
from pytest_claims.frames.groups.periods import Periods
from pytest_claims.frames.keys import ColumnRows, count_codes, shared_codes_of
from pytest_claims.frames.pairing import AlignedColumns
from pytest_claims.frames.query import FrameQuery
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
    """The frame's row behind each value of one task or side of a check.

    The value at position i comes from row `rows[i]` of `reading.frame`. A group is looked up there.
    """

    reading: ColumnReading
    rows: Array


def source_rows(
    readings: Sequence[ColumnReading], aligned: AlignedColumns, order: Array | None = None
) -> SourceRows:
    """Give the row that each aligned value comes from, so that its group can be looked up.

    If the caller has rearranged the values, as in `values[order]`, the rows are rearranged alike.
    """
    # The readings are paired, so any of them has a row for every value. But only one that has
    # `group=` or `time=` says which columns hold the groups, so that one is preferred.
    reading = _reading_that_names_groups(readings) or readings[0]
    rows = aligned.rows_of[reading.column]
    return SourceRows(reading, rows if order is None else rows[order])


def _reading_that_names_groups(readings: Sequence[ColumnReading]) -> ColumnReading | None:
    """Find the first reading that has `group=` or `time=`."""
    return next((reading for reading in readings if reading.query.grouping_columns), None)


def named_groups(parts: Sequence[SourceRows]) -> Array | None:
    """Give each row the number of its group, by the user's `group=` or `time=`.

    With `group="passage"`, rows about the passages [a, b, a] give [0, 1, 0]. The first part's
    `group=` is used for all the parts. Gives None if the user has named no groups, or if some part
    lacks their columns.
    """
    if any(part.reading.query.time for part in parts):
        return _named_periods(parts)
    return groups_from_columns(parts, parts[0].reading.query.group)


def _named_periods(parts: Sequence[SourceRows]) -> Array:
    """Give each row's period by the column `time=`, and refuse if some part has no `time=`.

    Each part is cut into periods by itself, and numbers them from 0. So period 0 of one task is in
    the same group as period 0 of another, since the same days may have affected both.
    """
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


def groups_from_columns(parts: Sequence[SourceRows], columns: Sequence[str]) -> Array | None:
    """Group the rows of all the parts by their cells in these columns.

    Gives None if no columns are given, or if the frame of some part lacks one.
    """
    if not columns:
        return None
    for part in parts:
        if not all(part.reading.frame.has_column(name) for name in columns):
            return None
    rows_by_part = []
    for reading, rows in parts:
        rows_by_part.append(ColumnRows([reading.frame[name] for name in columns], rows))
    codes = np.concatenate(shared_codes_of(rows_by_part))  # equal for equal cells, in any part
    return renumbered(codes)  # so that the groups are numbered in the order of their first rows


def renumbered(labels: Array) -> Array:
    """Number labels from 0 in the order of their appearance: [7, 3, 7, 5] gives [0, 1, 0, 2]."""
    label_list = labels.tolist()
    number_of_label = {label: number for number, label in enumerate(dict.fromkeys(label_list))}
    return np.array([number_of_label[label] for label in label_list], dtype=int)


def unnamed_groups_by(parts: Sequence[SourceRows], group_by: GroupBy) -> Array | None:
    """Give each row the number of its group under `group_by`, which the user has not named.

    `group_by` is one of the `possible_groupings`: a column, such as "file", or the periods of one,
    such as `Periods("date")`. Gives None if some part can't be grouped in that way.
    """
    if isinstance(group_by, str):
        return groups_from_columns(parts, [group_by])
    return _guessed_periods(parts, group_by.column)


def _guessed_periods(parts: Sequence[SourceRows], column: str) -> Array | None:
    """Give each row's period by this column, or None if some part has no times in it."""
    periods_by_part = []
    for reading, rows in parts:
        periods_of_part = periods.guessed_periods(reading, rows, column)
        if periods_of_part is None:
            return None
        periods_by_part.append(periods_of_part)
    return np.concatenate(periods_by_part)


def coarser_groups(source: SourceRows, group_by: GroupBy, named: Array | None) -> Array | None:
    """Give each row's group under `group_by`, if that leaves fewer observations than there are now.

    100 rows in 5 files give 5 groups. Gives None if the grouping merges nothing, if it leaves only
    one group, or if the rows can't be grouped in that way. `named` has each row's group by the
    user's own `group=` or `time=`, if any.
    """
    groups = unnamed_groups_by([source], group_by)
    if groups is None:
        return None
    count_to_undercut = _count_observations(source, group_by, named)
    return groups if 2 <= count_codes(groups) < count_to_undercut else None


def _count_observations(source: SourceRows, group_by: GroupBy, named: Array | None) -> int:
    """Count the observations that `group_by` must reduce, in order to be worth trying.

    They are the user's groups, if there are any, and otherwise the rows. But periods cut across
    other groups, and so can't be compared with them by their number. If either grouping is by
    periods, it is therefore enough to merge some rows.
    """
    either_are_periods = isinstance(group_by, Periods) or bool(source.reading.query.time)
    if named is None or either_are_periods:
        return len(source.rows)
    return count_codes(named)


def possible_groupings(readings: Sequence[ColumnReading]) -> Iterator[GroupBy]:
    """Yield each way in which the rows might be grouped, though the user has not said so.

    Periods of time come first, such as `Periods("date")`, and then columns, such as "file".
    """
    # Grouping by the compared values themselves would always seem to show a dependence. Grouping
    # by task adds nothing, since the check tells tasks apart already.
    skipped = _value_and_task_columns(readings)
    # With `independent=True`, the user has vouched that a reading's rows have no groups.
    in_doubt = [reading for reading in readings if not reading.query.independent]
    yield from _periods_to_try(in_doubt, skipped)
    yield from _columns_to_try(in_doubt, skipped)


def _value_and_task_columns(readings: Sequence[ColumnReading]) -> set[str]:
    """Name the columns that hold the check's values or its tasks."""
    names = set()
    for reading in readings:
        names |= {reading.value_column, *reading.task_columns}
    return names


def _periods_to_try(readings: list[ColumnReading], skipped: set[str]) -> Iterator[Periods]:
    """Yield the periods of each column that seems to hold times, once, unless it is `skipped`."""
    time_columns: list[str] = []
    for reading in readings:
        time_columns += periods.possible_time_columns(reading)
    for name in dict.fromkeys(time_columns):
        if name not in skipped:
            yield Periods(name)


def _columns_to_try(readings: list[ColumnReading], skipped: set[str]) -> Iterator[str]:
    """Yield each column that may hold groups, unless it is `skipped`.

    A column is judged once, by the first reading that has it.
    """
    first_reading_with: dict[str, ColumnReading] = {}
    for reading in readings:
        for name in reading.frame.unambiguous_names:
            first_reading_with.setdefault(name, reading)
    for name, reading in first_reading_with.items():
        if name not in skipped and _is_worth_trying(reading, name):
            yield name


def _is_worth_trying(reading: ColumnReading, name: str) -> bool:
    """Tell whether a column may sort the rows into groups that depend on each other.

    Rows of one file, of one seed or of one value of `by=` may well come from the same run, so those
    columns are always tried. Any other must hold texts or whole numbers, and at least
    `_FEWEST_LABELS` different ones.
    """
    if name == "file" or name in reading.by_columns or "seed" in name.lower():
        return True
    cells = reading.frame.columns[name]
    if not may_hold_groups(name, cells):
        return False
    return len(cells.distinct(reading.counted_rows)) >= _FEWEST_LABELS


def may_hold_groups(name: str, cells: ColumnCells) -> bool:
    """Tell whether a column holds texts or whole numbers, and is not named as a class or result."""
    if _NAMES_NO_GROUP.fullmatch(name):
        return False
    return cells.has_text or cells.are_whole_numbers
