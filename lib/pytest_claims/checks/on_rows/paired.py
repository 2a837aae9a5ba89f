"""Deciding a question on one recorded side, or on two whose rows pair up.

Either way there is a single sample: in each row, the first side less any second. A plain number
counts as a side that is the same in every row. The sample is first judged with each row as an
observation, and `dependent_rows.py` then allows for any folds or groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_fields

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.build_check import check_of_sample, describe_condition, never_varied
from pytest_claims.checks.choose_rule import refuse_undecidable, rule_of
from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_rows.dependent_rows import RowSample, allow_for_dependence
from pytest_claims.checks.on_rows.for_reports import (
    MAX_KEPT_VALUES,
    MAX_TASKS_SHOWN,
    evenly_spaced,
    noun_of_row,
)
from pytest_claims.checks.on_rows.sides import (
    EvaluatedSide,
    as_side_values,
    evaluate_side,
    notes_on_skew_and_margin,
    refuse_too_few_runs,
)
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import SideValues, are_zero_or_one, exact_question
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.quantities.values import read_numbers
from pytest_claims.record import Check, CountedRows, TaskSize
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.samples import Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion

__tracebackhide__ = True


@dataclass(frozen=True)
class _PairedRows:
    """The rows of a check, from the columns that were read to the values that are judged.

    Attributes
    ----------
    readings, aligned
        The columns of all sides, as they were read and after they were matched row by row.
    sides
        The values of each side.
    differences
        In each row, the first side less any second. This is the sample.
    sorted_differences
        The same in ascending order. Rules are given these, so that not even the rounding of a sum
        depends on the order of the rows.
    rounding
        The rounding of a difference.
    """

    readings: Sequence[ColumnReading]
    aligned: pairing.AlignedColumns
    sides: Sequence[EvaluatedSide]
    differences: Values
    sorted_differences: Values
    rounding: float

    @property
    def noun(self) -> str:
        """The word that sentences use for one row."""
        return noun_of_row(self.readings[0].query)


def decide_paired(
    question: Question, readings: Sequence[ColumnReading], notes: list[str]
) -> DecidedCheck:
    """Answer the question from the `readings` of all its sides, and add any remarks to `notes`."""
    rows = _pair_rows(question, readings, notes)
    side_values = as_side_values(question, rows.sides)
    question = _adapt_to_rows(question, readings, side_values)

    conclusion = _conclude(question, rows)
    notes += notes_on_skew_and_margin(question, [rows.sorted_differences], rows.sides, conclusion)
    by_rows = check_of_sample(question, conclusion, rows.sorted_differences, side_values)

    sample = _as_row_sample(question, rows)
    check, estimate = allow_for_dependence(question, by_rows, readings, [sample], rows.rounding)

    check = _with_kept_values(check, rows)
    check = _with_facts_on_sides(check, question, rows)
    check = replace(check, tasks=_task_sizes(question, rows), rows=_count_rows(question, rows))
    return DecidedCheck(check, CheckSample(sample.values, sample.key, rows.rounding, estimate))


def _pair_rows(
    question: Question, readings: Sequence[ColumnReading], notes: list[str]
) -> _PairedRows:
    """Match the readings row by row and compute the sample. Refuse one that can't be judged."""
    aligned = pairing.align(readings, notes)
    runs_needed = 1 if question.verb == "reproduces" else 2  # the other verbs need a spread
    refuse_too_few_runs(question.sides[0], aligned.count, runs_needed)
    refuse_undecidable(question, rule_of(question), aligned.count)

    is_condition = question.verb == "usually"
    sides = [evaluate_side(side, aligned, is_condition=is_condition) for side in question.sides]
    first, *others = sides
    with np.errstate(over="ignore"):  # `read_numbers` refuses an overflow in plainer words
        subtracted = sum(side.values for side in others)
        differences = read_numbers(first.values - subtracted, "The difference")
    _refuse_values_out_of_bounds(question, differences)
    rounding = sum(side.rounding for side in sides)
    return _PairedRows(readings, aligned, sides, differences, np.sort(differences), rounding)


def _refuse_values_out_of_bounds(question: Question, values: Values) -> None:
    """Refuse values outside the author's `bounds=`, on which the rule would rely."""
    if not question.bounds:
        return
    lowest, highest = question.bounds
    if not lowest <= values.min() <= values.max() <= highest:
        raise ClaimError(
            f"The values, {values.min():g} to {values.max():g}, exceed bounds={question.bounds}. "
            "Give bounds that no value can exceed, or leave them out."
        )


def _adapt_to_rows(
    question: Question, readings: Sequence[ColumnReading], side_values: SideValues
) -> Question:
    """Return the question with what the rows turn out to be: folds, or else a yes or no.

    Folds are judged by a corrected t test, and so never get the exact rule of a yes or no.
    """
    question = replace_fields(question, folds=pairing.cross_validation_k(readings))
    if question.folds:
        return question
    return exact_question(question, side_values) or question


