"""Reads raw results as numbers or conditions, and says how much of a number is rounding.

An experiment may return almost anything. The `read_...` functions turn a value into numpy's numbers
at the moment when arithmetic or a check needs it, or raise a ClaimError that says what it is
instead. Their messages are clauses without a full stop, since a check puts the seed or the row
around them.
"""

import math
import reprlib
from collections.abc import Sequence
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.trials.experiments.results import Unusable, properties_of

# numpy's codes for the kinds of dtype that hold real numbers: bool, int, unsigned int and float.
NUMERIC_KINDS = "biuf"

# The distance from 1 to the next number of each type.
FLOAT64_EPSILON = 2.0**-52
_FLOAT32_EPSILON = 2.0**-23
# The share of a raw number that counts as rounding: about two steps in its last binary digit.
_FLOAT64_ROUNDING = 2 * FLOAT64_EPSILON
_FLOAT32_ROUNDING = 2 * _FLOAT32_EPSILON
_FLOAT32_MANTISSA_BITS = 24
# A real float32 ends within half of its bits only once in 4,096 times. So a number as short as this
# is far likelier to be an exact fraction, such as an accuracy of 3/128.
_EXACT_FRACTION_BITS = 12

_MAX_KEYS_SHOWN = 20


class Accepted(IntEnum):
    """Whether infinity and NaN are allowed in a value. Each level allows more than the last."""

    FINITE = 0  # neither is allowed, as in a value that will be averaged
    INFINITE = 1  # infinity is allowed, as for the loss in the condition `loss < 1`
    ANYTHING = 2  # NaN is allowed too, where the author tests for it or replaces it


class Reader(Protocol):
    """The signature of the `read_...` functions, which convert a raw value or raise a ClaimError.

    `source` is what gave the value, such as a quantity. It is used only to name it in the error.
    """

    def __call__(self, value: Any, source: object, accepted: Accepted = ..., /) -> Any: ...


def read_numbers(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read the value as one float or an array of floats. Raise NotFinite unless it is accepted."""
    if isinstance(value, float) and math.isfinite(value):  # the usual case, for speed
        return np.float64(value)
    array = as_numeric_array(value)
    if array is None:
        hint = ". Pick one with [key]" if isinstance(value, dict) else ""
        raise ClaimError(f"{source} is {describe(value)}, where a number is needed{hint}")
    floats = array.astype(float)
    _refuse_unaccepted(floats, source, accepted)
    return scalar_if_zero_dimensional(floats)


def _refuse_unaccepted(floats: NDArray[Any], source: object, accepted: Accepted) -> None:
    """Raise NotFinite for the first NaN or infinity that is not accepted."""
    if accepted is Accepted.ANYTHING:
        return
    accepts_infinity = accepted is Accepted.INFINITE
    refused_mask = np.isnan(floats) if accepts_infinity else ~np.isfinite(floats)
    if refused_mask.any():
        refused_numbers = floats[refused_mask]
        first_refused = float(refused_numbers[0])
        wording = "contains" if floats.ndim else "is"  # an array contains nan, a number is nan
        raise NotFinite(f"{source} {wording} {first_refused}", first_refused)


def read_numbers_or_text(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read the value for == or !=, which compare text as well as numbers."""
    if is_text(value) or _is_list_of_strings(value):
        return np.asarray(value)
    return read_numbers(value, source, accepted)


def _is_list_of_strings(value: object) -> bool:
    """Tell whether the value is a list or a tuple of one or more strings."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(item, str) for item in value)


def read_keeping_ints_and_bools(
    value: Any, source: object, accepted: Accepted = Accepted.FINITE
) -> Any:
    """Read numbers or text, without turning ints and bools into floats.

    [1, 2] gives an array of ints, where `read_numbers_or_text` gives an array of floats.
    """
    # This first reading is what refuses a bad value. Its result is needed only for text.
    floats_or_text = read_numbers_or_text(value, source, accepted)
    unconverted_numbers = as_numeric_array(value)
    if unconverted_numbers is None:  # the value is text
        return floats_or_text
    return scalar_if_zero_dimensional(unconverted_numbers)


def read_conditions(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read the value as one bool or an array of bools, and raise a ClaimError for anything else.

    `accepted` is unused, and is there to fit `Reader`.
    """
    array = as_numeric_array(value)
    if array is not None and array.dtype == bool:
        return scalar_if_zero_dimensional(array)
    _refuse_nan_or_non_number(value, source)  # these have more telling errors than the one below
    raise ClaimError(
        f"{source} is {describe(value)}, where a condition is needed, such as `q > 0.9`"
    )


def _refuse_nan_or_non_number(value: Any, source: object) -> None:
    """Raise the error that `read_numbers` has for NaN, or for a value such as a dict or text."""
    read_numbers(value, source, Accepted.INFINITE)


def read_single_number(
    value: Any, source: object, read: Reader = read_numbers, accepted: Accepted = Accepted.FINITE
) -> float:
    """Read the value as one number. With `read_conditions` as `read`, that is 0 or 1."""
    converted = read(value, source, accepted)
    if converted.size != 1:
        raise ClaimError(
            f"{source} is {describe(value)}, where a single value is needed. "
            "Pick one with [index], or reduce it with .map(fn)"
        )
    return float(converted.item())


def as_numeric_array(value: Any) -> NDArray[Any] | None:
    """Return the value as an array of numbers or bools, or None if it can't be made one.

    The masked entries of a masked array become NaN.
    """
    try:
        if np.ma.is_masked(value):
            return np.asarray(np.ma.filled(value.astype(float), np.nan))
        if isinstance(value, Real) and not isinstance(value, bool):
            value = float(value)  # numpy would keep a Fraction or a huge int as an object
        array = np.asarray(value)
    except (ValueError, TypeError, OverflowError, ClaimError):  # the last is from an `Unusable`
        return None
    return array if array.dtype.kind in NUMERIC_KINDS else None


def scalar_if_zero_dimensional(array: Any) -> Any:
    """Turn an array with no dimensions into a numpy scalar, and leave any other array as it is.

    `np.array(2.0)` gives `np.float64(2.0)`, but `np.array([2.0])` stays an array.
    """
    return array[()]  # numpy's idiom for this: an index of no dimensions


def rounding_in(values: Any, half_precision: float = 0.0) -> Any:
    """Estimate for each number how far floating-point arithmetic may have moved it.

    The estimate is a tiny share of the number's size, which depends on the type of float that the
    number was computed in: about 4e-16 for float64, and 2e-7 for float32.

    That type has to be guessed, because all values arrive as float64. The clue is the mantissa,
    which is the number's significant binary digits. A former float32 has at most 24, followed by
    zeros.

    `half_precision` is the share to use for 16-bit floats, such as 2**-10 for float16. It is 0 if
    the trial returned no such floats. No number is then taken for one, since so short a mantissa is
    likelier to be an exact fraction, such as 3/128.
    """
    finite = np.where(np.isfinite(values), values, 0.0)  # so that infinity gets no rounding
    mantissas, _ = np.frexp(finite)  # each number is its mantissa times a power of two
    # A whole number such as 5000.0 has a short mantissa in any type, and so gives no clue.
    is_whole_number = finite % 1 == 0

    is_float32 = _looks_like_float32(mantissas) & ~is_whole_number
    relative_rounding = np.where(is_float32, _FLOAT32_ROUNDING, _FLOAT64_ROUNDING)
    if half_precision:
        half_mantissa_bits = _mantissa_bits(half_precision)
        is_16_bit = _fits_in_bits(mantissas, half_mantissa_bits) & ~is_whole_number
        relative_rounding = np.where(is_16_bit, half_precision, relative_rounding)
    return scalar_if_zero_dimensional(relative_rounding * np.abs(finite))


def _mantissa_bits(epsilon: float) -> int:
    """Return the length of a float type's mantissa, given the type's epsilon.

    The epsilon is 2 ** (1 - bits). That of float16 is 2**-10, which gives 11 bits.
    """
    return int(1 - np.log2(epsilon))


def _looks_like_float32(mantissas: Any) -> Any:
    """Tell for each mantissa whether it is as long as a float32's usually is: 13 to 24 bits.

    A longer one can't come from a float32. A shorter one could, but is likelier to be that of a
    fraction such as 3/128, which needs no rounding in any type.
    """
    fits_float32 = _fits_in_bits(mantissas, _FLOAT32_MANTISSA_BITS)
    is_exact_fraction = _fits_in_bits(mantissas, _EXACT_FRACTION_BITS)
    return fits_float32 & ~is_exact_fraction


def _fits_in_bits(mantissas: Any, bits: int) -> Any:
    """Tell for each mantissa whether it ends within so many binary digits after the point."""
    shifted = np.ldexp(mantissas, bits)  # mantissas * 2**bits
    return shifted % 1 == 0


def is_text(value: object) -> bool:
    """Tell whether the value is a string or a numpy array of strings."""
    return isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype.kind == "U")


