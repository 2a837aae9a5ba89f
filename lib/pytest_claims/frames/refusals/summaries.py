"""Refuses rows at the foot of a spreadsheet that are no runs, and that no known label gives away.

Summary rows with a label such as "Mean" have been left out by then. What remains are notes under
such a row, and means with no label or with one in another language.
"""

from collections.abc import Mapping

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.choosing.summary_numbers import (
    WrittenNumber,
    cell_is_statistic,
    written_number,
)
from pytest_claims.frames.column_names import may_name_a_run
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.loaded import LoadedFrame

# These are judgements. Looser ones would find more means, and accuse more runs by chance.
_LAST_ROWS_TESTED = 4  # a mean may have a few other statistics under it
_FEWEST_RUNS_ABOVE = 3
_COARSEST_ROUNDING = 1 / 4  # in standard deviations. A coarser number fits the mean too easily
_EXACT_MATCH = 1e-6  # in standard deviations

_LARGEST_NUMBER = 1e150  # the square of a much larger one overflows


def refuse_rows_under_a_summary(
    reading: ColumnReading, summary_row_above: Mapping[int, int]
) -> None:
    """Refuse if a counted row stands under its file's last summary row, and so may be a note.

    `summary_row_above` maps each row under such a summary row to that summary row. The user can
    vouch for a row by giving any one of its cells to `keep=`.
    """
    # Cells are compared as text, because the message advises `keep=` with any cell in quotes.
    kept_cells = {str(cell) for cell in reading.query.keep}
    frame = reading.frame
    for row in sorted(summary_row_above.keys() & reading.counted_rows.tolist()):
        texts = [str(cells.raw[row]) for cells in frame.columns.values() if not cells.is_blank[row]]
        if kept_cells.isdisjoint(texts):
            raise ClaimError(
                f"The cell {texts[0]!r} in {frame.place(row)} stands under the summary in "
                f"{frame.place(summary_row_above[row])}, so it may be a note and no run. Leave "
                "the row out with .where. If it is a run, move it above the summary, or count it "
                f"with keep=[{texts[0]!r}]."
            )


def refuse_unlabelled_mean(reading: ColumnReading) -> None:
    """Refuse if one of the last counted rows seems to hold the mean of the rows above it.

    A row is skipped if it has a label that the user has given to `keep=`.
    """
    frame = reading.frame
    rows = reading.counted_rows
    # Only the last few rows are tested, and only if enough runs stand above them.
    first_tested = max(len(rows) - _LAST_ROWS_TESTED, _FEWEST_RUNS_ABOVE)
    for position in range(first_tested, len(rows)):
        row = int(rows[position])
        is_kept = any(cells.raw[row] in reading.query.keep for cells in frame.columns.values())
        if not is_kept and _seems_to_be_the_mean(reading, row, above=rows[:position]):
            raise ClaimError(
                f"The value of {reading.value_column!r} in {frame.place(row)} is the mean of the "
                "rows above it, so that row looks like a summary. Leave it out with .where. If it "
                "is a run, give recorded independent=True."
            )


def _seems_to_be_the_mean(reading: ColumnReading, row: int, above: Array) -> bool:
    """Tell whether a row's value is the mean of those in the rows `above`, and not by chance.

    A run may well hit the mean to two or three digits. So a rounded match is enough only in a row
    that looks unlike the others. A row that looks like a run needs stronger evidence.
    """
    cells = reading.cells
    written = written_number(cells, row)
    values_above = cells.numbers[above]
    if written is None or not _have_a_usable_spread(values_above):
        return False
    if _breaks_pattern_of_rows_above(reading.frame, row, above):
        is_precise = written.half_last_digit < _COARSEST_ROUNDING * values_above.std()
        return is_precise and cell_is_statistic(cells, row, above, [np.mean])
    return _is_mean_that_looks_like_a_run(reading, row, above, written)


