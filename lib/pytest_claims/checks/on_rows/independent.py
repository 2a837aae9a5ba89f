"""Deciding a question on two independent samples, of which at least one is recorded.

The other may be made of trials, as when new runs are compared with a recorded baseline. The samples
are first compared with each row as an observation, by Welch's test or an exact one.
`dependent_rows.py` then allows for any groups.
"""

import math
from collections.abc import Sequence
from dataclasses import replace as replace_fields
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.build_check import (
    concluded_check,
    never_varied,
    shown_as_yes_or_no,
)
from pytest_claims.checks.choose_rule import rule_of
from pytest_claims.checks.on_rows.dependent_rows import RowSample, allow_for_dependence
from pytest_claims.checks.on_rows.for_reports import evenly_spaced
from pytest_claims.checks.on_rows.sides import (
    EvaluatedSide,
    evaluate_side,
    notes_on_skew_and_margin,
    refuse_too_few_runs,
    yes_or_no_evidence,
)
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import exact_question
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import read_numbers
from pytest_claims.record import Check, CountedRows
from pytest_claims.rules import ranges
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.fixed import ExactTest, TTest
from pytest_claims.rules.samples import Interval, Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion
from pytest_claims.units import PERCENT

__tracebackhide__ = True


class _IndependentSide(NamedTuple):
    """The values of one side, with where they come from: recorded rows, or trials."""

    evaluated: EvaluatedSide
    source: grouping.SourceRows | None = None  # the rows of a recorded side
    dropped: int = 0  # how many rows `.dropna()` has left out of a recorded side
    trial_check: Check | None = None  # the check that has run a side of trials


def decide_independent(
    question: Question,
    readings_by_side: Sequence[Sequence[ColumnReading]],
    trials: TrialChecks,
    notes: list[str],
) -> Check:
    """Answer the question from two independent samples, and add any remarks to `notes`.

    A side that has no readings is made of trials, which `trials` runs.
    """
    _refuse_what_needs_pairs(question, readings_by_side)
    sides = _obtain_sides(question, readings_by_side, trials, notes)
    readings = [reading for of_side in readings_by_side for reading in of_side]
    evaluated = [side.evaluated for side in sides]
    question = _with_exact_rule_if_yes_or_no(question, evaluated)

    # First decide with each row as one observation.
    # The values are sorted so that not even the rounding of a sum depends on the order of the rows.
    first, second = (np.sort(side.values) for side in evaluated)
    rounding = sum(side.rounding for side in evaluated)
    conclusion = _compare_samples(question, first, second, rounding)
    notes += notes_on_skew_and_margin(question, [first, second], evaluated, conclusion)
    means, difference = _means_and_difference(first, second)
    by_rows = _check_by_rows(question, conclusion, first, second, difference)

    # Then decide again if the rows are in groups.
    samples = _unpaired_samples(sides)
    check = allow_for_dependence(question, by_rows, readings, samples, rounding).check

    # The verdict stands. The rest describes it for the record.
    rows = _count_rows(first, second, sides, readings)
    return replace(_with_trials_of_side(check, sides), estimate=difference, means=means, rows=rows)


def _with_exact_rule_if_yes_or_no(question: Question, sides: Sequence[EvaluatedSide]) -> Question:
    """Set the question up for an exact rule if its values are yes or no, or else leave it alone."""
    exact = exact_question(question, yes_or_no_evidence(question, sides))
    return question if exact is None else exact


def _means_and_difference(first: Values, second: Values) -> tuple[list[float], float]:
    """Return both means, and the first less the second. Refuse a difference that overflows."""
    first_mean, _ = mean_and_spread(first)
    second_mean, _ = mean_and_spread(second)
    difference = float(read_numbers(first_mean - second_mean, "The difference"))
    return [first_mean, second_mean], difference


def _unpaired_samples(sides: Sequence[_IndependentSide]) -> list[RowSample]:
    """Return the sample of each side. Their ids differ, so that they are not taken as paired."""
    return [
        RowSample(side.evaluated.values, side.source, runs_id=position)
        for position, side in enumerate(sides)
    ]


def _count_rows(
    first: Values,
    second: Values,
    sides: Sequence[_IndependentSide],
    readings: Sequence[ColumnReading],
) -> CountedRows:
    """Say for the record how many values each side has, and keep some of them for the plot.

    `first` and `second` are the sorted values of the two sides.
    """
    # Rows that follow each other in time are not separate runs, so sentences don't call them that.
    are_in_time = bool(grouping.time_column(readings))
    return CountedRows(
        noun="row" if are_in_time else "run",
        counts=[len(first), len(second)],
        dropped=sum(side.dropped for side in sides),
        samples=[evenly_spaced(first), evenly_spaced(second)],
    )


