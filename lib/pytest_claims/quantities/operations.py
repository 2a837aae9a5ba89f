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
    scalar_if_zero_dimensional,
)

__tracebackhide__ = True

Function = Callable[..., Any]
Labels = tuple[Hashable, ...]  # the index of a pandas Series

_MAX_LABELS_SHOWN = 3


class Evaluated(NamedTuple):
    """A quantity's value on one seed or on all recorded rows, and what is known about that value.

    A value is "raw" if it comes straight from an input or from a user's function, as the dict
    {"loss": 0.3} from an experiment does. It has not been checked or converted to numbers yet. So
    it has no estimate of its rounding either, and `rounding` is None.
    """

    value: Any
    rounding: Any = None  # how far arithmetic may have moved it; None for a raw value
    compared: tuple[Any, ...] = ()  # for a comparison such as `a > b`, the values of a and b
    is_yes_or_no: bool = False  # whether it was true or false before it was taken as a number
    labels: Labels | None = None  # of its values, if they come from a pandas Series

    @property
    def is_raw(self) -> bool:
        """Whether the value comes straight from an input or from a user's function."""
        return self.rounding is None

    def pick(self, index: Any) -> "Evaluated":
        """Return `value[index]` with the rounding of those entries, and without labels."""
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

    The operands' rounding is not passed on, since moving an operand across a jump would make a
    whole step look like rounding. The result only gets the rounding that any such float has.
    """
    values = []
    for operand in operands:
        # `0.1 + 0.2 - 0.3` is 5e-17, which must count as 0, or else its sign would be 1.
        is_only_rounding = abs(operand.value) <= operand.rounding
        values.append(np.where(is_only_rounding, 0.0, operand.value))
    result = scalar_if_zero_dimensional(np.asarray(fn(*values)))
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
    # Wherever the two tie, the right value is replaced by the left one. So `0.1 + 0.2 == 0.3`
    # compares two equal numbers: ==, <= and >= hold there, and !=, < and > do not.
    right_with_exact_ties = np.where(is_tie, left.value, right.value)
    holds = fn(left.value, right_with_exact_ties)
    return Evaluated(holds, rounding=0.0, compared=(left.value, right.value))


@dataclass(frozen=True)
class Operation:
    """A function, with the way in which it reads its operands and is applied to them."""

    fn: Function  # computes on bare numbers, as `operator.add` does
    # Calls `fn` with the operands' values, and works out the rounding of the result.
    apply: Callable[[Function, Sequence[Evaluated], str], Evaluated] = apply_smooth_function
    read_operand: Reader = read_numbers  # converts each operand's raw value, by default to floats
    # Normally an operand may hold infinity or NaN only where the result may. These two fields are a
    # lower and an upper limit on that, on the scale FINITE < INFINITE < ANYTHING.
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
        """Say whether the operands may hold infinity or NaN, given what the result may hold.

        They may hold the same as the result, but at least `always_accepts`, and at most
        `never_accepts_beyond`. Both are INFINITE for `a < b`, whose operands thus always get that.
        """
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
            if self._makes_a_condition_of(operands):
                result = _apply_to_conditions(self.fn, aligned)
            else:
                result = self.apply(self.fn, aligned, text)
        result = _checked_result(result, text, accepted)
        if self.is_elementwise:
            result = result._replace(labels=labels)
        return result

    def _makes_a_condition_of(self, operands: Sequence[Evaluated]) -> bool:
        """Tell whether conditions go in and one comes out, as in `np.maximum(a > 0, b > 0)`."""
        return self.keeps_conditions and all(operand.is_yes_or_no for operand in operands)


def _first_labels(operands: Sequence[Evaluated]) -> Labels | None:
    """Return the labels of the first operand that comes from a pandas Series, if any does."""
    for operand in operands:
        if operand.labels:
            return operand.labels
    return None


def _apply_to_conditions(fn: Function, operands: Sequence[Evaluated]) -> Evaluated:
    """Apply the function to operands that are conditions, so that it gives a condition too.

    Reading has turned the operands into 1.0 and 0.0, so they are turned back into True and False.
    The result is returned as a raw value, and is checked when it is read.
    """
    conditions = [operand.value.astype(bool) for operand in operands]
    return Evaluated(fn(*conditions))


def _checked_result(result: Evaluated, text: str, accepted: Accepted) -> Evaluated:
    """Convert an operation's result to floats, and refuse NaN or infinity unless `accepted`.

    The error is NotFinite, and names the operation by its `text`. A raw result, or one that is true
    or false, is returned as it is.
    """
    if result.is_raw:  # it is checked later, when it is read as an operand or as a side
        return result
    if np.asarray(result.value).dtype == bool:
        return result
    return result._replace(value=read_numbers(result.value, text, accepted))


def _in_order_of_labels(operand: Evaluated, labels: Labels | None, text: str) -> Evaluated:
    """Reorder an operand that comes from a pandas Series, so that it lines up with `labels`.

    With the labels ("a", "b"), the Series {"b": 2, "a": 1} gives the value [1, 2]. A Series with
    other labels is refused. An operand that comes from no Series is returned as it is.
    """
    if not labels or not operand.labels or operand.labels == labels:
        return operand
    _refuse_other_labels(operand.labels, labels, text)
    position_of = {label: position for position, label in enumerate(operand.labels)}
    return operand.pick([position_of[label] for label in labels])


def _refuse_other_labels(first: Labels, second: Labels, text: str) -> None:
    """Refuse two Series unless they have the same labels, each of them once."""
    mismatch = f"{text} joins two Series whose labels do not match"
    distinct_labels = set(first)
    in_only_one = distinct_labels ^ set(second)
    if in_only_one:
        listed = ", ".join(sorted(map(repr, in_only_one))[:_MAX_LABELS_SHOWN])
        raise ClaimError(f"{mismatch}: only one has {listed}")
    if len(first) > len(distinct_labels) or len(second) > len(distinct_labels):
        raise ClaimError(f"{mismatch}: a label stands twice")


def _apply_and_estimate_rounding(
    fn: Function, operands: Sequence[Evaluated], moves: Sequence[Callable[[Evaluated], Any]]
) -> Evaluated:
    """Apply the function, and return its result with an estimate of the result's rounding.

    The estimate comes from moving one operand at a time by its own rounding, and adding up how far
    the result moves. For `a * b`, that is about `abs(b) * a.rounding + abs(a) * b.rounding`.
    `moves` are the ways of moving an operand that are tried, such as `_moved_up`.

    A result that is not made of floats is returned as a raw value.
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
            rounding = rounding + _distance_moved(result, moved_result=fn(*moved_values))
    # An infinite rounding would make a diverged run tie with every other.
    rounding = np.where(np.isfinite(result), rounding, 0.0)
    return Evaluated(result, scalar_if_zero_dimensional(rounding))


def _distance_moved(result: Any, moved_result: Any) -> Any:
    """Return how far a result has moved, or 0 where the moved one is not finite."""
    # A move may leave the function's domain, as for arccos(1), and then counts for nothing.
    return np.where(np.isfinite(moved_result), np.abs(moved_result - result), 0)


def _moved_up(operand: Evaluated) -> Any:
    """Return the operand's value, raised by its rounding."""
    return operand.value + operand.rounding


def _moved_towards_zero(operand: Evaluated) -> Any:
    """Return the operand's value, moved towards zero by its rounding, but not past zero."""
    # The step has the value's sign, and the size of the rounding or of the value if that is less.
    step = np.clip(operand.value, -operand.rounding, operand.rounding)
    return operand.value - step
