"""Refuses two sides whose averages would be over different things.

Say that one method was run on three data sets, and the other only on the two easy ones. The second
then has the better mean for no merit of its own. So each column of labels is searched for a label
that only one side has. That is an error if the results depend on the column.

Unless it says otherwise, an array here has an entry for each counted row of the first side, and
then for each of the second.
"""

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.groups.dependence import depends_on
from pytest_claims.frames.groups.grouping import SourceRows, groups_of, may_hold_groups
from pytest_claims.frames.keys import combine_codes
from pytest_claims.frames.reading import ColumnReading

# Of many labels, two samples have different ones by chance. So a label counts as lacking only if
# this many of its rows have no counterpart. It is a judgement.
_FEWEST_UNMATCHED_ROWS = 3


def refuse_unlike_rows(ours: ColumnReading, theirs: ColumnReading) -> None:
    """Refuse if one side lacks a kind of row that the other has, and the results depend on it."""
    if ours.query.independent or theirs.query.independent or ours.cells.texts:
        return
    parts = [SourceRows(ours, ours.counted_rows), SourceRows(theirs, theirs.counted_rows)]
    rows = np.concatenate([part.rows for part in parts])
    values = np.concatenate([part.reading.cells.numbers[part.rows] for part in parts])
    is_ours = np.arange(len(values)) < len(ours.counted_rows)
    comparisons = _number_comparisons(parts)
    sides = np.where(is_ours, 0, 1)
    averages = 2 * comparisons + sides  # numbers the two averages of each comparison

    for name in _label_columns(ours, theirs):
        labels = groups_of(parts, [name])
        if labels is None:
            continue
        unmatched = _unmatched_positions(labels, comparisons, is_ours)
        if not len(unmatched) or not depends_on(values, labels, within=averages):
            continue
        position = unmatched[0]
        row = rows[position]
        if is_ours[position]:
            raise _lacking_rows_error(name, row, having=ours, lacking=theirs)
        raise _lacking_rows_error(name, row, having=theirs, lacking=ours)


def _number_comparisons(parts: list[SourceRows]) -> Array:
    """Give each row the number of the comparison between two averages that it enters.

    If both sides have `average=True`, there is one for each value of `by`. Otherwise there is
    only one, between the means of the whole sides.
    """
    if all(part.reading.query.average for part in parts):
        comparisons = groups_of(parts, parts[0].reading.query.by)
        if comparisons is not None:
            return comparisons
    return np.zeros(sum(len(part.rows) for part in parts), int)


def _label_columns(ours: ColumnReading, theirs: ColumnReading) -> list[str]:
    """List the first side's columns that may sort rows into kinds, and that neither side reads."""
    frame = ours.frame
    value_columns = {frame.spelling(ours.column.name), frame.spelling(theirs.column.name)}
    excluded = {"file", *value_columns, *frame.duplicate_names}
    return [
        name
        for name, cells in frame.columns.items()
        if name not in excluded and may_hold_groups(name, cells)
    ]


def _unmatched_positions(labels: Array, comparisons: Array, is_ours: Array) -> Array:
    """Find the rows whose label the other side of their comparison lacks, as positions in `labels`.

    There are none if the sides share no label at all. The column then only names the sides, as
    `model` does.
    """
    kinds = combine_codes(comparisons, labels)
    shared_kinds = np.intersect1d(kinds[is_ours], kinds[~is_ours])
    if not len(shared_kinds):
        return np.zeros(0, int)
    is_unmatched = ~np.isin(kinds, shared_kinds)
    unmatched_of_label = np.bincount(labels[is_unmatched], minlength=len(labels))
    is_of_lacking_label = unmatched_of_label[labels] >= _FEWEST_UNMATCHED_ROWS
    return np.flatnonzero(is_unmatched & is_of_lacking_label)


def _lacking_rows_error(
    name: str, row: int, having: ColumnReading, lacking: ColumnReading
) -> ClaimError:
    """Make the error for a row of `having` whose label in the column `name` the other lacks."""
    return ClaimError(
        f"{lacking.query.text} lacks rows with {name}={having.frame[name].raw[row]!r} that the "
        f"other side has, such as {having.frame.place(row)}, and the results depend on {name!r}. "
        "The two averages would be over different things. Add the missing rows, leave those out "
        "with .where, or give recorded independent=True."
    )
