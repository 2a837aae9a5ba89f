"""What an operator or a function of numpy does to the values of one seed.

Plain arithmetic would give the right numbers, but a check needs two more things of them.

It must know how much of a number is rounding, so that two sides which differ by nothing else count
as a tie. Each result therefore carries an estimate, which comes from moving each operand by its own
rounding and seeing how far the result moves.

It must also never average a diverged run away, as `1 / loss` would. Each operation therefore says
whether its operands may hold infinity or NaN. A comparison allows infinity. Arithmetic allows what
is allowed in its result, so an infinite loss is an error in `1 / loss`, but not in `1 / loss < 2`.
`Accepted` has the three levels, which rise from FINITE over INFINITE to ANYTHING (NaN too).

`Operation` describes one operator or function. The `apply_...` functions are the ways of applying
one, and differ in how they treat rounding. All of them take the function, its operands, and the
operation's text for error messages.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.values import (
    FLOAT64_EPSILON,
    Accepted,
    Reader,
    is_series,
    is_text,
    read_numbers,
    rounding_in,
    scalar_if_single,
)

__tracebackhide__ = True

Function = Callable[..., Any]
Labels = tuple[Hashable, ...]  # the index of a pandas Series

_MAX_LABELS_SHOWN = 3


class Evaluated(NamedTuple):
    """A quantity's value on one seed, or on all the rows of recorded runs.

    A value is "raw" if it comes straight from an input or from a user's function, as the dict
    {"loss": 0.3} from an experiment does. It has not been checked or converted to numbers yet. So
    it has no estimate of its rounding either, and `rounding` is None.
    """

    value: Any
    rounding: Any = None  # how far arithmetic may have moved it; None for a raw value
    compared: tuple[Any, ...] = ()  # the values of a and b, if this is that of `a > b` or the like
    is_yes_or_no: bool = False  # whether it was true or false before it was taken as a number
    labels: Labels | None = None  # of its values, if they come from a pandas Series

    @property
    def is_raw(self) -> bool:
        """Whether the value comes straight from an input or from a user's function."""
        return self.rounding is None

    def pick(self, index: Any) -> "Evaluated":
        """Return `value[index]` with its share of the rounding, and without labels."""
        value = self.value[index]
        has_rounding_for_each_entry = np.ndim(self.rounding) > 0
        rounding = self.rounding[index] if has_rounding_for_each_entry else self.rounding
        return Evaluated(value, rounding)


def labels_of(value: Any) -> Labels | None:
    """Return the labels of a pandas Series, or None for any other value."""
    return tuple(value.index) if is_series(value) else None


