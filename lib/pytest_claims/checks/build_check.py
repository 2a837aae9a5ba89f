"""Building the `Check` that the record keeps, from a question and a rule's conclusion.

This is the last step of a check, on trials and on recorded rows alike. Each of the three main
functions adds to the one before:

- `unanswered_check` has the fields that the question alone settles.
- `concluded_check` adds the verdict and the intervals.
- `check_of_sample` computes the estimate and the range from one sample of values.

The other public functions give single fields, which a caller adds where they apply.
"""

import math
from collections.abc import Sequence
from dataclasses import replace as replace_fields
from typing import Literal

import numpy as np
from msgspec.structs import replace

from pytest_claims import units
from pytest_claims.checks.question import Question
from pytest_claims.checks.short_texts import short_texts
from pytest_claims.checks.yes_or_no import SideValues, exact_question
from pytest_claims.quantities.base import BaseQuantity, Formula, constant_value
from pytest_claims.quantities.values import rounding_in
from pytest_claims.record import RULES as RULES_EDITION
from pytest_claims.record import Check, ConditionEntry, as_stored_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import OPEN, Interval, Values, is_constant, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion


def unanswered_check(question: Question) -> Check:
    """Return a check that describes the question, and has no verdict and no values."""
    return Check(
        key=question.key,
        label=question.label,
        table=question.table,
        verb=question.verb,
        verdict=None,
        region=as_stored_interval(question.region),
        alpha=question.alpha,
        # The record names a sequential rule in `rule`, and a rule for one look in `test`.
        rule=_name_of_sequential_rule(question),
        test=_name_of_one_look_rule(question),
        resolution=question.resolution,  # the step of a discrete metric
        bounds=question.bounds,
        yes_or_no=question.is_yes_or_no,
        examples=_length_of_example_list(question),
        level=question.level,  # the confidence level of the range, such as 0.95
        folds=question.folds,
        rules=RULES_EDITION,
        min_seeds=question.min_seeds,
        least_seeds=question.seeds_before_support,
        max_seeds=question.max_seeds,
        printed=question.printed,  # the published figure of `reproduces`
        sides=[str(side) for side in question.sides],
        short_sides=short_texts(question.sides),
        constants=[constant_value(side) for side in question.sides],
        names=[side.name for side in question.sides],
        # `usually` estimates a share of seeds, which is not in the unit of its side.
        unit=None if question.verb == "usually" else _common_unit(question.sides),
    )


def _name_of_sequential_rule(question: Question) -> Literal["t", "betting"] | None:
    """Name the question's rule for the record, or return None if that is not sequential.

    "betting" is the rule for values with known bounds. `measure` and `reproduces`, whose alpha is
    0, have no sequential rule.
    """
    if question.one_look or not question.alpha:
        return None
    if question.verb == "usually" or question.bounds:
        return "betting"
    return "t"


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
    """Return the length of the first list of examples that the question samples from.

    Returns None if it samples from no list, or if it has a summary.
    """
    if question.summaries:
        return None  # each task has a list of its own
    # `question.examples` is not used here, since it raises if the sides have different lists. This
    # function must not raise: it also helps to build the check that records that very error.
    for experiment in question.experiments:
        if experiment.examples is not None:
            return len(experiment.examples)
    return None


def _common_unit(sides: Sequence[BaseQuantity]) -> str | None:
    return units.common_unit([side.unit for side in sides])


def concluded_check(
    question: Question, conclusion: Conclusion, quoted_range: Interval, sd: float | None
) -> Check:
    """Return the question's check with a rule's conclusion, and as yet with no estimate.

    `quoted_range` is the range that reports quote, and `sd` the standard deviation of the values.
    A measurement decides nothing, so its range also serves as its interval.
    """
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
        range=as_stored_interval(quoted_range),
        sd=sd if sd is not None and math.isfinite(sd) else None,
    )


def check_of_sample(
    question: Question, conclusion: Conclusion, values: Values, side_values: SideValues
) -> Check:
    """Return the question's check with a conclusion, and with the mean and range of `values`.

    `values` are those of a single side, or the differences of two paired sides. If they are yes or
    no, the check is also adjusted for that, and `side_values` helps to choose its unit.
    """
    bounds = _bounds_for_exact_range(question)
    sd = ranges.standard_deviation(values) if len(values) > 1 else None
    quoted_range = ranges.range_of(values, bounds, question.level)
    mean, _ = mean_and_spread(values)
    check = replace(concluded_check(question, conclusion, quoted_range, sd), estimate=mean)
    if not question.is_yes_or_no:
        return check
    if _measures_a_share(question):
        check = marked_as_share(check)
    is_over_seeds = not (question.examples or question.is_recorded)
    return adjust_for_yes_or_no(check, side_values, is_over_seeds=is_over_seeds)


def _measures_a_share(question: Question) -> bool:
    """Tell whether a question on a yes or no measures how often its only side is a yes."""
    is_never_negative = question.bounds == (0, 1)  # a side that can also be -1 is no share
    return question.verb == "measure" and len(question.sides) == 1 and is_never_negative


