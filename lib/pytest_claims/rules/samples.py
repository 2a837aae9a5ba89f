"""The types that all rules share, and what they need to know of a sample's shape."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Interval = tuple[float, float]  # the low end and the high end, either of which may be infinite

OPEN: Interval = (-math.inf, math.inf)  # an interval that rules nothing out

# The t rule gives no verdict on fewer values, and their skew is not judged.
FIRST_LOOK = 8

# Skew moves the end of an interval by some standard deviations divided by n. On resampled real
# runs (benchmarks/real_runs.py), allowing for this many keeps wrong support near alpha.
SKEW_ALLOWANCE = 20


def power_of_two_at_most(magnitude: float) -> float:
    """Round a positive number down to a power of two: 1000 gives 512, and so does 512.

    Callers divide their values by the result. That division is exact, and brings the values near 1,
    where no square overflows or underflows.
    """
    _, exponent = math.frexp(magnitude)  # magnitude is m * 2**exponent, where 0.5 <= m < 1
    return math.ldexp(0.5, exponent)


def mean_and_spread(x: Values) -> tuple[float, float]:
    """Return a sample's mean, and its standard deviation dividing by n, which is its "spread"."""
    # Compute in a unit that brings the values near 1, so that no square overflows or underflows.
    unit = power_of_two_at_most(float(np.abs(x).max()))
    scaled = x / unit
    mean = float(scaled.sum()) / len(x)
    deviations = scaled - mean
    variance = float((deviations * deviations).sum()) / len(x)
    return mean * unit, math.sqrt(variance) * unit


def is_constant(x: Values, rounding: float) -> bool:
    """Say whether all the values are the same, given that each may be off by `rounding`."""
    return float(x.max()) - float(x.min()) <= 2 * rounding


def side_of_long_tail(x: Values) -> int:
    """Return the side on which the values have a long tail: -1 below, 1 above, or 0 for neither.

    A tail is long if the skewness is over 1 in size, and over three times its standard error for
    normal values. Values that are too few to judge, or all equal, have none.
    """
    mean, spread = mean_and_spread(x)
    n = len(x)
    if n < FIRST_LOOK or not spread:
        return 0
    # The textbook standard error of the skewness of n normal values.
    error_if_normal = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    skewness = float((((x - mean) / spread) ** 3).mean())
    has_long_tail = abs(skewness) > max(1, 3 * error_if_normal)
    return int(np.sign(skewness)) if has_long_tail else 0


def has_tail_towards_boundary(region: Interval, x: Values) -> bool:
    """Say whether the values have a long tail on a side on which the region has a boundary.

    For the region "above 0", a few very low values give True, and a few very high ones False.
    """
    tail = side_of_long_tail(x)
    if tail == 0:
        return False
    low, high = region
    end_on_side_of_tail = high if tail > 0 else low
    return math.isfinite(end_on_side_of_tail)