def apply_smooth_function(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function without jumps, whose result inherits its operands' rounding."""
    return _apply_and_estimate_rounding(fn, operands, [_moved_up])


def apply_array_function(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function without jumps that mixes the entries of an array, as a norm does.

    Raising all entries by their rounding may leave the result where it was, as with the norm of
    [1, -1]. So the estimate of its rounding also tries moving all entries towards zero.
    """
    return _apply_and_estimate_rounding(fn, operands, [_moved_up, _moved_towards_zero])


def apply_step_function(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function with jumps, such as `floor` or `sign`.

    The result inherits no rounding, since moving an operand across a jump would make a whole step
    look like rounding. An operand that is within its rounding of zero counts as zero. Otherwise
    `sign(0.1 + 0.2 - 0.3)` would be 1, and be taken for evidence.
    """
    values = []
    for operand in operands:
        is_only_rounding = abs(operand.value) <= operand.rounding
        values.append(np.where(is_only_rounding, 0.0, operand.value))
    result = scalar_if_single(np.asarray(fn(*values)))
    rounding = rounding_in(result) if result.dtype == float else 0.0
    return Evaluated(result, rounding)


def apply_yes_or_no_function(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function that gives true or false, and so has no rounding."""
    values = [operand.value for operand in operands]
    return Evaluated(fn(*values), rounding=0.0)


def apply_unknown_function(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Apply a function of which nothing is known. Its result is a raw value, like that of `map`."""
    values = [operand.value for operand in operands]
    return Evaluated(fn(*values))


def apply_comparison(fn: Function, operands: Sequence[Evaluated], text: str) -> Evaluated:
    """Compare two sides, which count as equal where they differ only by rounding."""
    left, right = operands
    if is_text(left.value) != is_text(right.value):
        raise ClaimError(f"{text} compares text with a number")
    if is_text(left.value):
        return apply_yes_or_no_function(fn, operands, text)
    is_tie = abs(left.value - right.value) <= left.rounding + right.rounding
    # At a tie the left value is compared with itself, so that <= and == hold, and < does not.
    right_with_exact_ties = np.where(is_tie, left.value, right.value)
    holds = fn(left.value, right_with_exact_ties)
    return Evaluated(holds, rounding=0.0, compared=(left.value, right.value))


@dataclass(frozen=True)
class Operation:
    """A function, with the way in which it reads its operands and is applied to them."""

    fn: Function
    apply: Callable[[Function, Sequence[Evaluated], str], Evaluated] = apply_smooth_function
    read_operand: Reader = read_numbers  # converts each operand's raw value, by default to floats
    # An operand may hold infinity or NaN where the result may. These two fields make exceptions.
    always_accepts: Accepted = Accepted.FINITE  # `np.minimum(loss, 10)` always takes infinity
    never_accepts_beyond: Accepted = Accepted.ANYTHING  # `a < b` never takes NaN
    is_elementwise: bool = True  # whether it works number by number, and not on whole arrays
    keeps_conditions: bool = False  # whether conditions give a condition, as with `np.maximum`

    @property
    def has_jumps(self) -> bool:
        """Whether the function moves in steps, as `floor` does."""
        return self.apply is apply_step_function

    @property
    def is_comparison(self) -> bool:
        """Whether the function is one of < <= > >= == and !=."""
        return self.apply is apply_comparison

    def accepted_in_operands(self, accepted_in_result: Accepted) -> Accepted:
        """Say which numbers the operands may hold, given those that the result may hold."""
        if accepted_in_result < self.always_accepts:
            return self.always_accepts
        if accepted_in_result > self.never_accepts_beyond:
            return self.never_accepts_beyond
        return accepted_in_result

    def compute(self, operands: Sequence[Evaluated], text: str, accepted: Accepted) -> Evaluated:
        """Apply the function to the operands, and return its result.

        Operands that come from pandas Series are first put in the order of the first one's labels.
        The result keeps those labels if the function works number by number.

        Raise NotFinite, a kind of ClaimError, if the result holds a NaN or an infinity that is not
        `accepted`. `text` names the operation in errors.
        """
        labels = _first_labels(operands)
        aligned = [_in_order_of_labels(operand, labels, text) for operand in operands]
        with np.errstate(all="ignore"):  # NaN and infinity get an error of ours, below
            if self.keeps_conditions and all(operand.is_yes_or_no for operand in operands):
                # `np.maximum(a > 0, b > 0)` is to be a condition too, and not a number.
                result = _apply_to_conditions(self.fn, aligned)
            else:
                result = self.apply(self.fn, aligned, text)
        result = _as_accepted_floats(result, text, accepted)
        if self.is_elementwise:
            result = result._replace(labels=labels)
        return result


def _first_labels(operands: Sequence[Evaluated]) -> Labels | None:
    """Return the labels of the first operand that comes from a pandas Series, if any does."""
    for operand in operands:
        if operand.labels:
            return operand.labels
    return None


def _apply_to_conditions(fn: Function, operands: Sequence[Evaluated]) -> Evaluated:
    """Turn the operands from 1.0 and 0.0 back into True and False, and apply the function."""
    conditions = [operand.value.astype(bool) for operand in operands]
    return Evaluated(fn(*conditions))


def _as_accepted_floats(result: Evaluated, text: str, accepted: Accepted) -> Evaluated:
    """Return a numeric result as floats, and raise NotFinite if they are not all `accepted`.

    A raw result, or one that is true or false, is returned as it is.
    """
    if result.is_raw:  # it is checked later, when it is read as an operand or as a side
        return result
    if np.asarray(result.value).dtype == bool:
        return result
    return result._replace(value=read_numbers(result.value, text, accepted))


def _in_order_of_labels(operand: Evaluated, labels: Labels | None, text: str) -> Evaluated:
    """Return the operand with its entries in the order of `labels`, and refuse other labels.

    The operand is returned as it is if it is in that order already, or comes from no Series.
    """
    if not labels or not operand.labels or operand.labels == labels:
        return operand
    _refuse_other_labels(operand.labels, labels, text)
    position_of = {label: position for position, label in enumerate(operand.labels)}
    return operand.pick([position_of[label] for label in labels])


def _refuse_other_labels(first: Labels, second: Labels, text: str) -> None:
    """Refuse two Series unless they have the same labels, each of them once."""
    distinct_labels = set(first)
    in_only_one = distinct_labels ^ set(second)
    if in_only_one:
        listed = ", ".join(sorted(map(repr, in_only_one))[:_MAX_LABELS_SHOWN])
        problem = f"only one has {listed}"
    elif len(first) > len(distinct_labels) or len(second) > len(distinct_labels):
        problem = "a label stands twice"
    else:
        return
    raise ClaimError(f"{text} joins two Series whose labels do not match: {problem}")


def _apply_and_estimate_rounding(
    fn: Function, operands: Sequence[Evaluated], moves: Sequence[Callable[[Evaluated], Any]]
) -> Evaluated:
    """Apply the function, and return its result with an estimate of the result's rounding.

    Each of the `moves` returns an operand's value, shifted in some way by its rounding. The
    function is applied again for each operand and each move, and the shifts of its result are added
    up. A result that is not made of floats is returned as a raw value.
    """
    values = [operand.value for operand in operands]
    result = fn(*values)
    is_numeric = isinstance(result, np.ndarray | np.generic | float)
    if not is_numeric or np.asarray(result).dtype != float:
        return Evaluated(result)  # such as a count, or several arrays
    rounding = np.abs(result) * FLOAT64_EPSILON  # what this step itself adds
    for position, operand in enumerate(operands):
        for move in moves:
            moved_values = values.copy()
            moved_values[position] = move(operand)
            rounding = rounding + _shift_of(result, moved_result=fn(*moved_values))
    # An infinite rounding would make a diverged run tie with every other.
    rounding = np.where(np.isfinite(result), rounding, 0.0)
    return Evaluated(result, scalar_if_single(rounding))


def _shift_of(result: Any, moved_result: Any) -> Any:
    """Return how far a result has moved, or 0 where the moved one is not finite."""
    # A move may leave the function's domain, as for arccos(1), and then counts for nothing.
    return np.where(np.isfinite(moved_result), np.abs(moved_result - result), 0)


def _moved_up(operand: Evaluated) -> Any:
    """Return the operand's value, raised by its rounding."""
    return operand.value + operand.rounding


def _moved_towards_zero(operand: Evaluated) -> Any:
    """Return the operand's value, moved towards zero by its rounding, but not past zero."""
    return operand.value - np.clip(operand.value, -operand.rounding, operand.rounding)