def _refuse_what_needs_pairs(
    question: Question, readings_by_side: Sequence[Sequence[ColumnReading]]
) -> None:
    """Refuse `bounds=` and folds, for which there are only rules on paired values."""
    if question.bounds:
        raise ClaimError(
            "The option bounds= is for paired values, and these two samples are independent. Leave "
            "it out, or pair the rows by giving recorded by= on both sides."
        )
    if any(pairing.cross_validation_k(readings) for readings in readings_by_side):
        raise ClaimError(
            'Folds are compared in pairs: give both sides the same folds, and by="split".'
        )


def _obtain_sides(
    question: Question,
    readings_by_side: Sequence[Sequence[ColumnReading]],
    trials: TrialChecks,
    notes: list[str],
) -> list[_IndependentSide]:
    """Get the values of both sides, from their recorded rows or by running their trials."""
    # Trials may take long, so any fault in the recorded rows is refused before they run.
    aligned_by_side = _align_recorded_sides(question, readings_by_side, notes)
    sides = []
    for quantity, readings, aligned in zip(
        question.sides, readings_by_side, aligned_by_side, strict=True
    ):
        if aligned is None:  # this side has no recorded rows
            sides.append(_run_trials(question, quantity, trials))
        else:
            evaluated = evaluate_side(quantity, aligned)
            source = grouping.source_rows(readings, aligned)
            sides.append(_IndependentSide(evaluated, source, aligned.dropped))
    return sides


def _align_recorded_sides(
    question: Question, readings_by_side: Sequence[Sequence[ColumnReading]], notes: list[str]
) -> list[pairing.AlignedColumns | None]:
    """Match each side's columns row by row, and refuse too few rows. A side of trials gets None."""
    aligned_by_side = [
        pairing.align(readings, notes) if readings else None for readings in readings_by_side
    ]
    for quantity, aligned in zip(question.sides, aligned_by_side, strict=True):
        if aligned is not None:
            refuse_too_few_runs(quantity, aligned.count, needed=2)
    return aligned_by_side


def _run_trials(question: Question, side: Quantity, trials: TrialChecks) -> _IndependentSide:
    """Run the trials of one side, and return their values.

    They are run as a check on that side alone, so that they are stored and verified like any
    others. That check's verdict and remarks say nothing of the comparison, and are not used.
    """
    side_alone = replace_fields(question, sides=[side])
    check, sample = trials.decide(side_alone, with_remarks=False)
    assert sample is not None
    return _IndependentSide(EvaluatedSide(sample.values, sample.rounding), trial_check=check)


def _compare_samples(
    question: Question, first: Values, second: Values, rounding: float
) -> Conclusion:
    """Compare the samples by the question's rule, with each row as one observation.

    A measurement has nothing to decide. Its conclusion only notes if both samples are constant.
    """
    rule = rule_of(question)
    if isinstance(rule, TTest | ExactTest):
        return rule.compare(first, second, rounding)
    # Any other rule is that of a measurement.
    # Its conclusion on one sample is `identical` if all the values of that sample are the same.
    neither_varies = all(rule.conclude(sample, rounding).identical for sample in (first, second))
    return Conclusion("measured", identical=neither_varies)


def _check_by_rows(
    question: Question, conclusion: Conclusion, first: Values, second: Values, difference: float
) -> Check:
    """Make the check of a conclusion that has counted each row as one observation."""
    # The standard deviation of the difference between one value of each sample.
    sd = math.hypot(ranges.standard_deviation(first), ranges.standard_deviation(second))
    quoted_range = _range_of_difference(question, first, second)
    check = concluded_check(
        question, conclusion, estimate=difference, quoted_range=quoted_range, sd=sd
    )
    if question.is_yes_or_no:
        return shown_as_yes_or_no(check, default_unit=PERCENT)
    is_each_side_constant = never_varied([first, second])  # reports warn of a constant side
    return replace(check, test="welch", never_varied=is_each_side_constant)


def _range_of_difference(question: Question, first: Values, second: Values) -> Interval:
    """Return the range of the difference of two means: exact for a yes or no, or else Welch's."""
    if question.is_yes_or_no:
        tail = (1 - question.level) / 2  # the chance beyond each end: 0.025 for a 95% range
        return ExactPValues.of_independent(first, second).interval(tail)
    return ranges.difference_range(first, second, question.level)


def _with_trials_of_side(check: Check, sides: Sequence[_IndependentSide]) -> Check:
    """If a side is made of trials, add its experiments, its notes, and whether it is verified."""
    trial_checks = [side.trial_check for side in sides if side.trial_check is not None]
    if not trial_checks:
        return check
    trial_check = trial_checks[0]  # there is only one, since the other side is recorded
    return replace(
        check,
        experiments=trial_check.experiments,
        notes=trial_check.notes,
        verified=trial_check.verified,
        unverified_cause=trial_check.unverified_cause,
    )
