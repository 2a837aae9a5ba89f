"""Refuses two sides whose averages would be over different things.

Say that one method was run on three data sets, and the other only on the two easy ones. The second
then has the better mean for no merit of its own. So each column of labels is searched for a label
that only one side has. That is an error if the results depend on the column.

A *comparison* sets one average of the first side against one of the second. Usually there is only
one, between the means of the whole sides. With `by="seed", average=True`, each seed has its own.
"""

from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.groups.dependence import depends_on
from pytest_claims.frames.groups.grouping import SourceRows, groups_from_columns, may_hold_groups
from pytest_claims.frames.keys import combine_codes

# Of many labels, two samples have different ones by chance. So a label counts as lacking only if
# this many of its rows have no counterpart. It is a judgement.
_FEWEST_UNMATCHED_ROWS = 3


def refuse_unlike_rows(ours: ColumnReading, theirs: ColumnReading) -> None:
    """Refuse if only one side has rows with some label, and the results depend on such labels.

    A label is a cell such as "cifar" in the column `dataset`. `ours` is the first side and `theirs`
    the second. Nothing is tested if the user has given `independent=True`, or if the first side's
    values include text, which has no mean.
    """
    if ours.query.independent or theirs.query.independent or ours.cells.has_text:
        return
    sides = [SourceRows(ours, ours.counted_rows), SourceRows(theirs, theirs.counted_rows)]
    both = _join_sides(sides)
    for name in _label_columns(ours, theirs):
        label_of_row = groups_from_columns(sides, [name])  # a code for each row of `both`
        if label_of_row is None:  # the second side has no such column
            continue
        is_unmatched = _mask_of_unmatched_rows(label_of_row, both)
        if is_unmatched.any() and _results_depend_on(label_of_row, both):
            first_unmatched = np.flatnonzero(is_unmatched)[0]  # the message shows one row
            having, lacking = (ours, theirs) if both.is_ours[first_unmatched] else (theirs, ours)
            raise _lacking_rows_error(name, both.rows[first_unmatched], having, lacking)


class _BothSides(NamedTuple):
    """The counted rows of the first side, followed by those of the second.

    Each array has an item for each of these rows. `rows` has its index in its own side's frame.
    """

    rows: Array
    values: Array
    is_ours: Array  # the row is of the first side
    comparisons: Array  # the number of the comparison that the row takes part in


def _join_sides(sides: list[SourceRows]) -> _BothSides:
    """Put the rows of the two sides end to end."""
    rows = np.concatenate([side.rows for side in sides])
    return _BothSides(
        rows=rows,
        values=np.concatenate([side.reading.cells.numbers[side.rows] for side in sides]),
        is_ours=np.arange(len(rows)) < len(sides[0].rows),
        comparisons=_comparison_of_each_row(sides),
    )


def _results_depend_on(label_of_row: Array, both: _BothSides) -> bool:
    """Tell whether the values differ from label to label, among the rows of one average.

    Staying within each average keeps a true difference between the sides from being put down to
    their labels.
    """
    # An average is of the rows of one side in one comparison.
    average_of_row = combine_codes(both.comparisons, both.is_ours.astype(int))
    return depends_on(both.values, label_of_row, within=average_of_row)


def _comparison_of_each_row(sides: list[SourceRows]) -> Array:
    """Give each row of both sides the number of the comparison that it takes part in.

    If both sides have `by="seed", average=True`, and each has two rows for seed 7 and then one for
    seed 8, the result is [0, 0, 1, 0, 0, 1]. Without `average=True` on both sides, there is only
    one comparison, and all rows get 0.
    """
    if all(side.reading.query.average for side in sides):
        comparisons = groups_from_columns(sides, sides[0].reading.query.by)
        if comparisons is not None:  # both sides have the first side's columns of `by`
            return comparisons
    return np.zeros(sum(len(side.rows) for side in sides), int)


def _label_columns(ours: ColumnReading, theirs: ColumnReading) -> list[str]:
    """List the first side's columns that may sort rows into kinds, and that neither side reads."""
    frame = ours.frame
    value_columns = {frame.spelling(ours.column.name), frame.spelling(theirs.column.name)}
    # The column "file" only has the name of each row's file. A name that two columns have can't be
    # looked up.
    excluded = {"file", *value_columns, *frame.duplicate_names}
    return [
        name
        for name, cells in frame.columns.items()
        if name not in excluded and may_hold_groups(name, cells)
    ]


def _mask_of_unmatched_rows(label_of_row: Array, both: _BothSides) -> Array:
    """Mark the rows whose label no row of the other side has in the same comparison.

    A label with only one or two such rows is ignored.
    """
    # Two rows get the same code if they have the same label and are in the same comparison.
    codes = combine_codes(both.comparisons, label_of_row)
    shared_codes = np.intersect1d(codes[both.is_ours], codes[~both.is_ours])
    if not len(shared_codes):  # the column only names the sides, as `model` does
        return np.zeros(len(label_of_row), bool)
    is_unmatched = ~np.isin(codes, shared_codes)
    unmatched_labels, row_counts = np.unique(label_of_row[is_unmatched], return_counts=True)
    lacking_labels = unmatched_labels[row_counts >= _FEWEST_UNMATCHED_ROWS]
    return np.asarray(is_unmatched & np.isin(label_of_row, lacking_labels))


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
