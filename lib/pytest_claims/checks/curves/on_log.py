"""Measuring a line whose points are the steps of a recorded log."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.curves.points import MeasuredPoints, RunValues, measure_points
from pytest_claims.checks.curves.request import MAX_POINTS
from pytest_claims.checks.on_rows.contents import array_digests
from pytest_claims.checks.on_rows.sides import refuse_too_few_runs
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.logs.whole_log import WholeLog, read_whole_log
from pytest_claims.quantities.base import Evaluator
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import Accepted, read_numbers
from pytest_claims.record import CountedRows

__tracebackhide__ = True


def measure_log(question: Question, counter: str, root: str) -> MeasuredPoints:
    """Measure the question's quantity at each step of its log.

    `counter` names the column of the steps, and `root` is the folder in which paths are looked up.
    """
    quantity = question.sides[0]
    if quantity.experiments:
        raise ClaimError(f"{quantity} combines trials with recorded runs. Give each a line.")
    chooser = RowChooser(Path(root))
    log = read_whole_log(quantity.columns, counter, chooser, max_steps=MAX_POINTS)
    run_count = log.sources[0].runs  # every column has the same runs
    refuse_too_few_runs(quantity, run_count, needed=2)

    measured = measure_points(question, _evaluate_in_log(quantity, log, run_count))
    counted = CountedRows(
        noun="run", counts=[run_count], sources=log.sources, contents=array_digests(log.values)
    )
    check = replace(measured.last_check, rows=counted, notes=chooser.notes)
    return MeasuredPoints(measured.points, check, _end_of_longer_runs(log))


def _end_of_longer_runs(log: WholeLog) -> int | float | None:
    """Return the last step of the longest run, or None if all runs end at the same step.

    A line stops where its shortest run does, so reports say if other runs went on.
    """
    is_cut_short = log.shortest_run_end < log.longest_run_end
    return _as_step(log.longest_run_end) if is_cut_short else None


def _evaluate_in_log(quantity: Quantity, log: WholeLog, run_count: int) -> RunValues:
    """Compute the quantity for every run at every step.

    The log has an array of runs by steps for each column. A quantity is evaluated on flat columns,
    so 3 runs of 100 steps are flattened to 300 rows, and the result is folded back to 3 by 100.
    """
    row_count = run_count * len(log.steps)
    evaluator = Evaluator(
        result_of=lambda column: log.values[column].ravel(),
        row_count=row_count,
        accepted=Accepted.ANYTHING,  # even NaN and infinity, which mark a diverged run
    )
    try:
        evaluated = evaluator.read(quantity, read_numbers)
    except NotFinite as error:  # a condition can't compare NaN
        raise ClaimError(f"{error}. {error.advice}") from None
    if np.shape(evaluated.value) != (row_count,):
        raise ClaimError(f"{quantity} must give a single value for each row.")
    return RunValues(
        x=[_as_step(step) for step in log.steps],
        values=evaluated.value.reshape(run_count, len(log.steps)),
        are_conditions=evaluated.is_yes_or_no,
        operands=[operand.value for operand in evaluator.operands],
    )


def _as_step(number: float) -> int | float:
    """Return a whole number as an int, so that step 100 is not shown as 100.0."""
    return int(number) if number.is_integer() else number
