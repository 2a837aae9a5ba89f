"""Counting the digits that plain numbers need, so that two which differ are not written alike.

`scales.py` uses these once it has converted a value to its unit.
"""

import math

MAX_DIGITS = 15  # a float has no more that can be trusted
_ROUNDING = 1e-14  # numbers that differ by a smaller share than this are the same number
_MAX_EXTRA_DECIMALS = 3  # that a whole sentence may get, in order to tell its numbers apart

# Python's format "g" writes a number outside these limits with an exponent.
SMALLEST_PLAIN_NUMBER = 1e-4
_PLAIN_DIGITS = 6
LARGEST_PLAIN_NUMBER = 10.0**_PLAIN_DIGITS


def decimals_to_tell_apart(pairs: list[tuple[float, float]], at_least: int) -> int | None:
    """Return the fewest decimals with which no pair looks alike, or None if that takes too many."""
    for decimals in range(at_least, at_least + _MAX_EXTRA_DECIMALS + 1):
        if all(round(a, decimals) != round(b, decimals) for a, b in pairs):
            return decimals
    return None


def with_significant_digits(number: float, digits: int) -> str:
    """Write a number rounded to so many significant digits, with no trailing decimal zeros."""
    rounded = float(f"{number:.{digits}g}")
    # With a precision of 3, "g" would write 1230 as "1.23e+03". A higher one keeps it plain.
    precision = max(digits, _PLAIN_DIGITS)
    return f"{rounded:.{precision}g}"


def with_tenths(text: str) -> str:
    """Add ".0" to the text of a whole number: "93" becomes "93.0", and "92.8" stays as it is."""
    is_whole_number = text.lstrip("-").isdigit()
    return f"{text}.0" if is_whole_number else text


def digits_before_point(number: float) -> int:
    """Count the digits before the decimal point: 2 for 92.8, 0 for 0.5, and -1 for 0.05."""
    return math.floor(math.log10(abs(number))) + 1


def digits_to_tell_apart(number: float, others: list[float], at_least: int) -> int:
    """Return the fewest significant digits with which the number looks unlike all of `others`.

    Any of `others` that is the same number is ignored. The result is never below `at_least`.
    """
    different = [other for other in others if not is_same_number(other, number)]
    digits = at_least
    while digits < MAX_DIGITS and any(_look_alike(number, other, digits) for other in different):
        digits += 1
    return digits


def is_same_number(a: float, b: float) -> bool:
    """Return whether two numbers differ by no more than floating-point rounding."""
    return math.isclose(a, b, rel_tol=_ROUNDING)


def _look_alike(a: float, b: float, digits: int) -> bool:
    """Return whether two numbers are written the same with this many significant digits."""
    return f"{a:.{digits}g}" == f"{b:.{digits}g}"
