"""Writing an estimate together with its range, as a value or as a difference.

A `Scale` shows the value v as `offset + sign * v`, in a unit. Its method `text` writes the unit,
and `number` does not. Both add digits until the number looks different from each value in
`apart_from`. With the unit LOG, values are logarithms, and are shown as factors: "x0.50".
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_claims.record import StoredInterval, as_interval
from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.reports.sides import ShownSide, scale_showing_as_positive
from pytest_claims.reports.words import percent
from pytest_claims.units import LOG


@dataclass(frozen=True)
class ShownEstimate:
    """Writes an estimate and its range for a sentence, as a value or as a difference.

    The same numbers give "-3.1 points" and "-5.0 to -1.1" as a value, and "3.1 points less" and
    "1.1 to 5.0" as a difference.
    """

    mean: float
    range: StoredInterval  # None is an open end
    scale: Scale
    # The other numbers in the sentence. Digits are added until each number looks unlike these.
    apart_from: Sequence[float | None]

    def as_value(self) -> str:
        """Write the estimate with its sign and its unit: "92.8%" or "-3.1 points"."""
        return self.scale.text(self.mean, self.apart_from)

    def range_of_value(self) -> str | None:
        """Write the range to go with `as_value`: "-5.0 to -1.1". Two open ends give None."""
        return interval_text(self.scale, self.range, self.apart_from)

    def as_difference(self) -> str:
        """Write the estimate as a difference: "3.1 points less", "no difference" or "x0.50"."""
        if self._is_factor:
            return self.as_value()
        if self.mean == 0:
            return "no difference"
        amount = self._scale_without_minus_sign.text(self.mean, self.apart_from)
        return f"{amount} more" if self.mean > 0 else f"{amount} less"

    def range_of_difference(self) -> str | None:
        """Write the range to go with `as_difference`. Two open ends give None.

        After "3.1 points less", the range from -5.0 to -1.1 is written "1.1 to 5.0". A range that
        includes 0 is written "0.5 less to 0.1 more", unless it is a range of factors.
        """
        low, high = self.range
        if low is not None and high is not None:
            includes_zero = low < 0 < high
            if includes_zero and not self._is_factor:
                amount_less = self.scale.number(-low, self.apart_from)
                amount_more = self.scale.number(high, self.apart_from)
                return f"{amount_less} less to {amount_more} more"
        return interval_text(self._scale_without_minus_sign, self.range, self.apart_from)

    @property
    def _is_factor(self) -> bool:
        """Whether a difference is shown as a factor, which takes no "more" or "less"."""
        return self.scale.unit == LOG

    @property
    def _scale_without_minus_sign(self) -> Scale:
        """The scale that shows the estimate as positive."""
        return scale_showing_as_positive(self.scale, self.mean)


def range_in_brackets(level: float, ends: str | None) -> str:
    """Turn the ends "1.1 to 5.0" into " (95% range 1.1 to 5.0)", and None into ""."""
    return f" ({percent(level)} range {ends})" if ends else ""


def interval_text(
    scale: Scale, interval: StoredInterval, apart_from: Sequence[float | None]
) -> str | None:
    """Write an interval as "1.1 to 5.0" or "at least 1.1". Return None if both ends are open."""
    low, high = _in_shown_order(scale, interval)  # None is an open end
    if low is not None and high is not None:
        return f"{_end_text(scale, low, apart_from)} to {_end_text(scale, high, apart_from)}"
    if low is not None:
        return f"at least {_end_text(scale, low, apart_from)}"
    if high is not None:
        return f"at most {_end_text(scale, high, apart_from)}"
    return None


def _in_shown_order(scale: Scale, interval: StoredInterval) -> StoredInterval:
    """Order the ends as the reader will see them: negated, (-5, -1) must read "1 to 5"."""
    first, second = interval
    first_value, second_value = as_interval(interval)  # this makes an open end infinite
    is_shown_descending = scale.sign * first_value > scale.sign * second_value
    return (second, first) if is_shown_descending else (first, second)


def _end_text(scale: Scale, end: float, apart_from: Sequence[float | None]) -> str:
    """Write one end of a range, usually without a unit, since the estimate before it has that."""
    if scale.unit == SHARE:  # its estimate is a count, "11 of 12 seeds", so the end needs its "%"
        return scale.text(end, apart_from)
    return scale.number(end, apart_from)


def mean_of_side(
    side: ShownSide, unit: str | None, other: ShownSide, never_varied: bool = False
) -> str:
    """Write the mean of one side, with enough digits to tell it from that of the `other` side.

    Pass `never_varied` if the side had the same value on every seed. A whole number, such as a
    model's count of parameters, is then written in full: "1,234,567".
    """
    mean = side.mean or 0.0  # the record may have None here, which is written as 0
    scale = Scale(unit)
    if unit == LOG:  # this is a geometric mean and not a factor, so it gets no "x"
        return scale.number(mean, apart_from=[other.mean])
    if never_varied:
        scale = scale.for_constant(mean)
    return scale.text(mean, apart_from=[other.mean])
