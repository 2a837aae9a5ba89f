"""Computing what a check sees on one seed, from the results of that seed's trials."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.quantities.base import BaseQuantity, Evaluator
from pytest_claims.quantities.values import (
    as_numeric_array,
    read_conditions,
    read_numbers,
    read_single_number,
)

__tracebackhide__ = True


class _Incomparable:
    """Stands for a value that can't be reduced to a number, such as a text.

    Like any plain object, an instance equals only itself. So the value seems to differ on every
    seed.
    """


class Observation(NamedTuple):
    """What a check sees on one seed, on one example, or on one group of examples.

    Attributes
    ----------
    seed
        The seed, or the index of the example in its list.
    value
        The first side, less any second. This is what the rule judges.
    sides
        The value of each side.
    rounding
        How far floating-point arithmetic may have moved `value`.
    operands
        The raw numbers that the sides were computed from: `a` and `b` in `greater(a / b, 1)`. They
        serve to notice results that never vary, or that differ in a repeat. An operand that is an
        array is kept as its mean, which is enough for that.
    compared
        `a` and `b` in `usually(a > b)`, which reports show. An array among them is left out.
    is_condition
        Whether each side that is no plain number gave `True` or `False`.
    mapped
        The arguments of the author's functions in `map` and `combine`, each reduced to one number:
        `a` in `a.map(math.log)`. They serve only to notice results that never vary.
    """

    seed: int
    value: float
    sides: tuple[float, ...]
    rounding: float
    operands: tuple[float, ...]
    compared: tuple[float, ...] = ()
    is_condition: bool = False
    mapped: tuple[float | _Incomparable, ...] = ()

    @property
    def raw_numbers(self) -> tuple[float | _Incomparable, ...]:
        """All that was read of the trials' results, before anything was computed from it."""
        return (*self.operands, *self.mapped)


class _SideOnSeed(NamedTuple):
    """One side of a check on one seed. The fields are as in `Observation`."""

    value: float
    rounding: float
    is_yes_or_no: bool
    is_plain_number: bool  # as the 0 in `greater(a, 0)` is
    compared: tuple[Any, ...]  # `a` and `b` of a condition `a > b`, which may still be arrays


def make_observation(question: Question, seed: int, evaluator: Evaluator) -> Observation:
    """Evaluate the question's sides with a new `evaluator`, which holds this seed's results.

    The evaluator keeps the raw values that it meets, which become `operands` and `mapped`. Raises
    ClaimError for a value that is not finite, or that lies outside the author's `bounds=`.
    """
    sides = [_evaluate_side(question, side, seed, evaluator) for side in question.sides]
    side_values = tuple(side.value for side in sides)
    value = side_values[0] - sum(side_values[1:])  # the sum is the second side, or 0 without one
    _refuse_impossible_value(question, seed, value)
    return Observation(
        seed=seed,
        value=value,
        sides=side_values,
        rounding=sum(side.rounding for side in sides),
        operands=tuple(_as_one_number(operand.value) for operand in evaluator.operands),
        compared=_single_numbers(sides[-1].compared),  # in `usually`, the last side is the only one
        is_condition=all(side.is_yes_or_no for side in sides if not side.is_plain_number),
        mapped=tuple(_reduce_argument(argument) for argument in evaluator.mapped),
    )


def mean_of_group(members: Sequence[Observation]) -> Observation:
    """Merge the observations of one group's examples into their mean, with the first's index.

    The mean is no condition, so it has no `compared`. Nor has it `mapped`, which need not hold
    numbers.
    """
    mean_sides = np.mean([member.sides for member in members], axis=0)
    mean_operands = np.mean([member.operands for member in members], axis=0)
    return Observation(
        seed=members[0].seed,
        value=float(np.mean([member.value for member in members])),
        sides=tuple(mean_sides.tolist()),
        rounding=max(member.rounding for member in members),
        operands=tuple(mean_operands.tolist()),
    )


def _evaluate_side(
    question: Question, side: BaseQuantity, seed: int, evaluator: Evaluator
) -> _SideOnSeed:
    """Evaluate one side to a single number. Any error is made to name the seed."""
    # The reader turns a raw value into numbers. For `usually` it accepts only a yes or no.
    reader = read_conditions if question.verb == "usually" else read_numbers
    try:
        evaluated = evaluator.read(side, reader)  # this may still be an array
        value = read_single_number(evaluated.value, side, reader)  # this is one number, or raises
    except NotFinite as error:
        raise error.on_seed(seed, question.noun) from None
    except ClaimError as error:
        raise ClaimError(f"On {question.noun} {seed}, {error}.") from None
    except Exception as error:
        error.add_note(f"Raised while computing {side} on {question.noun} {seed}.")
        raise
    return _SideOnSeed(
        value=value,
        rounding=float(np.max(evaluated.rounding)),
        is_yes_or_no=evaluated.is_yes_or_no,
        is_plain_number=not side.inputs,
        compared=evaluated.compared,
    )


def _single_numbers(values: tuple[Any, ...]) -> tuple[float, ...]:
    """Return those of the values that are one number each, as floats."""
    # `np.max` takes the number out of a scalar and out of an array of one element alike.
    return tuple(float(np.max(value)) for value in values if np.size(value) == 1)


def _refuse_impossible_value(question: Question, seed: int, value: float) -> None:
    """Refuse a difference that has overflowed, or that lies outside the author's `bounds=`."""
    if not math.isfinite(value):
        error = NotFinite("the difference of the two sides overflows", value)
        raise error.on_seed(seed, question.noun)
    if question.bounds is None:
        return
    low, high = question.bounds
    if not low <= value <= high:
        difference = " - ".join(str(side) for side in question.sides)
        raise ClaimError(
            f"On {question.noun} {seed}, {difference} is {value!r}, outside "
            f"bounds={question.bounds}. Give bounds that hold for every possible value, or none."
        )


def _as_one_number(operand: np.ndarray) -> float:
    """Reduce an operand to one number, by which to tell whether it has changed.

    A single number stays as it is, except that NaN, which would differ from itself, becomes
    infinity. An array gives its mean. Entries that are not finite count as 0 in that, so that they
    do not hide a change in the others.
    """
    if operand.ndim == 0:
        return math.inf if math.isnan(operand) else float(operand)
    finite = operand[np.isfinite(operand)]
    count_with_non_finite = max(operand.size, 1)  # an empty array must not divide by 0
    return float((finite / count_with_non_finite).sum())  # dividing first avoids an overflow


def _reduce_argument(value: object) -> float | _Incomparable:
    """Reduce an argument of `map` or `combine` to one number, by which to tell whether it varies.

    An argument that is not made of finite numbers, such as a text, can't be reduced. It then counts
    as different on every seed, so that it is never taken for a sign of an ignored seed.
    """
    array = as_numeric_array(value)
    if array is None or not np.isfinite(array).all():
        return _Incomparable()
    return _as_one_number(array)