def marked_as_share(check: Check) -> Check:
    """Return the check with `is_share` true.

    `Check.is_share` is no field, but is computed from `test == "binomial"`. So a measurement
    borrows the field `test` for this mark, although it runs no test.
    """
    return replace(check, test="binomial")


def _bounds_for_exact_range(question: Question) -> Interval | None:
    """Return the bounds of values that are yes or no, or None for any other values.

    `range_of` gives an exact range if it gets bounds, and otherwise Student's. The values of
    `usually` are always yes or no, although its question does not have `is_yes_or_no` set.
    """
    if question.verb == "usually":
        return 0.0, 1.0
    return question.bounds if question.is_yes_or_no else None


def adjust_for_yes_or_no(check: Check, side_values: SideValues, is_over_seeds: bool) -> Check:
    """Adjust a check on a yes or no: clear `identical`, and make "%" the default unit of a share.

    `is_over_seeds` says that the values come from seeds, and not from examples or rows.
    """
    unit = check.unit or _default_unit(check, side_values, is_over_seeds)
    # `identical` warns that all values were the same, which a yes or no may rightly be.
    return replace(check, identical=False, unit=unit)


def _default_unit(check: Check, side_values: SideValues, is_over_seeds: bool) -> str | None:
    """Return "%" for a yes or no whose mean is surely a share, and otherwise None."""
    if check.is_share or side_values.are_conditions:
        return units.PERCENT
    # The mean of 0 and 1 on examples or rows is a share too. But an experiment that returns 0 or 1
    # for each seed may be counting something.
    return None if is_over_seeds else units.PERCENT


def describe_condition(question: Question, compared: Sequence[Values]) -> ConditionEntry | None:
    """Describe `a` and `b` of `usually(a > b)` for the record.

    `compared` has the values of `a` and those of `b`. They may be infinite, where runs diverged.
    Returns None for other verbs, for a condition that is no comparison, and if `compared` lacks
    the values of the two parts.
    """
    comparison = question.sides[0].comparison
    if question.verb != "usually" or not comparison or len(compared) != 2:
        return None
    parts = comparison.parts
    diverged = [_count_diverged(part, values) for part, values in zip(parts, compared, strict=True)]
    return ConditionEntry(
        symbol=comparison.symbol,
        sides=[str(part) for part in parts],
        names=[part.name for part in parts],
        unit=_common_unit(parts),
        means=[_mean_unless_diverged(values) for values in compared],
        infinite=diverged if any(diverged) else [],
        short_sides=short_texts(parts),
        constants=[constant_value(part) for part in parts],
        range=as_stored_interval(_range_of_difference(question, comparison, compared)),
    )


def _count_diverged(part: BaseQuantity, values: Values) -> int:
    """Count the infinite values of one part of a condition.

    A plain number, such as the `inf` in `loss < inf`, has no inputs and has not diverged.
    """
    return int(np.isinf(values).sum()) if part.inputs else 0


def _mean_unless_diverged(values: Values) -> float | None:
    """Return the mean, or None if any value is infinite: a mean of the others would flatter."""
    if np.isinf(values).any():
        return None
    # The values are sorted so that not even the rounding of their sum depends on their order.
    mean, _ = mean_and_spread(np.sort(values))
    return mean


def _range_of_difference(
    question: Question, comparison: Formula, compared: Sequence[Values]
) -> Interval:
    """Return the range that `measure(a, b)` would give for the two parts of a condition `a > b`.

    `compared` has the values of `a` and of `b`. If a difference is not finite, the range is `OPEN`,
    from minus to plus infinity.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        # They are sorted so that not even the rounding of their sum depends on their order.
        differences = np.sort(compared[0] - compared[1])
    if not np.isfinite(differences).all():
        return OPEN
    bounds = _bounds_if_parts_are_yes_or_no(question, comparison, compared)
    return ranges.range_of(differences, bounds, question.level)


def _bounds_if_parts_are_yes_or_no(
    question: Question, comparison: Formula, compared: Sequence[Values]
) -> Interval | None:
    """Return the bounds of a - b if `measure(a, b)` would take it for a yes or no, or else None.

    That measurement is only put to `exact_question`, which knows the criteria. It is never run.
    """
    measurement = replace_fields(question, verb="measure", sides=comparison.parts, region=OPEN)
    values_of_a_and_b = SideValues(
        compared,
        # Only `a > b` is known to be a condition. Its parts are judged by being 0 or 1.
        are_conditions=False,
        # They count as two operands. If one is a plain number, the other may then also be -1.
        operand_count=2,
    )
    exact = exact_question(measurement, values_of_a_and_b)
    return exact.bounds if exact else None


def never_varied(sides: Sequence[Values]) -> list[bool]:
    """Tell for each of two sides whether it gave the same finite number every time.

    For a single side the list is empty, since the check's field `identical` says the same of it.
    """
    if len(sides) < 2:
        return []
    return [_gave_one_number(values) for values in sides]


def _gave_one_number(values: Values) -> bool:
    """Tell whether there are several values, all finite and the same but for rounding."""
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    return bool(is_constant(values, rounding_in(values[0])))