def _conclude(question: Question, rows: _PairedRows) -> Conclusion:
    """Ask the question's rule for its conclusion, with each row as one observation.

    `usually` is inconclusive if the rows are runs that all seem to be copies of one. Rows of other
    kinds, such as examples, may rightly all have the same score.
    """
    counts_runs = question.verb == "usually" and rows.noun in ("seed", "run")
    if counts_runs and _looks_like_copies_of_one_run(rows.sides[0]):
        return Conclusion("inconclusive", identical=True)
    return rule_of(question).conclude(rows.sorted_differences, rows.rounding)


def _looks_like_copies_of_one_run(condition: EvaluatedSide) -> bool:
    """Tell whether a condition tests the same numbers in every run, as if the seed was ignored.

    Operands that are only 0 or 1 do not show this, since a yes or no may rightly never vary.
    """
    are_constant = all((operand == operand[0]).all() for operand in condition.operands)
    if not are_constant:
        return False
    finite_operands = [operand[np.isfinite(operand)] for operand in condition.operands]
    return not are_zero_or_one(*finite_operands)


def _as_row_sample(question: Question, rows: _PairedRows) -> RowSample:
    """Return the differences together with the rows of the frame that they come from.

    A table compares its cells in pairs if they are of the same runs. So the sample of a cell gets a
    key that names its runs, and an order that is the same in all such cells.
    """
    if question.table:
        key, order = pairing.identify_runs(rows.readings[0], rows.aligned)
    else:
        key = None
        order = np.arange(rows.aligned.count)
    source = grouping.source_rows(rows.readings, rows.aligned, order)
    return RowSample(rows.differences[order], source, key)


def _with_kept_values(check: Check, rows: _PairedRows) -> Check:
    """Add the values that the record keeps, each with a number in the field `seeds`.

    If the rows are paired by a whole number, such as their seed, and are few enough to keep them
    all, each keeps that number. Otherwise the values are sorted, thinned out if they are too many,
    and numbered from 0.
    """
    pair_numbers = rows.aligned.pair_numbers
    if pair_numbers is not None and rows.aligned.count <= MAX_KEPT_VALUES:
        return replace(check, seeds=list(pair_numbers), values=rows.differences.tolist())
    values = evenly_spaced(rows.sorted_differences)
    return replace(check, seeds=list(range(len(values))), values=values)


def _with_facts_on_sides(check: Check, question: Question, rows: _PairedRows) -> Check:
    """Add what reports say of each side, or of each part of a condition, such as its mean."""
    compared = rows.sides[0].compared  # the values of `a` and `b` in `usually(a > b)`, or empty
    condition = describe_condition(question, compared)
    if condition and check.basis:
        # The rows are in groups, and the condition's range would take them for independent.
        condition = replace(condition, range=(None, None))

    values_by_side = [side.values for side in rows.sides]
    means = []
    if len(values_by_side) == 2:
        for values in values_by_side:
            mean, _ = mean_and_spread(np.sort(values))
            means.append(mean)

    # Reports warn of a side that never varied, but a yes or no may rightly be constant.
    constant_sides = [] if question.is_yes_or_no else never_varied(compared or values_by_side)
    return replace(check, condition=condition, means=means, never_varied=constant_sides)


def _task_sizes(question: Question, rows: _PairedRows) -> list[TaskSize]:
    """Return each row's difference with the name of its task, for the plot of the check.

    With `recorded(..., by="dataset", average=True)`, each row is the average of one task, and is
    named by its cells in the `by` columns. The list is empty for other rows, for too many tasks,
    and for `usually`, which has no differences.
    """
    reading = rows.readings[0]
    are_few_averages = reading.query.average and rows.aligned.count <= MAX_TASKS_SHOWN
    if not are_few_averages or question.verb == "usually":
        return []
    frame_rows = rows.aligned.rows_of[reading.column]
    sizes = []
    for row, difference in zip(frame_rows, rows.differences.tolist(), strict=True):
        by_cells = [str(reading.frame[column].raw[row]) for column in reading.query.by]
        sizes.append(TaskSize(name=", ".join(by_cells), mean=difference))
    return sizes


def _count_rows(question: Question, rows: _PairedRows) -> CountedRows:
    """Count the rows for the record: all of them, those that are as claimed, and those dropped.

    A row is as claimed if its condition holds, or if its own difference lies inside the region.
    """
    if question.verb == "usually":
        as_claimed = rows.differences.sum()  # each is 1 if the condition holds, and otherwise 0
    else:
        low, high = question.region
        is_in_region = (low < rows.differences) & (rows.differences < high)
        as_claimed = is_in_region.sum()
    return CountedRows(
        noun=rows.noun,
        counts=[len(rows.differences)],
        as_claimed=int(as_claimed),
        dropped=rows.aligned.dropped,
        averaged=rows.readings[0].query.average,
    )
