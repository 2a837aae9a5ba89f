"""Columns whose values may group the rows of a check, so that the rows are not independent."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.independence import depends_on
from pytest_claims.frames.keys import codes_of
from pytest_claims.frames.loaded import Array, Cells
from pytest_claims.frames.pairing import Sample
from pytest_claims.frames.reading import ChosenColumn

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
    reading = max(readings, key=lambda reading: bool(reading.column.frame.group))
    rows = sample.rows_of[reading.column]
    return SourceRows(reading, rows if order is None else rows[order])


def groups_of(parts: Sequence[SourceRows], columns: Sequence[str]) -> Array | None:
    """Each row's group, numbered as they turn up. None if a column is lacking."""
    frames = [reading.rows for reading, _ in parts]
    if not columns or not all(frame.spelling(name) for frame in frames for name in columns):
        return None
    keys = [[(reading.rows[name], rows) for reading, rows in parts] for name in columns]
    return renumbered(codes_of(keys, np.zeros(sum(len(rows) for _, rows in parts), int)))


def coarser_groups(source: SourceRows, column: str, named: Array | None) -> Array | None:
    """By this column, if it makes several, and fewer than the `named` groups or else the rows."""
    groups = groups_of([source], [column])
    units = len(source.rows) if named is None else named.max() + 1
    return groups if groups is not None and 1 < groups.max() + 1 < units else None


def renumbered(codes: Array) -> Array:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def possible_groups(readings: Sequence[ChosenColumn]) -> Iterator[str]:
    """The file, the seed, the columns of `by`, and other labels that the check does not read."""
    read = {
        r.rows.spelling(name) for r in readings for name in (r.column.name, *r.column.frame.task)
    }
    seen = set(read)
    for reading in (r for r in readings if not r.column.frame.independent):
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