def is_whole(value: object) -> bool:
    """Tell whether the value is an integer of Python or numpy. A bool is not."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_series(value: object) -> bool:
    """Tell whether the value is a pandas Series, without importing pandas."""
    return type(value).__name__ == "Series"


def describe(value: Any) -> str:
    """Say for an error message what a value is, as in "a dict with the keys 'loss', 'steps'"."""
    if isinstance(value, Unusable):  # it stands for what a result can't hold, such as a model
        return value.what
    keys = _keys_of(value)
    if keys is not None:
        return _describe_dict(keys)
    if isinstance(value, np.ndarray) and value.ndim:
        return _describe_array(value)
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)} items"
    if value is None:
        return "None"
    return f"the {type(value).__name__} {reprlib.repr(value)}"


def _keys_of(value: Any) -> list[object] | None:
    """List what `value[key]` can pick from a dict, a named tuple or a Series, or else return None.

    If a trial returned a dataclass or a named tuple, its properties can be picked like its fields.
    """
    property_names = properties_of(value)
    if hasattr(value, "_asdict"):  # a named tuple
        value = value._asdict()
    elif is_series(value):
        value = dict(value)
    if not isinstance(value, dict):
        return None
    return [*value, *property_names]


def _describe_array(array: NDArray[Any]) -> str:
    """Describe an array of text by its first item, and any other array by its shape."""
    if is_text(array) and array.size:
        return f"text, such as {str(array.flat[0])!r}"
    return f"an array of shape {array.shape}"


def _describe_dict(keys: Sequence[object]) -> str:
    """Describe a dict by the keys that can be picked from it."""
    if not keys:
        return "{}"
    listed = ", ".join(map(repr, keys[:_MAX_KEYS_SHOWN]))
    if len(keys) > _MAX_KEYS_SHOWN:
        listed += ", ..."
    return f"a dict with the keys {listed}"


def on_one_line(name: object) -> str:
    """Return a name as reports show it: as text, with one space for each run of white space."""
    return " ".join(str(name).split())


def distinct_names(keys: Sequence[object], plural_noun: str) -> list[str]:
    """Return the keys of a user's dict as reports show them, and refuse two that look the same.

    `plural_noun` says in the error what they name, such as "rivals" or "rows".
    """
    names = [on_one_line(key) for key in keys]
    seen = set()
    for name in names:
        if name in seen:
            raise ClaimError(f"Two {plural_noun} would both be shown as {name!r}. Rename one.")
        seen.add(name)
    return names
