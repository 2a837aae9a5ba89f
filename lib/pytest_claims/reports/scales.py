"""Writing a number in its unit, with enough digits and no more.

A record holds plain *values*, such as 0.928. A reader should see "92.8%", and 92.8 is called the
*shown* number. Every sentence and plot takes its units and its rounding from here, so that no two
views disagree.

The rounding has one aim: numbers that differ must not look the same. An estimate of 0.9004 that
has cleared a margin of 0.9 is never written as "0.900". So most methods take `apart_from`, the
values that stand near this one in the sentence, and add digits until it differs from them all.

Four units are more than a word after the number:

    PERCENT   a fraction                      0.928 is "92.8%"
    POINTS    a difference of fractions       0.031 is "3.1 points"
    SHARE     a share of the seeds or rows    0.75 is "75%"
    LOG       a natural logarithm             -0.693 is the factor "x0.500"
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product

from pytest_claims.reports.digits import (
    LARGEST_PLAIN_NUMBER,
    MAX_DIGITS,
    SMALLEST_PLAIN_NUMBER,
    decimals_to_tell_apart,
    digits_before_point,
    digits_to_tell_apart,
    is_same_number,
    with_significant_digits,
    with_tenths,
)
from pytest_claims.units import LOG, PERCENT, POINTS

SHARE = "share, %"  # only views use this unit, and no record has it
_UNITS_IN_HUNDREDTHS = (PERCENT, POINTS, SHARE)

_DEFAULT_DIGITS = 3  # significant digits
_MAX_EXPONENT = 709  # math.exp overflows a little above this

_LARGEST_FACTOR_NEAR_ONE = 1.2  # a factor from 1 up to this gets one more digit


@dataclass(frozen=True)
class Scale:
    """A way of showing values: the value v is shown as `offset + sign * v`, in the unit.

    The offset and the sign undo a check's subtraction. For `greater(0.95, accuracy)`, the record
    holds `0.95 - accuracy`, and an offset of 0.95 with a sign of -1 shows the accuracy itself.

    A scale usually gives each number as many digits as that number needs. `with_decimals_for` and
    `for_constant` return a copy with `decimals` set, which writes all numbers with those decimals.
    """

    unit: str | None = None
    offset: float = 0.0
    sign: int = 1
    decimals: int | None = None  # for all numbers alike. With None, each gets what it needs.
    groups_thousands: bool = False  # with `decimals`: whether to write "2,000,000"

    @property
    def of_differences(self) -> "Scale":
        """The scale for a difference of two such values. Two per cents differ by points."""
        return Scale(POINTS if self.unit == PERCENT else self.unit)

    @property
    def label(self) -> str:
        """The unit's name, as an axis or the heading of a column shows it."""
        if self.unit == POINTS:
            return "points"
        if self.unit == LOG:
            return "factor"
        return self.unit or ""

    def to_shown(self, value: float) -> float:
        """Convert a value of the record to the number that a reader sees, before any rounding."""
        value = self.offset + self.sign * value + 0.0  # adding 0.0 turns -0.0 into 0.0
        if self.unit == LOG:
            return math.exp(value) if value < _MAX_EXPONENT else math.inf
        if self.unit in _UNITS_IN_HUNDREDTHS:
            return 100 * value
        return value

    def from_shown(self, shown: float) -> float:
        """Convert a number that a reader sees back to a value of the record."""
        if self.unit == LOG:
            shown = math.log(shown)
        elif self.unit in _UNITS_IN_HUNDREDTHS:
            shown /= 100
        return self.sign * (shown - self.offset)

    def is_count(self, value: float) -> bool:
        """Tell whether a value looks like a count, such as 2,000,000 parameters.

        Any whole number does, unless it is a per cent, points or a factor, or has more digits than
        a float can hold exactly.
        """
        if self.unit == LOG or self.unit in _UNITS_IN_HUNDREDTHS:
            return False
        shown = self.to_shown(value)
        return shown.is_integer() and abs(shown) < 10**MAX_DIGITS

    def for_constant(self, value: float) -> "Scale":
        """Return a scale that writes a count in full, as "2,345,678", and does not round it.

        `value` was the same in every run, so none of its digits is noise. If `value` is no count,
        this scale is returned unchanged.
        """
        if self.is_count(value):
            return replace(self, decimals=0, groups_thousands=True)
        return self

    def with_decimals_for(
        self,
        estimate: float,
        ends: tuple[float | None, float | None],
        apart_from: Iterable[float | None],
    ) -> "Scale":
        """Return this scale with `decimals` set, to write an estimate and its range's two ends.

        The three numbers then have the same decimals, as in "3.1 (95% range 2.2 to 4.0)". They get
        the fewest that make them look different from each other and from `apart_from`.

        The scale is returned unchanged for a range with an open end, for a share, for numbers that
        need an exponent, and if it would take too many decimals to tell the numbers apart.
        """
        low, high = ends
        if low is None or high is None:  # the range has an open end
            return self
        if self.unit == SHARE:  # its estimate is written as a count: "11 of 12 seeds"
            return self
        shown_numbers = self._all_shown([estimate, low, high])
        magnitude = _magnitude_for_rounding(*shown_numbers)
        needs_exponent = not SMALLEST_PLAIN_NUMBER <= magnitude < LARGEST_PLAIN_NUMBER
        if needs_exponent:
            return self

        pairs = self._pairs_to_tell_apart(shown_numbers, nearby=self._all_shown(apart_from))
        decimals = decimals_to_tell_apart(pairs, at_least=self._usual_decimals(magnitude))
        return self if decimals is None else replace(self, decimals=decimals)

    def _usual_decimals(self, magnitude: float) -> int:
        """Express `_usual_digits` as a number of decimals: the 3 digits of 92.8 are 1 decimal."""
        return max(self._usual_digits(magnitude) - digits_before_point(magnitude), 0)

    def _pairs_to_tell_apart(
        self, numbers: list[float], nearby: list[float]
    ) -> list[tuple[float, float]]:
        """Return the pairs of shown numbers that differ, and so must not be written alike.

        `numbers` are those to be written. Each is paired with the rest of them, and with each of
        the `nearby` numbers in the same sentence. The smallest factor is also paired with 0.
        """
        pairs = [*combinations(numbers, 2), *product(numbers, nearby)]
        if self.unit == LOG:
            pairs.append((min(numbers), 0.0))  # no factor may be rounded to 0
        return [(a, b) for a, b in pairs if not is_same_number(a, b)]

    def number(
        self, value: float, apart_from: Iterable[float | None] = (), *, is_chosen: bool = False
    ) -> str:
        """Write a value without its unit: 0.928 on a scale of per cents gives "92.8".

        Digits are added until the text differs from that of each value in `apart_from`. `is_chosen`
        says that somebody picked the value, as with a margin, and that it was not measured. Five
        points are then written as "5", and otherwise as "5.0".

        If the scale has `decimals`, they alone decide, and both options are ignored.
        """
        shown = self.to_shown(value)
        if self.decimals is not None:
            separator = "," if self.groups_thousands else ""
            return f"{shown:z{separator}.{self.decimals}f}"  # "z" writes -0.0 as 0.0
        fewest_digits = self._fewest_digits(shown, is_chosen)
        digits = digits_to_tell_apart(shown, self._all_shown(apart_from), at_least=fewest_digits)
        text = with_significant_digits(shown, digits)
        if self._expects_tenths(shown) and not is_chosen:
            return with_tenths(text)  # "5" becomes "5.0"
        return text

    def _fewest_digits(self, shown: float, is_chosen: bool) -> int:
        """Return the fewest significant digits with which a shown number may be written.

        A number that somebody picked gets at least 3, so that a margin of 0.25 points is not
        rounded to 0.2 as an estimate would be.
        """
        if is_chosen:
            return max(self._usual_digits(shown), _DEFAULT_DIGITS)
        return self._usual_digits(shown)

    def _expects_tenths(self, shown: float) -> bool:
        """Return whether this estimate gets ".0" if it is written as a whole number.

        Per cents, points and factors do, below 100. So 93 is written "93.0%" and a factor of 2 is
        "x2.0", but 120 stays "120%".
        """
        return self.unit in (PERCENT, POINTS, LOG) and abs(shown) < 100

    def text(
        self, value: float, apart_from: Iterable[float | None] = (), *, is_chosen: bool = False
    ) -> str:
        """Write a value as `number` does, and with its unit: "92.8%", "3.1 points", "120 ms"."""
        return self.with_unit(self.number(value, apart_from, is_chosen=is_chosen))

    def with_unit(self, number: str) -> str:
        """Add the unit to a number that is written already."""
        if self.unit == LOG:
            return f"x{number}"
        if self.unit in (PERCENT, SHARE):
            return f"{number}%"
        if self.unit == POINTS:
            noun = "point" if number in ("1", "-1") else "points"
            return f"{number} {noun}"
        return f"{number} {self.unit}" if self.unit else number

    def _all_shown(self, values: Iterable[float | None]) -> list[float]:
        """Convert each value with `to_shown`, and leave out any None."""
        return [self.to_shown(value) for value in values if value is not None]

    def _usual_digits(self, shown: float) -> int:
        """Return the significant digits that a shown number gets if nothing stands near it.

        - A share is written to a whole per cent, so 75 gets 2.
        - Other per cents and points are written to a tenth, so 92.8 gets 3 and 3.1 gets 2. But no
          number gets fewer than 1, so 0.03 points keeps its digit.
        - A factor just above 1 is written to a thousandth, so 1.025 gets 4.
        - Any other number gets 3.
        """
        # The digits before the point can't be counted for 0, or for a number with an exponent.
        has_countable_digits = 0 < abs(shown) < LARGEST_PLAIN_NUMBER
        if self.unit in _UNITS_IN_HUNDREDTHS and has_countable_digits:
            decimals = 0 if self.unit == SHARE else 1
            significant_digits = digits_before_point(shown) + decimals
            return max(significant_digits, 1)
        if self.unit == LOG and 1 <= shown < _LARGEST_FACTOR_NEAR_ONE:
            return _DEFAULT_DIGITS + 1
        return _DEFAULT_DIGITS


def _magnitude_for_rounding(estimate: float, low: float, high: float) -> float:
    """Return the number whose size decides how many decimals an estimate and its range get.

    That is the estimate without its sign, or half the width of the range if that is more. So 0.0001
    in a range from -5 to 5 gets the decimals that suit 5, and not a row of digits that are only
    noise.
    """
    half_width = (max(estimate, low, high) - min(estimate, low, high)) / 2
    return max(abs(estimate), half_width)
