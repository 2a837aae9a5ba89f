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

from pytest_claims.checks.build_check import check_of_sample, never_varied
from pytest_claims.checks.choose_rule import refuse_undecidable, rule_of
from pytest_claims.checks.conditions import describe_condition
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
    evaluate_side,
    notes_on_skew_and_margin,
    refuse_too_few_runs,
    yes_or_no_evidence,
)
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import YesOrNoEvidence, are_zero_or_one, exact_question
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.quantities.values import read_numbers
from pytest_claims.record import Check, ConditionEntry, CountedRows, TaskSize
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
    evidence = yes_or_no_evidence(question, rows.sides)
    question = _with_folds_or_exact_rule(question, readings, evidence)

    by_rows = _check_as_independent_rows(question, rows, evidence, notes)
    sample = _as_row_sample(question, rows)
    check, estimate = allow_for_dependence(question, by_rows, readings, [sample], rows.rounding)

    return DecidedCheck(
        check=_with_details_for_reports(question, check, rows),
        sample=CheckSample(sample.values, sample.runs_id, rows.rounding, estimate),
    )


def _with_details_for_reports(question: Question, check: Check, rows: _PairedRows) -> Check:
    """Add to a decided check what reports say and plot of its rows. The verdict stays as it is."""
    is_grouped = check.basis is not None
    return replace(
        _with_kept_values(check, rows),
        condition=_condition_for_record(question, rows, is_grouped=is_grouped),
        means=_means_of_two_sides(rows),
        never_varied=_which_sides_are_constant(question, rows),
        tasks=_task_sizes(question, rows),
        rows=_count_rows(question, rows),
    )


def _pair_rows(
    question: Question, readings: Sequence[ColumnReading], notes: list[str]
) -> _PairedRows:
    """Match the readings row by row, and compute each side and their difference in every row.

    Refuses rows that are too few for a verdict, and differences beyond the author's `bounds=`.
    """
    aligned = pairing.align(readings, notes)
    # `reproduces` needs no spread, and the cell of a table may show a single run.
    accepts_single_run = question.verb == "reproduces" or question.is_cell
    runs_needed = 1 if accepts_single_run else 2
    refuse_too_few_runs(question.sides[0], aligned.count, runs_needed)
    refuse_undecidable(question, aligned.count)

    is_condition = question.verb == "usually"
    sides = [evaluate_side(side, aligned, is_condition=is_condition) for side in question.sides]
    differences = _differences_of(sides)
    _refuse_values_out_of_bounds(question, differences)
    rounding = sum(side.rounding for side in sides)
    return _PairedRows(readings, aligned, sides, differences, np.sort(differences), rounding)


def _differences_of(sides: Sequence[EvaluatedSide]) -> Values:
    """Return the first side minus the second in each row, or the only side as it is."""
    with np.errstate(over="ignore"):  # `read_numbers` refuses an overflow in plainer words
        second_or_zero = sum(side.values for side in sides[1:])  # the sum of no sides is 0
        differences: Values = read_numbers(sides[0].values - second_or_zero, "The difference")
    return differences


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


def _with_folds_or_exact_rule(
    question: Question, readings: Sequence[ColumnReading], evidence: YesOrNoEvidence
) -> Question:
    """Tell the question what the rows have turned out to be, so that it gets the right rule.

    Folds of a cross-validation get a corrected t test, even if they are yes or no. Other rows that
    are yes or no get an exact rule. For any others, the question stays as it is.
    """
    question = replace_fields(question, folds=pairing.cross_validation_k(readings))
    if question.folds:
        return question
    exact = exact_question(question, evidence)
    return question if exact is None else exact


