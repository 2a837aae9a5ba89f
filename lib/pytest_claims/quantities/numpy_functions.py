"""What numpy's functions mean when they are given a quantity.

Each is applied seed by seed, as arithmetic is. That is plainly right for `np.sqrt(q)`, and for
`np.mean(q)` where each seed gives an array. But where each seed gives one number, the author of
`np.std(q)` means the spread over seeds, and seed by seed it would be 0. So a function that works on
whole arrays refuses single numbers and recorded columns, and says what to write instead.

An `Operation` describes one function. Its main fields are:

- `apply`, which says how the operands' rounding is passed on to the result:
  - `apply_smooth_function` and `apply_array_function` pass it on, as for `sqrt` and for `sum`;
  - `apply_step_function` passes none on, since the function has jumps, as `floor` has;
  - `apply_yes_or_no_function` is for a result that is true or false, and so has none;
  - `apply_unknown_function` is for a function of which nothing is known.
- `read_operand`, which converts each operand, by default to floats.
- `keeps_conditions`, which says that conditions give a condition, as in `np.maximum(a > 0, b > 0)`.
- `always_accepts` and `never_accepts_beyond`, which say whether an operand may be infinite or NaN.
  `Accepted` rises from FINITE over INFINITE to ANYTHING. By default the two are FINITE and
  ANYTHING, and an operand may hold just what the result may.

The sets below hold names, since the functions differ between the releases of numpy. A function in
none of them still works: it counts as one on whole arrays, and keeps neither unit nor rounding.
"""

from dataclasses import replace

import numpy as np

from pytest_claims.quantities import operations
from pytest_claims.quantities.operations import Function, Operation
from pytest_claims.quantities.values import Accepted, read_keeping_ints_and_bools


def _names(separated_by_spaces: str) -> frozenset[str]:
    """Make a set of the names in a string."""
    return frozenset(separated_by_spaces.split())


# These work number by number, as numpy's universal functions (`np.ufunc`) do too.
_TESTS_FOR_DIVERGENCE = _names("isfinite isinf isnan isposinf isneginf")
_WITH_JUMPS = _names("floor ceil trunc rint fix round around sign signbit heaviside fmod digitize")
_COMPARISONS = _names("isclose isin")
_ELEMENTWISE = _names("clip where nan_to_num interp polyval sinc")
_ELEMENTWISE |= _TESTS_FOR_DIVERGENCE | _COMPARISONS | _WITH_JUMPS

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

# These only choose among their operands or average them, so the result is of the same kind.
_KEEP_CONDITIONS = _names("where max min amax amin maximum minimum stack concatenate")
_KEEP_THE_UNIT = _TYPICAL_ENTRY | _names(
    "minimum maximum fmin fmax clip where nan_to_num round around sort stack concatenate positive"
)


def operation_of(function: Function, call: Function) -> Operation:
    """Return the `Operation` for a call of numpy: how it is applied, and what it takes.

    For `np.clip(q, 0, 1)`, `function` is the bare `np.clip`, whose name decides the kind of
    operation. `call` has the other arguments bound, as `lambda value: np.clip(value, 0, 1)` has,
    and is what the operation runs.
    """
    name = function.__name__
    if _is_elementwise(function):
        operation = _elementwise_operation(name, call)
    else:
        operation = _whole_array_operation(name, call)
    if name in _KEEP_CONDITIONS:
        operation = replace(operation, keeps_conditions=True)
    return _allowing_diverged_operands(name, operation)


def _allowing_diverged_operands(name: str, operation: Operation) -> Operation:
    """Return the operation, made to accept NaN or infinity if its function is meant for those.

    `np.nan_to_num(loss)` and `np.nanmean(losses)` always accept both. `np.minimum(loss, 10)` always
    accepts infinity. The operation of a function such as `np.sqrt` is returned as it is.
    """
    if name in _ACCEPT_NAN or _skips_nan(name):
        # The second field lifts the ban on NaN that `_whole_array_operation` may have set.
        return replace(
            operation, always_accepts=Accepted.ANYTHING, never_accepts_beyond=Accepted.ANYTHING
        )
    if name in _ACCEPT_INFINITY:
        return replace(operation, always_accepts=Accepted.INFINITE)
    return operation


def keeps_the_unit(function: Function) -> bool:
    """Tell whether the function's result has the unit of its operands, as that of `max` has."""
    return _without_nan_prefix(function.__name__) in _KEEP_THE_UNIT


def needs_an_array(function: Function) -> bool:
    """Tell whether the function is pointless on a single number. `np.std` would always give 0."""
    return not _is_elementwise(function) and function.__name__ not in _ALSO_FOR_SINGLE_NUMBERS


def _is_elementwise(function: Function) -> bool:
    """Tell whether the function treats each entry of an array by itself, as `np.sqrt` does."""
    if isinstance(function, np.ufunc):
        # One with a signature works on whole axes, as matmul does. `nout` counts its results.
        return function.signature is None and function.nout == 1
    return function.__name__ in _ELEMENTWISE


def _elementwise_operation(name: str, call: Function) -> Operation:
    """Return the operation for the function of this name, which works number by number."""
    if name in _TESTS_FOR_DIVERGENCE:  # they give true or false, which has no rounding
        return Operation(call, operations.apply_yes_or_no_function)
    if name in _COMPARISONS:
        # Like ==, these also take text and infinity, and never NaN.
        return Operation(
            call,
            operations.apply_yes_or_no_function,
            read_operand=read_keeping_ints_and_bools,
            always_accepts=Accepted.INFINITE,
            never_accepts_beyond=Accepted.INFINITE,
        )
    if name in _WITH_JUMPS:
        # The least rounding can move `floor(x)` from 0 to 1. If that whole step counted as the
        # result's rounding, a real difference of 1 would be taken for a tie.
        return Operation(call, operations.apply_step_function)
    return Operation(call, operations.apply_smooth_function)


def _whole_array_operation(name: str, call: Function) -> Operation:
    """Return the operation for the function of this name, which works on whole arrays."""
    if _without_nan_prefix(name) in _SMOOTH_OVER_ENTRIES:
        # A function such as `sum` has no jumps, so it passes its operands' rounding on.
        return Operation(call, operations.apply_array_function, is_elementwise=False)
    # Nothing is known of any other function. So its operands are not converted to floats, and no
    # rounding is passed on.
    return Operation(
        call,
        operations.apply_unknown_function,
        read_operand=read_keeping_ints_and_bools,
        # NaN is never accepted, since the function might hide it: argmax turns it into an index.
        never_accepts_beyond=Accepted.INFINITE,
        is_elementwise=False,
    )


def _skips_nan(name: str) -> bool:
    """Tell whether this names a variant that leaves NaN out, as "nanmean" is of "mean"."""
    return name.startswith("nan") and name != "nan_to_num"  # That one is a function of its own.


def _without_nan_prefix(name: str) -> str:
    """Return "mean" for "nanmean", and likewise for the other functions that skip NaN."""
    return name.removeprefix("nan") if _skips_nan(name) else name
