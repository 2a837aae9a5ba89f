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
    """An estimate and its range, with the scale on which a sentence writes them."""

    mean: float
    range: StoredInterval  # None is an open end
    scale: Scale
    apart_from: Sequence[float | None]  # the sentence's numbers, no two of which may look alike

    def as_value(self) -> str:
        """Write the estimate with its sign and its unit: "92.8%" or "-3.1 points"."""
        return self.scale.text(self.mean, self.apart_from)

    def range_of_value(self) -> str | None:
        """Write the range to go with `as_value`: "-5.0 to -1.1". Two open ends give None."""
        return ends_text(self.scale, self.range, self.apart_from)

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
        if low is not None and high is not None and low < 0 < high and not self._is_factor:
            amount_less = self.scale.number(-low, self.apart_from)
            amount_more = self.scale.number(high, self.apart_from)
            return f"{amount_less} less to {amount_more} more"
        return ends_text(self._scale_without_minus_sign, self.range, self.apart_from)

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


def ends_text(
    scale: Scale, interval: StoredInterval, apart_from: Sequence[float | None]
) -> str | None:
    """Write an interval as "1.1 to 5.0" or "at least 1.1". Return None if both ends are open."""
    low, high = (_end_text(scale, end, apart_from) for end in _in_shown_order(scale, interval))
    if low and high:
        return f"{low} to {high}"
    if low:
        return f"at least {low}"
    if high:
        return f"at most {high}"
    return None


def _in_shown_order(scale: Scale, interval: StoredInterval) -> StoredInterval:
    """Put first the end that is shown as the lower. A scale that negates values swaps the two."""
    first, second = as_interval(interval)
    if scale.sign * second < scale.sign * first:
        return interval[1], interval[0]
    return interval


def _end_text(scale: Scale, end: float | None, apart_from: Sequence[float | None]) -> str | None:
    """Write one end of an interval, or None if it is open. Only a share gets its unit: "75%"."""
    if end is None:
        return None
    if scale.unit == SHARE:
        return scale.text(end, apart_from)
    return scale.number(end, apart_from)


def mean_of_side(
    side: ShownSide, unit: str | None, other: ShownSide, never_varied: bool = False
) -> str:
    """Write the mean of one side, with enough digits to tell it from that of the `other` side.

    A count that never varied, such as a model's parameters, keeps all its digits.
    """
    mean = side.mean or 0.0
    scale = Scale(unit)
    if unit == LOG:  # this is a geometric mean and not a factor, so it gets no "x"
        return scale.number(mean, apart_from=[other.mean])
    if never_varied:
        scale = scale.for_constant(mean)
    return scale.text(mean, apart_from=[other.mean])
