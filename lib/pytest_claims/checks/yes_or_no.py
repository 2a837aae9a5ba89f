"""Recognising values that are only yes or no, so that they get an exact rule.

The problem: the t rule suits values that are roughly normal. On a yes or no, such as whether an
answer is right, it is too bold where one answer is rare, and gives no verdict while all agree.
Exact rules have neither fault, but they need to know the bounds of the values.

The approach: the author declares nothing. `exact_question` looks at the values that have been
read, of trials and of recorded rows alike. If they are yes or no, it returns the question with
`is_yes_or_no` set and with those bounds, for which `rule_of` picks an exact rule.

The limits: `True` and `False` are certain, but the numbers 0 and 1 may be counts that have been
small so far. So numbers are taken for a yes or no only if the margin and any `bounds=` fit that,
and a check on trials asks again at every look. Once another value turns up, the t rule takes over.

A side is "varying" if it is no plain number. In `greater(a, 0.5)`, `a` is the only varying side.
The "bounds" are the least and the greatest value that the first side minus the second can have.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.limits import SEEDS_BEFORE_SUPPORT
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import BaseQuantity, constant_value
from pytest_claims.rules.samples import Interval, Values

__tracebackhide__ = True


class YesOrNoEvidence(NamedTuple):
    """What a check has read, as far as that shows whether its sides are yes or no.

    For `greater(a - b, 0)`, the values are those of `a - b` and of 0, and the operands are `a` and
    `b`. The side `a - b` gives numbers, and so is no condition, whereas `a > b` would be one.

    Attributes
    ----------
    values_by_side
        An array of values for each side of the question.
    are_conditions
        Whether each side that is no plain number gave `True` or `False`.
    operand_count
        The number of operands that went into each observation: 1 for `a`, and 2 for `a - b`.
    are_operands_zero_or_one
        Whether those operands were themselves all 0 or 1.
    """

    values_by_side: Sequence[Values]
    are_conditions: bool
    operand_count: int
    are_operands_zero_or_one: bool = True


def are_zero_or_one(*samples: Values) -> bool:
    """Tell whether every value of every sample is 0 or 1."""
    return all(((values == 0) | (values == 1)).all() for values in samples)


def _are_minus_one_zero_or_one(values: Values) -> bool:
    """Tell whether every value is -1, 0 or 1, as for a loss, a tie or a win."""
    return are_zero_or_one(np.abs(values))


def exact_question(question: Question, evidence: YesOrNoEvidence) -> Question | None:
    """Return a copy of the question that gets an exact rule, if its values are yes or no.

    The copy has `is_yes_or_no` set, and the `bounds` of the values. `True` and `False` always count
    as yes or no. The numbers 0 and 1 count only if the author's margin and `bounds=` suit that. For
    any other values, the result is None.

    Raises ClaimError if the values are `True` or `False`, and the margin alone settles the verdict.
    """
    if question.verb in ("usually", "reproduces"):
        return None  # their rules are the same whatever the values
    bounds = _bounds_if_yes_or_no(question, evidence)
    if bounds is None:
        return None
    if evidence.are_conditions:
        _refuse_margin_beyond_reach(question, bounds)
    elif not _keywords_suit_yes_or_no(question, bounds):
        return None
    seeds_before_support = _seeds_before_support(question, evidence)
    return replace(
        question, bounds=bounds, seeds_before_support=seeds_before_support, is_yes_or_no=True
    )


def bounds_of_difference(
    parts: Sequence[BaseQuantity], values_by_part: Sequence[Values]
) -> Interval | None:
    """Return the bounds of a - b in `usually(a > b)`, or None unless `a` and `b` are yes or no.

    Reports quote a range for a - b, which can be exact if these bounds are known. Two parts that
    are each 0 or 1 give (-1, 1). A part that is compared with a plain number is taken to lie
    between -1 and 1, as a judge's score of a loss, a tie or a win does. So `score > 0.5` gives
    (-1.5, 0.5).
    """
    varying = _values_of_varying(parts, values_by_part)
    if len(varying) == 2:
        return (-1.0, 1.0) if are_zero_or_one(*varying) else None
    if _are_minus_one_zero_or_one(varying[0]):
        return _bounds_against_constant(parts, lowest=-1.0)
    return None


def _seeds_before_support(question: Question, evidence: YesOrNoEvidence) -> int | None:
    """Return how many seeds a yes or no needs before it may be supported, or None for no minimum.

    An exact rule needs no minimum. The exception is a check such as `greater(errors, 0.5)`, on one
    operand that gives numbers. Those may be counts that have been only 0 and 1 so far, so the check
    reads on in case a 2 turns up.
    """
    could_be_a_count = evidence.operand_count == 1 and not evidence.are_conditions
    if not could_be_a_count or question.seeds_before_support is None:
        return None
    # The question's own minimum was set for the t rule. On examples it is more than is needed here.
    return min(question.seeds_before_support, SEEDS_BEFORE_SUPPORT)


def _bounds_if_yes_or_no(question: Question, evidence: YesOrNoEvidence) -> Interval | None:
    """Return the bounds of the first side minus the second, or None unless they are yes or no.

    If `a` and `b` are each 0 or 1, `greater(a, b)` gives (-1, 1), and `greater(a, 0.9)` gives
    (-0.9, 0.1).
    """
    varying = _values_of_varying(question.sides, evidence.values_by_side)
    if len(varying) == 2:
        return (-1.0, 1.0) if are_zero_or_one(*varying) else None
    values = varying[0]
    if not _is_varying_side_yes_or_no(evidence, values):
        return None
    lowest = -1.0 if _may_be_negative(question, evidence, values) else 0.0
    return _bounds_against_constant(question.sides, lowest)


def _values_of_varying(
    sides: Sequence[BaseQuantity], values_by_side: Sequence[Values]
) -> list[Values]:
    """Return the values of each side that is no plain number."""
    return [values for side, values in zip(sides, values_by_side, strict=True) if side.inputs]


def _is_varying_side_yes_or_no(evidence: YesOrNoEvidence, values: Values) -> bool:
    """Tell whether the `values` of a check's only varying side count as yes or no.

    They must all be -1, 0 or 1. If the side is computed from several operands, as `a - b` is, it
    must also be a condition, or else have operands that are all 0 or 1.
    """
    has_several_operands = evidence.operand_count > 1
    comes_from_yes_or_no = evidence.are_conditions or evidence.are_operands_zero_or_one
    if has_several_operands and not comes_from_yes_or_no:
        # The difference of two accuracies may be 0 on many seeds, and 0.03 on the next.
        return False
    return _are_minus_one_zero_or_one(values)


def _bounds_against_constant(sides: Sequence[BaseQuantity], lowest: float) -> Interval:
    """Return the bounds of the first side minus the second, where only one side varies.

    The varying side `a` lies between `lowest` and 1. With a `lowest` of 0, the sides (a, 0.9) give
    (-0.9, 0.1), and the sides (0.9, a) give (-0.1, 0.9).
    """
    constant = _plain_number_among(sides)
    is_first_side_varying = bool(sides[0].inputs)
    if is_first_side_varying:
        return lowest - constant, 1 - constant
    return constant - 1, constant - lowest


def _plain_number_among(sides: Sequence[BaseQuantity]) -> float:
    """Return the plain number among the sides: 0.9 for (a, 0.9). Without one, return 0."""
    for side in sides:
        constant = constant_value(side)  # None for the side that varies
        if constant:  # a plain 0 is returned below
            return constant
    return 0.0


def _may_be_negative(question: Question, evidence: YesOrNoEvidence, values: Values) -> bool:
    """Tell whether the only varying side could give -1, and not only 0 or 1.

    `values` are those that the side has given so far.
    """
    if evidence.are_conditions:
        return False  # `True` and `False` are 1 and 0
    if evidence.operand_count != 1:
        return True  # the side may be a difference, such as `a - b`
    if values.min() < 0:
        return True
    # No -1 has turned up so far, but a judge's score of 1, 0 or -1 may still give one. The check
    # itself is the clue: nobody tests a share against 0 or less, so an author who does expects -1.
    return any(threshold <= 0 for threshold in _thresholds(question))


def _thresholds(question: Question) -> list[float]:
    """List the numbers that the varying side's mean is tested against, with the margin included.

    `greater(a, 0.5, by=0.1)` gives [0.6], and `equal(a, 0.5, within=0.1)` gives [0.4, 0.6].
    """
    constant = _plain_number_among(question.sides)
    # The region is for the first side less the second, so it is mirrored if the second varies.
    sign = 1 if question.sides[0].inputs else -1
    return [constant + sign * end for end in question.region if math.isfinite(end)]


def _keywords_suit_yes_or_no(question: Question, bounds_of_yes_or_no: Interval) -> bool:
    """Tell whether the author's margin and `bounds=` make sense for values that are yes or no.

    The margin must lie within `bounds_of_yes_or_no`, and any `bounds=` must equal them. Keywords
    such as `by=5` or `bounds=(0, 10)` show that the author expects other numbers too.
    """
    lowest, highest = bounds_of_yes_or_no
    has_margin = question.verb != "measure"
    is_margin_in_reach = any(lowest < end < highest for end in question.region)
    if has_margin and not is_margin_in_reach:
        return False
    authors_bounds = question.bounds
    return authors_bounds is None or bool(np.allclose(authors_bounds, bounds_of_yes_or_no))


def _refuse_margin_beyond_reach(question: Question, bounds: Interval) -> None:
    """Refuse a check whose verdict is the same for all values within `bounds`.

    For example, two conditions differ by at most 1, so `greater(a, b, by=5)` could never pass.
    """
    if question.verb == "measure":
        return  # it has no margin
    region_low, region_high = question.region
    lowest, highest = bounds
    cannot_fail = region_low < lowest and highest < region_high
    cannot_pass = highest <= region_low or region_high <= lowest
    if cannot_fail or cannot_pass:
        outcome = "fail" if cannot_fail else "pass"
        raise ClaimError(
            f"This check can't {outcome}: its results are yes or no, and its margin is beyond "
            "what they can reach. Give it as a fraction, such as 0.05."
        )
