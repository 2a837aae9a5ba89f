"""Building the `Check` that the record keeps, from a question and a rule's conclusion.

This is the last step of a check, on trials and on recorded rows alike. Each of the three main
functions adds to the one before:

- `unanswered_check` has the fields that the question alone settles.
- `concluded_check` adds the verdict, the estimate and the intervals.
- `check_of_sample` computes that estimate and its range from one sample of values.

The other public functions give single fields, which a caller adds where they apply.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from pytest_claims import units
from pytest_claims.checks.question import Question
from pytest_claims.checks.short_texts import short_texts
from pytest_claims.checks.yes_or_no import YesOrNoEvidence
from pytest_claims.quantities.base import constant_value
from pytest_claims.quantities.values import rounding_in
from pytest_claims.record import RULES as RULES_EDITION
from pytest_claims.record import Check, as_stored_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import Interval, Values, is_constant, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion


def unanswered_check(question: Question) -> Check:
    """Return a check that describes the question, and has no verdict and no values."""
    common_unit = units.common_unit([side.unit for side in question.sides])
    return Check(
        key=question.key,
        label=question.label,
        table=question.table,
        verb=question.verb,
        verdict=None,
        region=as_stored_interval(question.region),
        alpha=question.alpha,
        # The record has one field for each kind of rule. At most one of the two is set here.
        rule=_name_of_sequential_rule(question),
        test=_name_of_one_look_rule(question),
        resolution=question.resolution,  # the step of a discrete metric
        bounds=question.bounds,
        yes_or_no=question.is_yes_or_no,
        examples=_length_of_example_list(question),
        level=question.level,  # the confidence level of the range, such as 0.95
        folds=question.folds,
        rules=RULES_EDITION,  # the version number of the package's statistical rules
        min_seeds=question.min_seeds,
        least_seeds=question.seeds_before_support,
        max_seeds=question.max_seeds,
        printed=question.printed,  # the published figure of `reproduces`
        sides=[str(side) for side in question.sides],
        short_sides=short_texts(question.sides),
        constants=[constant_value(side) for side in question.sides],
        names=[side.name for side in question.sides],
        # `usually` estimates a share of seeds, which is not in the unit of its side.
        unit=None if question.verb == "usually" else common_unit,
    )


def _name_of_sequential_rule(question: Question) -> Literal["t", "betting"] | None:
    """Name the question's rule for the record, or return None if that is not sequential.

    "betting" is the rule for values that lie within known bounds, and "t" the rule for any others.
    """
    if not question.is_sequential:
        return None
    has_known_bounds = question.verb == "usually" or question.bounds  # a condition is 0 or 1
    return "betting" if has_known_bounds else "t"


def _name_of_one_look_rule(
    question: Question,
) -> Literal["t", "binomial", "exact", "betting"] | None:
    """Name the question's rule for the record, or return None if that is not for one look.

    "binomial" is for a share, "exact" for any other yes or no, and "betting" for other values with
    known bounds.
    """
    if not question.one_look:
        return None
    if question.verb == "usually":
        return "binomial"
    if question.is_yes_or_no:
        return "exact"
    if question.bounds:
        return "betting"
    return "t"


def _length_of_example_list(question: Question) -> int | None:
    """Return the length of the list of examples that the question samples from, if it has one."""
    if question.summaries:
        return None  # each task has a list of its own
    # This avoids `question.examples`, which raises if the sides have different lists. That very
    # error is recorded in an unanswered check, so building the check must not raise it again.
    for experiment in question.experiments:
        if experiment.examples is not None:
            return len(experiment.examples)
    return None


def concluded_check(
    question: Question,
    conclusion: Conclusion,
    *,
    estimate: float | None,
    quoted_range: Interval,
    sd: float | None,
) -> Check:
    """Return the question's check with a rule's conclusion.

    `quoted_range` is the range that reports quote, and `sd` the standard deviation of the values.
    """
    # A measurement decides nothing, so its range also serves as its interval.
    interval = quoted_range if question.verb == "measure" else conclusion.interval
    return replace(
        unanswered_check(question),
        verdict=conclusion.verdict,
        interval=as_stored_interval(interval),
        more_seeds=conclusion.more_seeds,
        identical=conclusion.identical,
        allows_for_skew=conclusion.allows_for_skew,
        p_value=conclusion.p_value,
        detectable=conclusion.detectable,
        estimate=estimate,
        range=as_stored_interval(quoted_range),
        sd=sd if sd is not None and math.isfinite(sd) else None,
    )


def check_of_sample(
    question: Question, conclusion: Conclusion, values: Values, evidence: YesOrNoEvidence
) -> Check:
    """Return the question's check with a conclusion, and with the mean and range of `values`.

    `values` are those of a single side, or the differences of two paired sides. `evidence` matters
    only for a yes or no, where it says whether the sides gave True and False or gave numbers.
    """
    mean, _ = mean_and_spread(values)
    sd = ranges.standard_deviation(values) if len(values) > 1 else None
    quoted_range = ranges.range_of(values, _yes_or_no_bounds(question), question.level)
    check = concluded_check(question, conclusion, estimate=mean, quoted_range=quoted_range, sd=sd)
    if not question.is_yes_or_no:
        return check
    if _is_measurement_of_share(question):
        return shown_as_yes_or_no(marked_as_share(check), default_unit=units.PERCENT)
    return shown_as_yes_or_no(check, default_unit=_default_unit_of_yes_or_no(question, evidence))


def _default_unit_of_yes_or_no(question: Question, evidence: YesOrNoEvidence) -> str | None:
    """Return "%" if the mean of this yes or no is surely a fraction, and otherwise None.

    True and False always give a fraction. So do the numbers 0 and 1 on examples or recorded rows.
    On seeds, 0 and 1 may be a count that has stayed small, such as the number of restarts.
    """
    gave_true_or_false = evidence.are_conditions
    if gave_true_or_false or question.examples or question.is_recorded:
        return units.PERCENT
    return None


def _is_measurement_of_share(question: Question) -> bool:
    """Tell whether a question on a yes or no is like `measure(is_correct)`: how often is it a yes?

    A difference of two sides is no share. Nor is a single side that gives 1, 0 or -1 for a win, a
    tie or a loss, although that too counts as a yes or no.
    """
    is_only_zero_or_one = question.bounds == (0, 1)
    return question.verb == "measure" and len(question.sides) == 1 and is_only_zero_or_one


def marked_as_share(check: Check) -> Check:
    """Mark a check as one on a share. The record does that by naming the binomial test."""
    return replace(check, test="binomial")


def _yes_or_no_bounds(question: Question) -> Interval | None:
    """Return the least and the greatest value of a yes or no, or None for any other values."""
    if question.verb == "usually":  # its condition is a yes or no by definition
        return 0.0, 1.0
    return question.bounds if question.is_yes_or_no else None


def shown_as_yes_or_no(check: Check, default_unit: str | None) -> Check:
    """Set the two fields by which reports show a check on a yes or no differently from others.

    - `unit` becomes `default_unit`, unless the author has given a unit.
    - `identical` becomes False. True would make reports warn that all values were the same, but a
      yes or no may rightly be the same every time.
    """
    return replace(check, identical=False, unit=check.unit or default_unit)


def never_varied(values_by_side: Sequence[Values]) -> list[bool]:
    """Compute the check's field `never_varied`: for each side, whether it always gave one number.

    The sides [1, 2, 3] and [5, 5, 5] give [False, True]. A single side gives an empty list, since
    the check's field `identical` already says whether that side has varied.
    """
    if len(values_by_side) < 2:
        return []
    return [_gave_one_number(values) for values in values_by_side]


def _gave_one_number(values: Values) -> bool:
    """Tell whether there are several values, all finite and the same but for rounding."""
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    return bool(is_constant(values, rounding_in(values[0])))
