"""The sides of a check on recorded runs: reading their columns, and computing their values.

These are the steps that paired sides, independent sides and the tasks of an `across` share.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_claims.checks import remarks
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import YesOrNoEvidence, are_zero_or_one
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.pairing import AlignedColumns
from pytest_claims.frames.reading import ColumnReading, read_column
from pytest_claims.quantities.base import Evaluator
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import read_conditions, read_numbers
from pytest_claims.rules.samples import Values
from pytest_claims.rules.verdicts import Conclusion

__tracebackhide__ = True


class EvaluatedSide(NamedTuple):
    """The values of one side of a check, in all its rows.

    Attributes
    ----------
    values
        One float for each row. A plain number is repeated, and a condition is 0 or 1.
    rounding
        The largest rounding of any of those values.
    compared
        The values of `a` and of `b` if the side is a condition such as `a > b`, or else empty.
    is_yes_or_no
        Whether the values were `True` and `False` before they were made floats.
    operands
        The raw columns that the values were computed from.
    """

    values: Values
    rounding: float
    compared: Sequence[Values] = ()
    is_yes_or_no: bool = False
    operands: Sequence[Values] = ()


def read_side(side: Quantity, chooser: RowChooser) -> list[ColumnReading]:
    """Read each recorded column of a side. A plain number or a side of trials has none."""
    if side.columns and side.experiments:
        raise ClaimError(
            f"{side} combines trials with recorded runs, which are independent. Make each a "
            "side of greater, less or equal."
        )
    return [read_column(column, chooser) for column in side.columns]


def evaluator_of(aligned: AlignedColumns) -> Evaluator:
    """Make an evaluator that computes a quantity in all the aligned rows at once."""
    return Evaluator(result_of=lambda column: aligned.values[column], row_count=aligned.count)


def evaluate_side(
    side: Quantity, aligned: AlignedColumns, *, is_condition: bool = False
) -> EvaluatedSide:
    """Compute a side's value in each row. With `is_condition`, each must be true or false.

    Raises ClaimError if a value is not finite, or if the side does not give one value per row.
    """
    evaluator = evaluator_of(aligned)
    read_values = read_conditions if is_condition else read_numbers
    try:
        evaluated = evaluator.read(side, read_values)
    except NotFinite as error:
        # If a column itself holds the infinity, its message can name the row.
        message = aligned.infinity_message or f"{error}. {error.advice}"
        raise NotFinite(message, error.value) from None

    one_per_row = (aligned.count,)
    is_plain_number = not side.inputs  # which is repeated for each row below
    if not is_plain_number and evaluated.value.shape != one_per_row:
        raise ClaimError(f"{side} must give a single value for each row.")
    return EvaluatedSide(
        values=np.broadcast_to(evaluated.value, one_per_row).astype(float),
        rounding=float(np.max(evaluated.rounding)),
        compared=[np.broadcast_to(part, one_per_row) for part in evaluated.compared],
        is_yes_or_no=evaluated.is_yes_or_no,
        operands=[operand.value for operand in evaluator.operands],
    )


def yes_or_no_evidence(question: Question, sides: Sequence[EvaluatedSide]) -> YesOrNoEvidence:
    """Gather the facts that show whether the sides are yes or no."""
    # In `greater(a, 0.5)`, only `a` has to be a condition. So the plain number, which is a quantity
    # without inputs, is not asked.
    varying_sides = [
        side for quantity, side in zip(question.sides, sides, strict=True) if quantity.inputs
    ]
    operands = [operand for side in sides for operand in side.operands]
    return YesOrNoEvidence(
        values_by_side=[side.values for side in sides],
        are_conditions=all(side.is_yes_or_no for side in varying_sides),
        operand_count=len(operands),
        are_operands_zero_or_one=are_zero_or_one(*operands),
    )


def refuse_too_few_runs(side: Quantity, count: int, needed: int) -> None:
    """Refuse a side that has only `count` runs, if that is fewer than are `needed`."""
    if count < needed:
        runs = "run" if count == 1 else "runs"
        raise ClaimError(
            f"{side} has {count} {runs}, and this check needs {needed}. Add runs, or see whether "
            "where, dropna or average has left fewer than you meant."
        )


def notes_on_skew_and_margin(
    question: Question,
    samples: Sequence[Values],
    sides: Sequence[EvaluatedSide],
    conclusion: Conclusion,
) -> list[str]:
    """Write the report's warnings on skewed values, and on a margin too wide to fail, if due.

    `samples` are what the rule has judged: one array if the sides are paired, and otherwise two.
    """
    if question.verb in ("usually", "reproduces"):
        return []  # the notes are about inferring a mean, which these verbs don't do
    largest_value = max(np.abs(side.values).max() for side in sides)
    return [
        *remarks.on_skew(question, *samples),
        *remarks.on_margin(question, largest_value, conclusion),
    ]
