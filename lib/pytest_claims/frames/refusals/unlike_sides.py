"""Columns whose values may group the rows of a check, so that the rows are not independent."""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.groups.dependence import depends_on
from pytest_claims.frames.groups.grouping import SourceRows, _are_labels, groups_of
from pytest_claims.frames.reading import ColumnReading


def refuse_unlike_rows(ours: ColumnReading, theirs: ColumnReading) -> None:
    """Of two sides whose averages are compared: one may lack a kind of row that matters."""
    frames = ours.query, theirs.query
    if any(frame.independent for frame in frames) or ours.frame[ours.column.name].texts:
        return
    parts, split = [SourceRows(r, r.counted_rows) for r in (ours, theirs)], len(ours.counted_rows)
    keys = groups_of(parts, frames[0].by) if all(frame.average for frame in frames) else None
    keys = np.zeros(split + len(theirs.counted_rows), int) if keys is None else keys
    x = np.concatenate([r.frame[r.column.name].numbers[r.counted_rows] for r in (ours, theirs)])
    sides = 2 * keys + (np.arange(len(keys)) >= split)
    read = {ours.frame.spelling(r.column.name) for r in (ours, theirs)}
    for name in (n for n in ours.frame.columns if n not in read and n not in ours.frame.ambiguous):
        cells = ours.frame[name]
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
            row = has.counted_rows[place if place < split else place - split]
            raise ClaimError(
                f"{lacks.query.text} lacks rows with {name}={has.frame[name].raw[row]!r} "
                f"that the other side has, such as {has.frame.place(row)}, and the results "
                f"depend on {name!r}. The two averages would be over different things. Add the "
                "missing rows, leave those out with .where, or give recorded independent=True."
            )
