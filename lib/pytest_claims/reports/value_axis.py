"""The upright axis of a page's plot: how far it reaches, and which round numbers get a tick.

The axis holds values as the record has them, such as 0.928. Its `Scale` converts one to the *shown*
number that a reader sees, such as 92.8 (%). It is the shown numbers that have to be round.
"""

import math
from collections.abc import Iterable

from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.units import LOG

_MAX_VALUE_STEPS = 6  # between the ticks up the side
# Values are held within these limits, so that sums and logarithms of them stay finite.
_HUGE = 1e300
_TINY = 1e-300

# The room above and below the values of a plot.
_ROOM_AS_SHARE_OF_SPREAD = 0.2
_LEAST_ROOM_AS_SHARE_OF_VALUE = 1e-14  # any less could be lost in rounding when it is added


class ValueAxis:
    """An axis that is long enough for some values, with room around them.

    Attributes
    ----------
    label_by_tick
        The text of each tick, by its value.
    """

    def __init__(self, values_to_fit: Iterable[float | None], scale: Scale) -> None:
        self._low, self._high = _axis_limits(values_to_fit)
        self._is_upside_down = scale.sign < 0  # such a scale shows the largest value as the lowest
        ticks = _tick_values(scale, self._low, self._high)
        self.label_by_tick = dict(zip(ticks, _tick_labels(scale, ticks), strict=True))

    def reaches(self, value: float) -> bool:
        """Tell whether the value lies between the two ends of the axis."""
        return self._low <= value <= self._high

    def height_of(self, value: float) -> float:
        """Return a value's height, from 0 at the foot to 1 at the top. It stops at those ends."""
        height = (value - self._low) / (self._high - self._low)
        if self._is_upside_down:
            height = 1 - height
        return max(0.0, min(height, 1.0))


def _axis_limits(values: Iterable[float | None]) -> tuple[float, float]:
    """Return the lowest and highest value of an axis that shows these, with room around them."""
    known_values = [_clamped(value) for value in values if value is not None]
    low = min(known_values, default=0.0)
    high = max(known_values, default=0.0)
    room = _room_around_span(low, high) if high > low else _room_around_single_value(high)
    return low - room, high + room


def _room_around_span(low: float, high: float) -> float:
    """Return the room to leave below the lowest value, and again above the highest.

    It is a share of the distance between them, but never so little that rounding would lose it.
    """
    least_room = max(abs(high) * _LEAST_ROOM_AS_SHARE_OF_VALUE, _TINY)
    return max((high - low) * _ROOM_AS_SHARE_OF_SPREAD, least_room)


def _room_around_single_value(value: float) -> float:
    """Return the room on each side of a plot's only value: 90 gets an axis from 80 to 100."""
    room = abs(value) / 9
    return room if room != 0 else 1  # 0 gets an axis from -1 to 1


def _clamped(value: float) -> float:
    """Return the value, or the nearer of -`_HUGE` and `_HUGE` if it lies beyond them."""
    return max(-_HUGE, min(value, _HUGE))


def _tick_labels(scale: Scale, tick_values: list[float]) -> list[str]:
    """Write each tick's value, with enough digits to differ from the others."""
    # Ticks are chosen and not measured, so `is_chosen` writes them as "5" and not as "5.0".
    return [scale.number(value, apart_from=tick_values, is_chosen=True) for value in tick_values]


def _tick_values(scale: Scale, low: float, high: float) -> list[float]:
    """Return the values that get a tick between these limits: those that are shown as round.

    The axis of a share may reach below 0% or above 100%, but gets no tick there.
    """
    ticks = _values_shown_as_round(scale, low, high)
    if scale.unit == SHARE:
        return [tick for tick in ticks if 0 <= tick <= 1]
    return ticks


def _values_shown_as_round(scale: Scale, low: float, high: float) -> list[float]:
    """Return values between these limits that the scale shows as round numbers.

    They are shown as 2, 4, 6, ..., or as 1, 3, 10, ... on a wide logarithmic axis. There are none
    if both limits are shown as the same number.
    """
    shown_low, shown_high = sorted(_clamped(scale.to_shown(end)) for end in (low, high))
    if _is_wide_logarithmic_axis(scale, low, high):
        shown_ticks = _logarithmic_ticks(shown_low, shown_high)
    elif shown_low < shown_high:
        shown_ticks = round_numbers_between(shown_low, shown_high, _MAX_VALUE_STEPS)
    else:
        shown_ticks = []
    return [scale.from_shown(tick) for tick in shown_ticks]


def _is_wide_logarithmic_axis(scale: Scale, low: float, high: float) -> bool:
    """Tell whether the axis shows so wide a span of factors that 2, 4, 6, 8 would crowd its top."""
    # With the unit LOG, the values are natural logarithms. So a distance of 2 between the limits
    # means that the highest factor is e² = 7.4 times the lowest.
    return scale.unit == LOG and high - low > 2


def _logarithmic_ticks(low: float, high: float) -> list[float]:
    """Return 1, 3, 10, 30, ... between two factors, or only powers of 10 if they are far apart."""
    low_power = math.log10(max(low, _TINY))
    high_power = math.log10(max(high, _TINY))
    if high_power - low_power > 3:  # `high` is over 1,000 times `low`
        # The exponents are round, such as 0, 2, 4 for the ticks 1, 100, 10,000.
        powers = round_numbers_between(low_power, high_power, _MAX_VALUE_STEPS, min_step=1)
        return [10**power for power in powers]
    candidates = []
    for power in range(math.floor(low_power), math.ceil(high_power)):
        candidates += [10.0**power, 3 * 10.0**power]
    return [tick for tick in candidates if low <= tick <= high]


def round_numbers_between(
    low: float, high: float, max_steps: int, min_step: float = 0
) -> list[float]:
    """Return the multiples of a round step that lie between two limits, such as 0, 20, 40, 60.

    The step is the smallest of ..., 1, 2, 5, 10, ... that is at least `min_step`, and that covers
    the distance in `max_steps`.
    """
    step = _round_number_at_least(max((high - low) / max_steps, min_step))
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [multiple * step for multiple in multiples]


def _round_number_at_least(least: float) -> float:
    """Return the first of ..., 1, 2, 5, 10, 20, ... that is not below this positive number."""
    power_of_ten = 10.0 ** math.floor(math.log10(least))
    # For 300, the power is 100, and the answer is among 100, 200, 500 and 1,000. The factor 20 is
    # needed only if `log10` was rounded down, so that the power is ten times too small.
    candidates = (power_of_ten * factor for factor in (1, 2, 5, 10, 20))
    return next(candidate for candidate in candidates if candidate >= least)
