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
        The raw numbers that the sides were computed from. An array is reduced to one number.
    compared
        `a` and `b` of a condition such as `a > b`, if they are single numbers.
    is_yes_or_no
        Whether each side that is no plain number gave `True` or `False`.
    mapped
        What the author's functions in `map` and `combine` were given, reduced like the operands.
    """

    seed: int
    value: float
    sides: tuple[float, ...]
    rounding: float
    operands: tuple[float, ...]
    compared: tuple[float, ...] = ()
    is_yes_or_no: bool = False
    mapped: tuple[float, ...] = ()

    @property
    def raw_numbers(self) -> tuple[float, ...]:
        """All that was read of the trials' results, before anything was computed from it."""
        return self.operands + self.mapped


class _SideOnSeed(NamedTuple):
    """One side of a check on one seed. The fields are as in `Observation`."""

    value: float
    rounding: float
    is_yes_or_no: bool
    compared: tuple[Any, ...]  # `a` and `b` of a condition `a > b`, which may still be arrays


def observe(question: Question, seed: int, evaluator: Evaluator) -> Observation:
    """Evaluate the question's sides with a new `evaluator`, which holds this seed's results.

    The evaluator keeps the raw values that it meets, which become `operands` and `mapped`. Raises
    ClaimError for a value that is not finite, or that lies outside the author's `bounds=`.
    """
    sides = [_evaluate_side(question, side, seed, evaluator) for side in question.sides]
    side_values = tuple(side.value for side in sides)
    value = side_values[0] - sum(side_values[1:])
    _refuse_impossible_value(question, seed, value)
    return Observation(
        seed=seed,
        value=value,
        sides=side_values,
        rounding=sum(side.rounding for side in sides),
        operands=tuple(_as_one_number(operand.value) for operand in evaluator.operands),
        compared=_single_numbers(sides[-1].compared),  # for `usually`, which has only one side
        is_yes_or_no=all(side.is_yes_or_no for side in sides),
        mapped=tuple(_as_one_number_or_nan(argument) for argument in evaluator.mapped),
    )


def mean_of_group(members: Sequence[Observation]) -> Observation:
    """Merge the observations of one group's examples into one, under the first one's index."""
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
    reader = read_conditions if question.verb == "usually" else read_numbers
    try:
        evaluated = evaluator.read(side, reader)
        value = read_single_number(evaluated.value, side, reader)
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
        is_yes_or_no=evaluated.is_yes_or_no or not side.inputs,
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
    return float((finite / max(operand.size, 1)).sum())  # dividing first avoids an overflow


def _as_one_number_or_nan(value: object) -> float:
    """Reduce an argument of `map` or `combine` to one number, as `_as_one_number` does.

    Anything but finite numbers gives a NaN. That equals no other value, so the argument counts as
    varying from seed to seed.
    """
    array = as_numeric_array(value)
    if array is None or not np.isfinite(array).all():
        # This must be a new object: two tuples that both hold `math.nan` compare as equal.
        return float("nan")
    return _as_one_number(array)