def _is_mean_that_looks_like_a_run(
    reading: ColumnReading, row: int, above: Array, written: WrittenNumber
) -> bool:
    """Tell whether a row that looks like the runs `above` it holds their computed mean after all.

    Its number, `written`, must be the mean exactly. That number must also have too many digits to
    match by chance, or else seem to come from a spreadsheet's formula.
    """
    values_above = reading.cells.numbers[above]
    # An id such as a new seed outweighs any match: a real run's score of 35/130 has endless digits,
    # and yet is often the exact mean of a few others.
    if _has_a_new_run_id(reading, row, above):
        return False
    if not _is_exactly_the_mean(written.value, values_above):
        return False
    if _is_too_precise_for_chance(written, values_above):
        return True
    return _could_be_a_formula(reading, row, values_above)


def _have_a_usable_spread(values: Array) -> bool:
    """Tell whether the values' standard deviation can be computed, and is not 0."""
    is_usable = np.abs(values) < _LARGEST_NUMBER  # false for NaN and infinity too
    if not is_usable.all():
        return False
    return bool(values.std() != 0)  # where all runs score the same, each of them equals the mean


def _is_exactly_the_mean(value: float, values_above: Array) -> bool:
    """Tell whether a value is within a tiny share of the spread from the mean."""
    return bool(abs(values_above.mean() - value) <= _EXACT_MATCH * values_above.std())


def _is_too_precise_for_chance(written: WrittenNumber, values_above: Array) -> bool:
    """Tell whether a number that equals the mean has too many digits to do so by chance."""
    rounding_error = written.half_last_digit  # 0.005 for "0.91"
    has_many_digits = rounding_error < _EXACT_MATCH * values_above.std()
    # A value that a run above has too is evidently one that a run can have.
    return bool(has_many_digits and written.value not in values_above)


def _could_be_a_formula(reading: ColumnReading, row: int, values_above: Array) -> bool:
    """Tell whether a row that equals the mean is likely to be a spreadsheet's formula for it.

    The row must come from a file, as a spreadsheet does, and lack the id that a run would have.
    """
    # Reading a frame from files adds the column "file", with the name of each row's file.
    is_from_a_file = "file" in reading.frame.columns
    has_whole_number_as_id = any(_is_whole(ids.numbers[row]) for ids in _id_columns(reading))
    # Whole numbers often hit their mean exactly, so a match among them shows nothing.
    has_fractions = bool((values_above % 1 != 0).any())
    return is_from_a_file and has_fractions and not has_whole_number_as_id


def _is_whole(number: float) -> bool:
    return bool(number % 1 == 0)


def _breaks_pattern_of_rows_above(frame: LoadedFrame, row: int, above: Array) -> bool:
    """Tell whether a row is the first to have a blank, or the first to have text, in a column.

    A row with "Mittel" or a blank under the seeds 1, 2 and 3 does so.
    """
    for cells in frame.columns.values():
        is_first_blank = cells.is_blank[row] and not cells.is_blank[above].any()
        is_first_text = cells.is_text[row] and not cells.is_text[above].any()
        if is_first_blank or is_first_text:
            return True
    return False


def _has_a_new_run_id(reading: ColumnReading, row: int, above: Array) -> bool:
    """Tell whether a row has an id that marks it as a further run, as seed 4 under 1, 2, 3 does.

    The id must be a whole number that no row above has. Nor may it be the mean of the ids above,
    since a formula for the mean may have been applied to every column.
    """
    for ids in _id_columns(reading):
        ids_above = ids.numbers[above]
        own_id = ids.numbers[row]
        if _is_whole(own_id) and own_id not in ids_above and own_id != ids_above.mean():
            return True
    return False


def _id_columns(reading: ColumnReading) -> list[ColumnCells]:
    """List the columns that may tell runs apart: those of `by`, and those named like `seed`."""
    return [
        cells
        for name, cells in reading.frame.columns.items()
        if name in reading.by_columns or may_name_a_run(name)
    ]
