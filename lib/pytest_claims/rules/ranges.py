"""The ordinary two-sided intervals that reports quote, and the quantiles behind them.

A range decides nothing. `level` is the chance that it covers the truth. scipy is imported inside
the functions, since it is slow to load.
"""

import math
from typing import NamedTuple

from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.samples import OPEN, Interval, Values, mean_and_spread

USUAL_LEVEL = 0.95


class ErrorPart(NamedTuple):
    """One of the independent contributions to an estimate's standard error."""

    error: float
    freedom: float  # its degrees of freedom


def range_of(x: Values, yes_or_no_bounds: Interval | None, level: float) -> Interval:
    """Return the range of the mean of `x`: exact for a yes or no, and otherwise Student's.

    For a yes or no, pass the least and the greatest possible value as `yes_or_no_bounds`: (0, 1),
    or (-1, 1) for the difference of two. For any other values, pass None.
    """
    if yes_or_no_bounds is None:
        return mean_range(x, level)
    alpha_of_each_end = (1 - level) / 2
    return ExactPValues.of_sample(x, yes_or_no_bounds).interval(alpha_of_each_end)


def mean_range(x: Values, level: float) -> Interval:
    """Return Student's t interval for the mean of a sample. It is infinite for a single value."""
    if len(x) < 2:
        return OPEN
    mean, _ = mean_and_spread(x)
    return _t_range(mean, _standard_error(x), len(x) - 1, level)


def difference_range(a: Values, b: Values, level: float) -> Interval:
    """Return Welch's interval for the difference of the means of two independent samples."""
    mean_a, _ = mean_and_spread(a)
    mean_b, _ = mean_and_spread(b)
    errors = [_standard_error(a), _standard_error(b)]
    freedom = welch_freedom(errors, [len(a), len(b)])
    return _t_range(mean_a - mean_b, math.hypot(*errors), freedom, level)


def share_range(hits: int, count: int, level: float) -> Interval:
    """Return the exact interval for the share of a condition that held `hits` times in `count`."""
    return exact_share_interval(hits, count, (1 - level) / 2)


def exact_share_interval(hits: int, count: int, alpha: float) -> Interval:
    """Return the exact interval for a share, from `hits` yeses among `count` observations.

    This is Clopper and Pearson's interval. Each end is wrong with a chance of at most alpha.
    """
    from scipy.special import betaincinv

    misses = count - hits
    # Each end is a quantile of a beta distribution, which `betaincinv` computes. With no hits a
    # share of 0 can't be ruled out, and with no misses a share of 1 can't.
    low = betaincinv(hits, misses + 1, alpha) if hits else 0.0
    high = 1 - betaincinv(misses, hits + 1, alpha) if misses else 1.0
    return float(low), float(high)


def t_quantile(freedom: float, alpha: float) -> float:
    """Return the value that Student's t exceeds with a chance of alpha."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, alpha))


def standard_deviation(x: Values) -> float:
    """Return the standard deviation of at least two values, dividing by n - 1."""
    _, spread = mean_and_spread(x)
    return spread * math.sqrt(len(x) / (len(x) - 1))


def welch_freedom(errors: list[float], sizes: list[int]) -> float:
    """Return Welch's degrees of freedom, given the standard error and the size of each sample."""
    if not any(errors):
        # Nothing varies, so the formula would divide by 0. Use the least that it can ever give.
        return min(sizes) - 1
    parts = [ErrorPart(error, size - 1) for error, size in zip(errors, sizes, strict=True)]
    return pooled_error(parts).freedom


def pooled_error(parts: list[ErrorPart]) -> ErrorPart:
    """Join independent errors into one total error, with Satterthwaite's degrees of freedom.

    Errors of 3 and 4 give a total of 5. The freedom is total**4 / sum(error**4 / freedom). Each
    error is divided by the total first, so that no fourth power overflows.
    """
    total_error = math.hypot(*(part.error for part in parts))
    inverse_freedom = sum((part.error / total_error) ** 4 / part.freedom for part in parts)
    return ErrorPart(total_error, freedom=1 / inverse_freedom)


def _standard_error(x: Values) -> float:
    return standard_deviation(x) / math.sqrt(len(x))


def _t_range(mean: float, error: float, freedom: float, level: float) -> Interval:
    """Return the two-sided t interval around a mean with this standard error."""
    half_width = error * t_quantile(freedom, (1 - level) / 2)
    return mean - half_width, mean + half_width
