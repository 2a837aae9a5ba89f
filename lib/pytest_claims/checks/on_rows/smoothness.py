"""Refusing a summary that only a few rows decide, since the jackknife can't estimate its error.

The problem: the jackknife takes the error from how far the result moves when each row is left out.
That suits a smooth metric, which many rows move a little. A perfect score is moved by no row, and a
maximum by one. Each would get an error that means little, and so may get a wrong verdict.

The approach: count the rows that move the result. An `Estimate` holds the "shifts": how far the
result changes when each row is left out. A `Score` is the estimate of a metric, which also knows
the metric's limits, such as 0 and 1.

The limits: every row moves a median, which is not smooth either. `rules/medians.py` sees to that.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.checks.on_rows.metrics import MIN_ROWS, MetricSample
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.summary_kinds import Metric
from pytest_claims.rules.estimate import Estimate, effective_count, effective_count_of_squares
from pytest_claims.rules.samples import Values
from pytest_claims.rules.scores import Score

__tracebackhide__ = True

# The fewest rows that must move a result. A lower number would admit rarer outcomes, with a less
# reliable error. benchmarks/scores.py measures the verdicts on the scores that pass.
_MIN_MOVING_ROWS = 6
# A small sample needs only one in so many of its observations to move the result.
_OBSERVATIONS_PER_MOVING_ROW = 5
# Near a limit, this many moving rows tell a smooth metric from one that is not. Weighted by their
# sizes, the moves of an AUC with one misplaced row are worth about 4 rows, and a maximum's only 1.
_MIN_MOVING_ROWS_NEAR_A_LIMIT = 3
# A column with this many different numbers is taken to hold measured values, and not classes.
_MIN_DISTINCT_VALUES_IF_CONTINUOUS = MIN_ROWS

_ADVICE = (
    "Add rows, or check a yes or no for each row, such as whether it is right, which has an exact "
    "test."
)


def refuse_too_few_moving_rows(
    question: Question, estimate: Estimate, rounding: float, *, has_continuous_column: bool
) -> None:
    """Refuse an estimate that only a handful of rows decide, since its error is then unknown.

    An example is the recall of a class that has three rows: leaving out any other row does not move
    it. `has_continuous_column` says that a metric reads numbers such as probabilities, and not only
    classes.
    """
    if is_moved_by_too_few_rows(estimate, rounding, has_continuous_column=has_continuous_column):
        count = _count_moving_rows(estimate, rounding, has_continuous_column)
        raise _too_few_moving_rows_error(question, count)


def _too_few_moving_rows_error(question: Question, count: float) -> ClaimError:
    """Make the error for a result that only about `count` rows move."""
    subject = " and ".join(_short_text(side) for side in question.varying_sides)
    if count == 0:
        return ClaimError(
            f"Too few rows move the result of {subject}: it stays the same whichever row is left "
            "out, so its error can't be estimated. The score may be perfect, or the sides may "
            f"never differ. {_ADVICE}"
        )
    rows = "row" if round(count) == 1 else "rows"
    return ClaimError(
        f"Too few rows move the result of {subject}: it depends on only about {count:.0f} {rows}, "
        f"and estimating its error takes {_MIN_MOVING_ROWS}. An outcome may be too rare, the sides "
        f"may hardly ever differ, or the metric may not be smooth, as a maximum is not. {_ADVICE}"
    )


def _short_text(side: Quantity) -> str:
    """Write a side for a message, in which a metric of plain arrays goes by its function's name."""
    text = str(side)
    for summary in side.summaries:
        if isinstance(summary, Metric):
            text = text.replace(summary.text, summary.short_text)
    return text


def is_moved_by_too_few_rows(
    estimate: Estimate, rounding: float, *, has_continuous_column: bool
) -> bool:
    """Tell whether so few rows move an estimate that its error means little.

    `has_continuous_column` says that a metric reads numbers such as probabilities, as an AUC does,
    and not only classes.
    """
    # There is an array for each sample, with one shift for each of the sample's observations.
    observation_count = sum(len(shifts) for shifts in estimate.shift_arrays)
    needed = min(_MIN_MOVING_ROWS, observation_count / _OBSERVATIONS_PER_MOVING_ROW)
    return _count_moving_rows(estimate, rounding, has_continuous_column) < needed


def _count_moving_rows(estimate: Estimate, rounding: float, has_continuous_column: bool) -> float:
    """Return about how many rows move an estimate when they are left out.

    Small moves count for little beside large ones. The moves [1, -1, 1, 0] count as 3 rows, and
    [10, 1, -1] as little more than 1.
    """
    moves = _move_of_each_row(estimate)
    if np.abs(moves).max() <= rounding:
        return 0
    count = effective_count_of_squares(moves)  # each row weighs as much as its move squared
    if has_continuous_column and isinstance(estimate, Score):
        # A class is right or wrong, so rows of classes move a metric by similar amounts. A row with
        # a probability may move it by any amount, and the count above overlooks the small moves.
        return max(count, _count_moving_rows_leniently(estimate, rounding))
    return count


def _move_of_each_row(estimate: Estimate) -> Values:
    """Return how far leaving out each row shifts the estimate, less its sample's mean shift."""
    return np.concatenate([shifts - shifts.mean() for shifts in estimate.shift_arrays])


def _count_moving_rows_leniently(score: Score, rounding: float) -> float:
    """Count the rows that move a metric's score, giving small moves more weight than usual.

    Each row weighs as much as its move, and not its move squared. So the moves [10, 1, 1] count as
    1.4 rows, and not as 1.04. This is safe because a score that a few large moves dominate gets few
    degrees of freedom, and so a wider interval.
    """
    # Moves are measured from the median. A few large shifts would pull the mean away from all the
    # other rows, which would then seem to move too.
    moves = np.concatenate([np.abs(shifts - np.median(shifts)) for shifts in score.shift_arrays])
    count = effective_count(moves)
    if score.is_near_a_limit and count >= _MIN_MOVING_ROWS_NEAR_A_LIMIT:
        # For an AUC near 1, a few large moves are usual, so every row that moves it counts in full.
        return float(np.count_nonzero(moves > rounding))
    return count


def any_column_is_continuous(samples: Sequence[MetricSample]) -> bool:
    """Tell whether any of the metrics reads scores or measured values, and not only classes."""
    return any(_is_continuous(column) for sample in samples for column in sample.columns)


def _is_continuous(column: NDArray[Any]) -> bool:
    """Tell whether a column has many different numbers, as opposed to a few classes or text."""
    holds_integers_or_floats = column.dtype.kind in "iuf"
    return holds_integers_or_floats and len(np.unique(column)) >= _MIN_DISTINCT_VALUES_IF_CONTINUOUS
