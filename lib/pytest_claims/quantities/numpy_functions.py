"""What numpy's functions mean when they are given a quantity.

Each is applied seed by seed, as arithmetic is. That is plainly right for `np.sqrt(q)`, and for
`np.mean(q)` where each seed gives an array. But where each seed gives one number, the author of
`np.std(q)` means the spread over seeds, and seed by seed it would be 0. So a function that works on
whole arrays refuses single numbers and recorded columns, and says what to write instead.

The lists below hold names, which differ between the releases of numpy. A function on none of them
still works: it is taken for one on whole arrays, and keeps neither the unit nor the rounding.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.quantities import operations
from pytest_claims.quantities.operations import Function, Operation
from pytest_claims.quantities.values import Accepted, in_own_type

# Universal functions that a quantity has a method for. The second is for a quantity on the right.
METHODS = {
    np.add: ("__add__", "__radd__"),
    np.subtract: ("__sub__", "__rsub__"),
    np.multiply: ("__mul__", "__rmul__"),
    np.divide: ("__truediv__", "__rtruediv__"),
    np.floor_divide: ("__floordiv__", "__rfloordiv__"),
    np.remainder: ("__mod__", "__rmod__"),
    np.power: ("__pow__", "__rpow__"),
    np.less: ("__lt__", "__gt__"),
    np.less_equal: ("__le__", "__ge__"),
    np.greater: ("__gt__", "__lt__"),
    np.greater_equal: ("__ge__", "__le__"),
    np.equal: ("__eq__", "__eq__"),
    np.not_equal: ("__ne__", "__ne__"),
    np.bitwise_and: ("__and__", "__rand__"),
    np.logical_and: ("__and__", "__rand__"),
    np.bitwise_or: ("__or__", "__ror__"),
    np.logical_or: ("__or__", "__ror__"),
    np.bitwise_xor: ("__xor__", "__rxor__"),
    np.logical_xor: ("__xor__", "__rxor__"),
    np.log: ("log",),
    np.negative: ("__neg__",),
    np.absolute: ("__abs__",),
    np.fabs: ("__abs__",),
    np.invert: ("__invert__",),
    np.logical_not: ("__invert__",),
}


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# These work number by number, as every universal function does.
_TESTS_FOR_DIVERGENCE = _names("isfinite isinf isnan isposinf isneginf")
_WITH_JUMPS = _names("floor ceil trunc rint fix round around sign signbit heaviside fmod digitize")
_ELEMENTWISE = _names("clip where nan_to_num isclose isin interp polyval sinc")
_ELEMENTWISE |= _TESTS_FOR_DIVERGENCE | _WITH_JUMPS

# These work on whole arrays.
_TYPICAL_ENTRY = _names("mean average median percentile quantile max min amax amin")
_SMOOTH_OVER_ENTRIES = _TYPICAL_ENTRY | _names(
    "sum prod cumsum std var ptp diff norm dot matmul trace trapezoid trapz sort stack hstack "
    "vstack concatenate ravel reshape squeeze"
)
_ALSO_FOR_SINGLE_NUMBERS = _names("allclose array_equal atleast_1d append")

# With these, an author says what a diverged run is to count as.
_ACCEPT_INFINITY = _names("minimum maximum clip isclose allclose array_equal")
_ACCEPT_NAN = _TESTS_FOR_DIVERGENCE | _names("where nan_to_num fmin fmax")

_KEEP_CONDITIONS = _names("where max min amax amin maximum minimum stack concatenate")
_KEEP_THE_UNIT = _TYPICAL_ENTRY | _names(
    "minimum maximum fmin fmax clip where nan_to_num round around sort stack concatenate positive"
)


def operation_of(function: Function, call: Function) -> Operation:
    """Describe a function of numpy. `call` calls it with the values of its quantities."""
    name = function.__name__
    if _is_elementwise(function):
        operation = _elementwise(name, call)
    elif _without_nan(name) in _SMOOTH_OVER_ENTRIES:
        operation = Operation(call, operations.over_entries, is_elementwise=False)
    else:
        # It may turn NaN into a number, as argmax does.
        operation = Operation(call, operations.as_it_is, in_own_type, is_elementwise=False)
        operation = replace(operation, accepts_at_most=Accepted.INFINITE)
    if name in _KEEP_CONDITIONS:
        operation = replace(operation, keeps_conditions=True)
    if name in _ACCEPT_NAN or name != _without_nan(name):
        anything = Accepted.ANYTHING
        return replace(operation, accepts_at_least=anything, accepts_at_most=anything)
    if name in _ACCEPT_INFINITY:
        return replace(operation, accepts_at_least=Accepted.INFINITE)
    return operation


def keeps_the_unit(function: Function) -> bool:
    return _without_nan(function.__name__) in _KEEP_THE_UNIT


def needs_an_array(function: Function) -> bool:
    """Tell whether the function, given single numbers, must be meant for all the seeds at once."""
    return not _is_elementwise(function) and function.__name__ not in _ALSO_FOR_SINGLE_NUMBERS


def refuse_single_numbers(values: Sequence[Any], text: str) -> None:
    if not any(np.ndim(value) for value in values):
        raise ClaimError(
            f"{text} was given a single number. numpy's functions work on one seed at a time, and "
            "never across seeds. A check already takes the mean over seeds, so give it the "
            "quantity itself. For a median, use claim.usually(q > x, share=0.5). For any other "
            "statistic, take the .values of claim.measure(q, seeds=30)"
        )


def not_for_columns(text: str) -> ClaimError:
    return ClaimError(
        f"{text} works on a whole array, but a recorded column or a metric is read one number at a "
        "time. A check already takes the mean over rows, so give it the column itself. For another "
        "statistic of a column, write metric(fn, column). For a function of each row, write "
        "combine(fn, a, b)."
    )


def _is_elementwise(function: Function) -> bool:
    if isinstance(function, np.ufunc):
        return function.signature is None and function.nout == 1
    return function.__name__ in _ELEMENTWISE


def _elementwise(name: str, call: Function) -> Operation:
    if name in _TESTS_FOR_DIVERGENCE:
        return Operation(call, operations.exactly)
    if name in ("isclose", "isin"):
        infinite = Accepted.INFINITE
        return Operation(call, operations.exactly, in_own_type, infinite, infinite)
    if name in _WITH_JUMPS:
        return Operation(call, operations.in_steps)
    return Operation(call)


def _without_nan(name: str) -> str:
    """Give "mean" for "nanmean", and likewise for its kin."""
    return name if name == "nan_to_num" else name.removeprefix("nan")
