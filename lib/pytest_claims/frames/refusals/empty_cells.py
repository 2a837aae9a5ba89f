"""Refuses rows that lack a cell that the check needs: their value, or what pairs or groups them."""

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import Array
from pytest_claims.frames.column_reading import ColumnReading
from pytest_claims.frames.logs.log import Log
from pytest_claims.frames.query import BestStep, ColumnQuery, LastStep


def refuse_empty_values(reading: ColumnReading) -> None:
    """Refuse an empty row that the user has not allowed, or a reading with no row to count."""
    name = reading.column.name
    if len(reading.empty_rows) and not reading.column.allows_empty_cells:
        sentences = [
            f"The column {name!r} is empty or NaN in {reading.frame.places(reading.empty_rows)}.",
            "A run that failed is evidence too: give it a value with .fillna(value), or leave such "
            "rows out with .dropna().",
            *_advice_on_blanks_in_a_log(reading),
        ]
        raise ClaimError(" ".join(sentences))
    if not len(reading.counted_rows):
        raise ClaimError(f"The column {name!r} is empty in every row of {reading.query.text}.")


def _advice_on_blanks_in_a_log(reading: ColumnReading) -> list[str]:
    """Give further advice for a blank at a run's last or best step: one sentence, or none.

    In a log, a blank need not mean that the run failed. The column may not have been logged there.
    """
    if not reading.cells.is_blank[reading.empty_rows].any():
        return []
    match reading.query.step_choice:
        case LastStep():
            return [
                "If the blank only means that nothing was logged there, leave the blanks out with "
                ".where before .last()."
            ]
        case BestStep(best, score_column):
            return [
                f"That is where the run has its {best} {score_column!r}, and no other row of that "
                "step has the value. If the rows of one epoch differ in their step, give "
                'step="epoch". If the value was logged only once, after training, read it with '
                ".last()."
            ]
    return []


def refuse_runs_without_a_score(column: ColumnQuery, log: Log, rows: Array) -> None:
    """Refuse runs that have no best step because they never logged a score.

    `rows` has one row of each such run. After `.fillna()` or `.dropna()`, they are allowed.
    """
    if len(rows) and not column.allows_empty_cells:
        raise ClaimError(
            f"The column {log.column!r} is empty or NaN throughout the run that ends in "
            f"{log.frame.places(rows)}, so it has no best step. A run that failed is evidence "
            "too: give it a value with .fillna(value), or leave such runs out with .dropna()."
        )


def refuse_blank_keys(reading: ColumnReading) -> None:
    """Refuse if a column that pairs or groups the counted rows is blank in any of them."""
    frame = reading.frame
    rows = reading.counted_rows
    for name in (*reading.by_columns, *reading.group_columns, *reading.task_columns):
        blank_rows = rows[frame[name].is_blank[rows]]
        if len(blank_rows):
            purpose = "pairs" if name in reading.by_columns else "groups"
            raise ClaimError(
                f"The column {name!r}, which {purpose} the rows, is empty in "
                f"{frame.places(blank_rows)}. Fill it in, or leave such rows out with .where."
            )