def _check_as_independent_rows(
    question: Question, rows: _PairedRows, evidence: YesOrNoEvidence, notes: list[str]
) -> Check:
    """Decide the question with each row as one observation, and add any remarks to `notes`."""
    conclusion = _conclude(question, rows)
    notes += notes_on_skew_and_margin(question, [rows.sorted_differences], rows.sides, conclusion)
    return check_of_sample(question, conclusion, rows.sorted_differences, evidence)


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

    An example is `loss < 0.5` where `loss` is 0.31 in every run. Columns that are always 0 or
    always 1 don't count, since a yes or no may rightly never vary.
    """
    is_each_column_constant = all((operand == operand[0]).all() for operand in condition.operands)
    if not is_each_column_constant:
        return False
    finite_operands = [operand[np.isfinite(operand)] for operand in condition.operands]
    return not are_zero_or_one(*finite_operands)


def _as_row_sample(question: Question, rows: _PairedRows) -> RowSample:
    """Return the differences as a sample, which knows the row of the frame behind each value."""
    is_cell_of_table = bool(question.table)
    if is_cell_of_table:
        # A table compares two cells in pairs if they are of the same runs. Such cells get the same
        # id here, and have their values put in the same order.
        runs_id, order = pairing.identify_runs(rows.readings[0], rows.aligned)
    else:
        runs_id = None  # the sample is compared with no other
        order = np.arange(rows.aligned.count)
    source = grouping.source_rows(rows.readings, rows.aligned, order)
    return RowSample(rows.differences[order], source, runs_id)


def _with_kept_values(check: Check, rows: _PairedRows) -> Check:
    """Store the differences in the check's `values`, and a number for each in its `seeds`.

    If `by=` names a column of whole numbers, such as seeds, each value is stored with its number.
    Otherwise, or if there are too many rows to keep, the values are sorted, thinned out if need be,
    and numbered 0, 1, 2, ...
    """
    by_numbers = rows.aligned.pair_numbers
    if by_numbers is not None and rows.aligned.count <= MAX_KEPT_VALUES:
        return replace(check, seeds=list(by_numbers), values=rows.differences.tolist())
    values = evenly_spaced(rows.sorted_differences)
    return replace(check, seeds=list(range(len(values))), values=values)


def _condition_for_record(
    question: Question, rows: _PairedRows, *, is_grouped: bool
) -> ConditionEntry | None:
    """Describe the `a > b` of `usually(a > b)` for reports. Other checks give None."""
    condition = describe_condition(question, rows.sides[0].compared)
    if condition and is_grouped:
        # The range of a - b was computed as if the rows were independent, and is too narrow for
        # groups. It is replaced by one that is open at both ends.
        return replace(condition, range=(None, None))
    return condition


def _means_of_two_sides(rows: _PairedRows) -> list[float]:
    """Return the mean of each side, or an empty list if there is only one side."""
    if len(rows.sides) != 2:
        return []
    means = []
    for side in rows.sides:
        mean, _ = mean_and_spread(np.sort(side.values))
        means.append(mean)
    return means


def _which_sides_are_constant(question: Question, rows: _PairedRows) -> list[bool]:
    """Tell for each of two sides whether it is the same in every row, so that reports can warn.

    [False, True] says that the second side never varied. For `usually(a > b)`, the two answers are
    about `a` and `b`. Any other check with one side gives an empty list.
    """
    if question.is_yes_or_no:
        return []  # a yes or no may rightly be constant
    parts_of_condition = rows.sides[0].compared  # the values of `a` and `b` in `usually(a > b)`
    if parts_of_condition:
        return never_varied(parts_of_condition)
    return never_varied([side.values for side in rows.sides])


def _task_sizes(question: Question, rows: _PairedRows) -> list[TaskSize]:
    """List the difference on each task, such as 0.02 on "wine", for the plot of the check.

    The rows are tasks if they are averages, as with `recorded(..., by="dataset", average=True)`.
    Each is named by its cells in the `by` columns. The list is empty if there is no such plot.
    """
    reading = rows.readings[0]
    are_rows_tasks = reading.query.average
    if not are_rows_tasks or rows.aligned.count > MAX_TASKS_SHOWN:
        return []
    if question.verb == "usually":
        return []  # its rows are yes or no, and not differences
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
