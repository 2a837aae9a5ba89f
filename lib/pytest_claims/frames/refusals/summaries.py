"""Refuses rows at the foot of a spreadsheet that are no runs, and that no known label gives away.

Summary rows with a label such as "Mean" have been left out by then. What remains are notes under
such a row, and means with no label or with one in another language.
"""

from collections.abc import Collection, Mapping

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_numbers import cell_is_statistic, written_number
from pytest_claims.frames.column_names import may_name_a_run
from pytest_claims.frames.loaded import LoadedFrame
from pytest_claims.frames.query import FrameQuery, NamedColumns

# These are judgements. Looser ones would find more means, and accuse more runs by chance.
_LAST_ROWS_TESTED = 4  # a mean may have a few other statistics under it
_FEWEST_RUNS_ABOVE = 3
_COARSEST_ROUNDING = 1 / 4  # in standard deviations. A coarser number fits the mean too easily
_EXACT_MATCH = 1e-6  # in standard deviations

_LARGEST_NUMBER = 1e150  # the square of a much larger one overflows


def refuse_rows_under_a_summary(
    query: FrameQuery, frame: LoadedFrame, rows: Array, summary_above: Mapping[int, int]
) -> None:
    """Refuse if one of these rows stands under its file's last summary row, and so may be a note.

    `summary_above` maps each row under such a summary row to that summary row. The user can vouch
    for a row by giving any one of its cells to `keep=`.
    """
    # Cells are compared as text, because the message advises `keep=` with any cell in quotes.
    kept_cells = {str(cell) for cell in query.keep}
    for row in np.intersect1d(rows, list(summary_above)).astype(int).tolist():
        texts = [str(cells.raw[row]) for cells in frame.columns.values() if not cells.is_blank[row]]
        if kept_cells.isdisjoint(texts):
            raise ClaimError(
                f"The cell {texts[0]!r} in {frame.place(row)} stands under the summary in "
                f"{frame.place(summary_above[row])}, so it may be a note and no run. Leave the row "
                "out with .where. If it is a run, move it above the summary, or count it with "
                f"keep=[{texts[0]!r}]."
            )


def refuse_unlabelled_mean(
    query: FrameQuery, frame: LoadedFrame, rows: Array, names: NamedColumns
) -> None:
    """Refuse if one of the last of these rows seems to be the mean of the rows above it.

    `names.value` is the column that is tested. A row is skipped if it has a label that the user has
    given to `keep=`. With `independent=True`, the caller does not call this at all.
    """
    first_tested = max(len(rows) - _LAST_ROWS_TESTED, _FEWEST_RUNS_ABOVE)
    for position in range(first_tested, len(rows)):
        row = int(rows[position])
        is_kept = any(cells.raw[row] in query.keep for cells in frame.columns.values())
        if not is_kept and _seems_to_be_the_mean(frame, row, rows[:position], names):
            raise ClaimError(
                f"The value of {names.value!r} in {frame.place(row)} is the mean of the rows above "
                "it, so that row looks like a summary. Leave it out with .where. If it is a run, "
                "give recorded independent=True."
            )


def _seems_to_be_the_mean(frame: LoadedFrame, row: int, above: Array, names: NamedColumns) -> bool:
    """Tell whether a row's value is the mean of those in the rows `above`, and not by chance.

    A run may well hit the mean to two or three digits. So a rounded match counts only in a row that
    looks unlike the others. Any other row must match exactly, and show a further sign of being
    computed.
    """
    cells = frame[names.value]
    written = written_number(cells, row)
    if written is None or not _have_a_usable_spread(cells.numbers[above]):
        return False
    half_last_digit = written.rounding  # 0.005 for "0.91"
    if _looks_unlike(frame, row, above):
        return _is_the_rounded_mean(cells, row, above, half_last_digit)

    values_above = cells.numbers[above]
    if _differs_from_the_mean(written.value, values_above):
        return False
    # The match is exact. Either of these two signs shows that it is no accident.
    is_beyond_chance = _is_too_precise_for_chance(written.value, half_last_digit, values_above)
    return is_beyond_chance or _could_be_a_formula(frame, row, values_above, names.by)


def _have_a_usable_spread(values: Array) -> bool:
    """Tell whether the values' standard deviation can be computed, and is not 0."""
    is_usable = np.abs(values) < _LARGEST_NUMBER  # false for NaN and infinity too
    if not is_usable.all():
        return False
    return bool(values.std() != 0)  # where all runs score the same, each of them equals the mean


def _is_the_rounded_mean(
    cells: ColumnCells, row: int, above: Array, half_last_digit: float
) -> bool:
    """Tell whether a cell is the mean of those above to its last digit, and has enough digits."""
    has_enough_digits = half_last_digit < _COARSEST_ROUNDING * cells.numbers[above].std()
    return has_enough_digits and cell_is_statistic(cells, row, above, [np.mean])


def _differs_from_the_mean(value: float, values_above: Array) -> bool:
    """Tell whether a value is further from the mean than a tiny share of the spread."""
    return bool(abs(values_above.mean() - value) > _EXACT_MATCH * values_above.std())


def _is_too_precise_for_chance(value: float, half_last_digit: float, values_above: Array) -> bool:
    """Tell whether a value that equals the mean has too many digits to do so by chance."""
    has_many_digits = half_last_digit < _EXACT_MATCH * values_above.std()
    # A value that a run above has too is evidently one that a run can have.
    return bool(has_many_digits and value not in values_above)


def _could_be_a_formula(
    frame: LoadedFrame, row: int, values_above: Array, by: Collection[str]
) -> bool:
    """Tell whether a row that equals the mean is likely to be a spreadsheet's formula for it.

    The row must come from a file, as a spreadsheet does, and lack the id that a run would have.
    """
    # Reading a frame from files adds the column "file", with the name of each row's file.
    is_from_a_file = "file" in frame.columns
    # Whole numbers often hit their mean exactly, so a match among them shows nothing.
    are_whole = (values_above % 1 == 0).all()
    return is_from_a_file and not _has_an_id(frame, row, by) and not are_whole


def _looks_unlike(frame: LoadedFrame, row: int, above: Array) -> bool:
    """Tell whether a row has a blank, or text, in a column in which no row above it has."""
    for cells in frame.columns.values():
        is_first_blank = cells.is_blank[row] and not cells.is_blank[above].any()
        is_first_text = cells.is_text[row] and not cells.is_text[above].any()
        if is_first_blank or is_first_text:
            return True
    return False


def _has_an_id(frame: LoadedFrame, row: int, by: Collection[str]) -> bool:
    """Tell whether a row has a whole number in a column that may tell runs apart."""
    return any(
        cells.numbers[row] % 1 == 0
        for name, cells in frame.columns.items()
        if name in by or may_name_a_run(name)
    )
