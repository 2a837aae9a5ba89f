"""Turns the interval of a test for one look into the p-value of support.

The smaller an alpha, the wider its interval. The p-value is the smallest alpha at which the
interval still lies inside the claimed region, and these functions search for that alpha.

`parts` are the independent parts of an error, each a standard error with its degrees of freedom.
`half_width(parts, alpha)` turns them into half the width of a t interval.
"""

import math
from collections.abc import Callable

from pytest_claims.rules.estimate import half_width
from pytest_claims.rules.ranges import ErrorPart
from pytest_claims.rules.samples import Interval

# Takes an alpha, and gives the interval whose ends are each wrong with that chance.
IntervalAt = Callable[[float], Interval]


_SMALLEST_P_VALUE = 1e-100  # at which a search for a p-value stops
# Such a search runs over the logarithm of alpha, between the widest interval and the narrowest.
# The smaller the alpha, the wider the interval.
_LOG_ALPHA_OF_WIDEST = math.log(_SMALLEST_P_VALUE)
_LOG_ALPHA_OF_NARROWEST = math.log(0.5)


def p_value_of_t_interval(parts: list[ErrorPart], clearance: float) -> float:
    """Return the p-value of support, for a t interval around an estimate with these error parts.

    `clearance` is the distance from the estimate to the nearest boundary of the claimed region. For
    the claim "above 0.8", an estimate of 0.83 has a clearance of 0.03. The p-value is the alpha at
    which the interval reaches just that far.

    An estimate outside the region has a negative clearance. The same alpha is then the p-value of
    the opposite claim, so that of support is 1 - alpha.
    """
    alpha = _alpha_of_half_width(parts, abs(clearance))
    return alpha if clearance > 0 else 1 - alpha


def _alpha_of_half_width(parts: list[ErrorPart], distance: float) -> float:
    """Find the alpha at which `half_width(parts, alpha)` equals this distance."""
    low_alpha, high_alpha = _bounds_on_alpha(parts, distance)
    # Bisect on the logarithmic scale, to nine digits. A larger alpha gives a narrower interval.
    while high_alpha > low_alpha * (1 + 1e-9):
        middle_alpha = math.sqrt(low_alpha * high_alpha)
        if half_width(parts, middle_alpha) > distance:
            low_alpha = middle_alpha
        else:
            high_alpha = middle_alpha
    return high_alpha


def _bounds_on_alpha(parts: list[ErrorPart], distance: float) -> tuple[float, float]:
    """Return two alphas between which `half_width(parts, alpha)` equals this distance.

    If all parts had the same degrees of freedom, the alpha sought would be the p-value of a plain t
    test. So it lies between that p-value for the most degrees of freedom that any part has, and
    that for the fewest. With one part, the two are equal, and leave nothing to search.
    """
    from scipy.special import stdtr  # the distribution function of Student's t

    t = distance / math.hypot(*(error for error, _ in parts))
    p_values = [float(stdtr(freedom, -t)) for _, freedom in parts]
    # A search on the logarithmic scale can't start from 0, so the lower bound has a floor. If that
    # lifts it above the upper bound, the search ends at once, and gives the upper bound.
    low_alpha = max(min(p_values), _SMALLEST_P_VALUE)
    return low_alpha, max(p_values)


def p_value_of_interval(interval_at: IntervalAt, region: Interval) -> float:
    """Return the p-value of support, for an interval of any shape.

    It depends on where the narrowest interval lies, which is the one at an alpha of a half.

    - Inside the region, the p-value is the alpha at which the interval grows to touch a boundary.
    - Outside the region, it is 1 less the alpha at which the interval grows to touch the region.
    - Across a boundary, it is a half.
    """

    def room_inside(alpha: float) -> float:
        """Return how far inside the region the interval lies, which is negative if it does not."""
        low, high = interval_at(alpha)
        return min(low - region[0], region[1] - high)

    def room_outside(alpha: float) -> float:
        """Return how far outside the region the interval lies, which is negative if it does not."""
        low, high = interval_at(alpha)
        return max(region[0] - high, low - region[1])

    alpha_of_narrowest = math.exp(_LOG_ALPHA_OF_NARROWEST)  # a half, just as the search has it
    if room_inside(alpha_of_narrowest) > 0:
        return _alpha_at_which_room_is_zero(room_inside)
    if room_outside(alpha_of_narrowest) > 0:
        return 1 - _alpha_at_which_room_is_zero(room_outside)
    return 0.5


def _alpha_at_which_room_is_zero(room: Callable[[float], float]) -> float:
    """Find the alpha at which an interval has grown just wide enough to touch a boundary.

    `room(alpha)` is the distance that is left between the interval and that boundary. If even the
    widest interval has room, the result is the smallest p-value.
    """
    from scipy.optimize import brentq

    def room_at_log(log_alpha: float) -> float:
        return room(math.exp(log_alpha))

    if room_at_log(_LOG_ALPHA_OF_WIDEST) >= 0:
        return math.exp(_LOG_ALPHA_OF_WIDEST)
    return math.exp(brentq(room_at_log, _LOG_ALPHA_OF_WIDEST, _LOG_ALPHA_OF_NARROWEST, disp=False))
