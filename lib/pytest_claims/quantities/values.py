"""Reading raw results as numbers or conditions, and how much of a number is rounding."""

import math
import reprlib
from collections.abc import Sequence
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.trials.experiments.results import Unusable, properties_of


class Accepted(IntEnum):
    """The numbers that may stand in some part of a quantity. Each includes those before it."""

    FINITE = 0  # in a mean
    INFINITE = 1  # in a comparison
    ANYTHING = 2  # NaN too, where the author tests for it or replaces it


class Reader(Protocol):
    """Converts a raw value, or raises a ClaimError that names its `source`."""

    def __call__(self, value: Any, source: object, accepted: Accepted = ..., /) -> Any: ...


def describe(value: Any) -> str:
    """What a value is, and what there is to pick from it."""
    if isinstance(value, Unusable):
        return value.what
    properties = properties_of(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif type(value).__name__ == "Series":
        value = dict(value)
    if isinstance(value, dict):
        keys = [*value, *properties]
        listed = ", ".join(map(repr, keys[:20]))
        if len(keys) > 20:
            listed += ", ..."
        return f"a dict with the keys {listed}" if keys else "{}"
    if isinstance(value, np.ndarray) and value.ndim and is_text(value) and value.size:
        return f"text, such as {str(value.flat[0])!r}"
    if isinstance(value, np.ndarray) and value.ndim:
        return f"an array of shape {value.shape}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)} items"
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"


def as_array(value: Any) -> np.ndarray[Any, Any] | None:
    try:
        if np.ma.is_masked(value):
            return np.asarray(np.ma.filled(value.astype(float), np.nan))
        plain_real = isinstance(value, Real) and not isinstance(value, bool)
        array = np.asarray(float(value) if plain_real else value)
    except (ValueError, TypeError, OverflowError, ClaimError):
        return None
    return array if array.dtype.kind in "biuf" else None


def numbers(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read the value as floats, of any shape."""
    if isinstance(value, float) and math.isfinite(value):  # the usual case, for speed
        return np.float64(value)
    array = as_array(value)
    if array is None:
        hint = ". Pick one with [key]" if isinstance(value, dict) else ""
        raise ClaimError(f"{source} is {describe(value)}, where a number is needed{hint}")
    array = array.astype(float)
    if accepted is not Accepted.ANYTHING:
        is_refused = np.isnan(array) if accepted is Accepted.INFINITE else ~np.isfinite(array)
        if is_refused.any():
            bad = float(array[is_refused][0])
            verb = "contains" if array.ndim else "is"
            raise NotFinite(f"{source} {verb} {bad}", bad)
    return array[()]


def is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype.kind == "U")


def numbers_or_text(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read the value for == or !=, which also compare labels."""
    if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return np.asarray(value)
    return np.asarray(value) if is_text(value) else numbers(value, source, accepted)


def in_own_type(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read numbers or text, and let whole numbers and bools stay what they are."""
    converted = numbers_or_text(value, source, accepted)
    array = as_array(value)
    return converted if array is None else array[()]


def conditions(value: Any, source: object, accepted: Accepted = Accepted.FINITE) -> Any:
    """Read the value as bools, of any shape."""
    array = as_array(value)
    if array is None or array.dtype != bool:
        numbers(value, source, Accepted.INFINITE)
        raise ClaimError(
            f"{source} is {describe(value)}, where a condition is needed, such as `q > 0.9`"
        )
    return array[()]


def single(value: Any, source: object, read: Reader) -> float:
    """The value as one finite number, read with `numbers` or `conditions`."""
    result = read(value, source)
    if result.size != 1:
        raise ClaimError(
            f"{source} is {describe(value)}, where a single value is needed. "
            "Pick one with [index], or reduce it with .map(fn)"
        )
    return float(result.item())


def rounding_in(x: Any, half_precision: float = 0.0) -> Any:
    """A few units of each number's last place, at the precision that it really has.

    A float32 keeps its short mantissa through `.item()`, and so gives itself away. A shorter one
    could be an exact count such as 3/128, and is taken for 16 bits only in a result that has some.
    """
    x = np.where(np.isfinite(x), x, 0.0)  # infinity is exact
    mantissa = np.frexp(x)[0]

    def fits(bits: float) -> Any:
        return np.ldexp(mantissa, int(bits)) % 1 == 0

    is_whole = x % 1 == 0
    epsilon = np.where(fits(24) & ~fits(12) & ~is_whole, 2 * 2.0**-23, 2 * 2.0**-52)
    if half_precision:
        epsilon = np.where(fits(1 - np.log2(half_precision)) & ~is_whole, half_precision, epsilon)
    return (epsilon * np.abs(x))[()]


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def distinct_names(given: Sequence[object], what: str) -> list[str]:
    """As they are shown: on one line."""
    names = [" ".join(str(name).split()) for name in given]
    seen = set()
    for name in names:
        if name in seen:
            raise ClaimError(f"Two {what} would both be shown as {name!r}. Rename one.")
        seen.add(name)
    return names
