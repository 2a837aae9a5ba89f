"""Columns whose values may group the rows of a check, so that the rows are not independent."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames import periods, times
from pytest_claims.frames.frame import Frame
from pytest_claims.frames.independence import depends_on
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, Cells
from pytest_claims.frames.pairing import Sample
from pytest_claims.frames.periods import Periods
from pytest_claims.frames.reading import ChosenColumn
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

    reading: ChosenColumn
    rows: Array


def source_rows(
    readings: Sequence[ChosenColumn], sample: Sample, order: Array | None = None
) -> SourceRows:
    """Of paired tables, the one that names the groups speaks for all."""
    reading = max(readings, key=lambda reading: bool(reading.column.frame.grouping_columns))
    rows = sample.rows_of[reading.column]
    return SourceRows(reading, rows if order is None else rows[order])


def named_groups(parts: Sequence[SourceRows]) -> Array | None:
    """Give each row's group as the author has named it, by `group=` or `time=`, or else None.

    Each part, such as a task, is cut into its own periods. Their first periods then make one group,
    and so on, since the same days may have affected them all.
    """
    frames = [reading.column.frame for reading, _ in parts]
    if not any(frame.time for frame in frames):
        return groups_of(parts, frames[0].group)
    found = []
    for reading, rows in parts:
        frame = reading.column.frame
        if not frame.time:
            raise ClaimError(
                f"{frame.text} has no time=, as other tasks have. Give it to them all."
            )
        found.append(periods.periods_of(times.ranks_in_time(reading.rows, frame.time, rows)))
    return np.concatenate(found)


def noun_of_groups(frame: Frame) -> str:
    """Give the word for one of the groups that the author has named, such as "passage"."""
    return "period" if frame.time else noun_of_group(frame.group)


def time_column(readings: Sequence[ChosenColumn]) -> str | None:
    """Give the column that the author has named with `time=`, if any."""
    return next((r.column.frame.time for r in readings if r.column.frame.time), None)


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
    frames = [reading.rows for reading, _ in parts]
    if not columns or not all(frame.spelling(name) for frame in frames for name in columns):
        return None
    keys = [[(reading.rows[name], rows) for reading, rows in parts] for name in columns]
    return renumbered(codes_of(keys, np.zeros(sum(len(rows) for _, rows in parts), int)))


def coarser_groups(source: SourceRows, group_by: GroupBy, named: Array | None) -> Array | None:
    """Group the rows in this way, or return None if that can't show more than `named` does.

    It can if it makes several groups, and fewer than the named ones, or else than the rows.
    Periods cut across other groups, so where either grouping is by time, only the rows count.
    """
    groups = groups_by([source], group_by)
    cuts_across = isinstance(group_by, Periods) or source.reading.column.frame.time
    units = len(source.rows) if named is None or cuts_across else named.max() + 1
    return groups if groups is not None and 1 < groups.max() + 1 < units else None


def renumbered(codes: Array) -> Array:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def possible_groups(readings: Sequence[ChosenColumn]) -> Iterator[GroupBy]:
    """List the groupings to ask about, among the columns that the check does not read.

    These are the periods of any dates, the file, the seed, the columns of `by`, and other labels.
    """
    read = {
        r.rows.spelling(name) for r in readings for name in (r.column.name, *r.column.frame.task)
    }
    doubted = [reading for reading in readings if not reading.column.frame.independent]
    dated = dict.fromkeys(name for reading in doubted for name in periods.possible_times(reading))
    yield from (Periods(name) for name in dated if name not in read)
    seen = set(read)
    for reading in doubted:
        by = {reading.rows.spelling(name) for name in reading.column.frame.by}
        for name, cells in reading.rows.columns.items():
            if name in seen or name in reading.rows.ambiguous:
                continue
            seen.add(name)
            is_named = name == "file" or name in by or "seed" in name.lower()
            if is_named or (
                _are_labels(name, cells) and len(set(cells.raw[reading.kept])) >= _MIN_LABELS
            ):
                yield name


def _are_labels(name: str, cells: Cells) -> bool:
    return not _NO_GROUP.fullmatch(name) and bool(cells.texts or not (cells.numbers % 1 > 0).any())


def refuse_other_members(ours: ChosenColumn, theirs: ChosenColumn) -> None:
    """Of two sides whose averages are compared: one may lack a kind of row that matters."""
    frames = ours.column.frame, theirs.column.frame
    if any(frame.independent for frame in frames) or ours.rows[ours.column.name].texts:
        return
    parts, split = [SourceRows(r, r.kept) for r in (ours, theirs)], len(ours.kept)
    keys = groups_of(parts, frames[0].by) if all(frame.average for frame in frames) else None
    keys = np.zeros(split + len(theirs.kept), int) if keys is None else keys
    x = np.concatenate([r.rows[r.column.name].numbers[r.kept] for r in (ours, theirs)])
    sides = 2 * keys + (np.arange(len(keys)) >= split)
    read = {ours.rows.spelling(r.column.name) for r in (ours, theirs)}
    for name in (n for n in ours.rows.columns if n not in read and n not in ours.rows.ambiguous):
        cells = ours.rows[name]
        if (
            name == "file"
            or not _are_labels(name, cells)
            or (labels := groups_of(parts, [name])) is None
        ):
            continue
        members = keys * (labels.max() + 1) + labels
        is_shared = np.isin(members, np.intersect1d(members[:split], members[split:]))
        # Of many labels, two samples have different ones by chance.
        lacking = ~is_shared & (np.bincount(labels[~is_shared], minlength=len(labels))[labels] >= 3)
        if is_shared.any() and lacking.any() and depends_on(x, labels, sides):
            has, lacks = (
                (ours, theirs) if (place := int(lacking.argmax())) < split else (theirs, ours)
            )
            row = has.kept[place if place < split else place - split]
            raise ClaimError(
                f"{lacks.column.frame.text} lacks rows with {name}={has.rows[name].raw[row]!r} "
                f"that the other side has, such as {has.rows.place(row)}, and the results "
                f"depend on {name!r}. The two averages would be over different things. Add the "
                "missing rows, leave those out with .where, or give recorded independent=True."
            )
