"""What an operator or a function of numpy does to the values of one seed.

Plain arithmetic would give the right numbers, but a check needs two more things of them.

It must know how much of a number is rounding, so that two sides which differ by nothing else count
as a tie. Each result therefore carries an estimate, which comes from moving each operand by its own
rounding and seeing how far the result moves.

It must also never average a diverged run away, as `1 / loss` would. Each operation therefore says
which values it accepts below it: a comparison takes infinity, and arithmetic takes whatever its
own result may be.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.labels import Labels, positions
from pytest_claims.quantities.values import Accepted, Reader, is_text, numbers, rounding_in

__tracebackhide__ = True

Function = Callable[..., Any]


class Evaluated(NamedTuple):
    """A quantity's value on one seed, or on all the rows of recorded runs."""

    value: Any
    rounding: Any = None  # how far arithmetic may have taken it; None for a raw value
    compared: tuple[Any, ...] = ()  # the two sides, if the value is that of a comparison
    is_yes_or_no: bool = False  # whether it was true or false before it was taken as a number
    labels: Labels | None = None  # of its values, if they come from a pandas Series


def smoothly(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function without jumps, whose result inherits its operands' rounding."""
    return _with_rounding(fn, operands, [_moved_up])


def over_entries(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function without jumps that mixes the entries of an array, as a norm does.

    Moving all entries the same way need not move such a result, so they also move towards zero.
    """
    return _with_rounding(fn, operands, [_moved_up, _moved_towards_zero])


def in_steps(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function with jumps, such as `floor` or `sign`.

    A jump is no rounding, so the result inherits none. An operand that is nothing but rounding
    counts as zero, or else its sign would be taken for a finding.
    """
    values = [np.where(abs(x.value) <= x.rounding, 0.0, x.value) for x in operands]
    result = np.asarray(fn(*values))[()]
    return Evaluated(result, rounding_in(result) if result.dtype == float else 0.0)


def exactly(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function that gives true or false."""
    return Evaluated(fn(*(operand.value for operand in operands)), 0.0)


def as_it_is(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply any other function. Its result counts as a raw value, like that of `map`."""
    return Evaluated(fn(*(operand.value for operand in operands)))


def with_ties(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Compare two sides, which count as equal where they differ only by rounding."""
    left, right = operands
    if is_text(left.value) != is_text(right.value):
        raise ClaimError(f"{text} compares text with a number")
    if is_text(left.value):
        return exactly(fn, operands, text)
    is_tie = abs(left.value - right.value) <= left.rounding + right.rounding
    holds = fn(left.value, np.where(is_tie, left.value, right.value))
    return Evaluated(holds, 0.0, compared=(left.value, right.value))


@dataclass(frozen=True)
class Operation:
    """A function, with the way in which it reads its operands and is applied to them."""

    fn: Function
    apply: Callable[[Function, Sequence[Evaluated], str], Evaluated] = smoothly
    reads: Reader = numbers
    # Its operands may be whatever its result may be, but no less and no more than this.
    accepts_at_least: Accepted = Accepted.FINITE
    accepts_at_most: Accepted = Accepted.ANYTHING
    is_elementwise: bool = True
    keeps_conditions: bool = False  # whether true and false stay such, and are not made 1 and 0

    def accepted_in_operands(self, in_result: Accepted) -> Accepted:
        return min(max(in_result, self.accepts_at_least), self.accepts_at_most)

    def compute(self, operands: Sequence[Evaluated], text: str, accepted: Accepted) -> Evaluated:
        """Apply the function, and raise NotFinite if its result is not among the `accepted`."""
        labels = next((operand.labels for operand in operands if operand.labels), None)
        aligned = [_in_order(operand, labels, text) for operand in operands]
        with np.errstate(all="ignore"):
            if self.keeps_conditions and all(operand.is_yes_or_no for operand in operands):
                result = Evaluated(self.fn(*(operand.value.astype(bool) for operand in aligned)))
            else:
                result = self.apply(self.fn, aligned, text)
        if result.rounding is not None and np.asarray(result.value).dtype != bool:
            result = result._replace(value=numbers(result.value, text, accepted))
        return result._replace(labels=labels) if self.is_elementwise else result


def _in_order(operand: Evaluated, labels: Labels | None, text: str) -> Evaluated:
    if not (labels and operand.labels) or operand.labels == labels:
        return operand
    order, rounding = positions(labels, operand.labels, text), operand.rounding
    return Evaluated(operand.value[order], rounding[order] if np.ndim(rounding) else rounding)


def _with_rounding(
    fn: Function, operands: Sequence[Evaluated], moves: Sequence[Callable[[Evaluated], Any]]
) -> Evaluated:
    """Apply the function, and again with each operand moved, to see how far the result moves."""
    values = [operand.value for operand in operands]
    result = fn(*values)
    if not isinstance(result, np.ndarray | np.generic | float) or np.asarray(result).dtype != float:
        return Evaluated(result)  # such as a count, or several arrays
    rounding = np.abs(result) * 2.0**-52
    for position, operand in enumerate(operands):
        for move in moves:
            moved = fn(*values[:position], move(operand), *values[position + 1 :])
            rounding = rounding + np.where(np.isfinite(moved), np.abs(moved - result), 0)
    # An infinite rounding would make a diverged run tie with every other.
    return Evaluated(result, np.where(np.isfinite(result), rounding, 0.0)[()])


def _moved_up(operand: Evaluated) -> Any:
    return operand.value + operand.rounding


def _moved_towards_zero(operand: Evaluated) -> Any:
    return operand.value - np.clip(operand.value, -operand.rounding, operand.rounding)
