"""Ordinary two-sided intervals, for quoting a size. They decide nothing."""

import math

from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.sequences import OPEN, Interval, Values, mean_and_spread

USUAL_LEVEL = 0.95


def t_quantile(freedom: float, alpha: float) -> float:
    """The t value that is exceeded with chance alpha."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, alpha))


def standard_deviation(x: Values) -> float:
    """Of a sample of at least two values, dividing by n - 1."""
    return mean_and_spread(x)[1] * math.sqrt(len(x) / (len(x) - 1))


def mean_range(x: Values, level: float) -> Interval:
    """Student's t interval."""
    if len(x) < 2:
        return OPEN
    error = standard_deviation(x) / math.sqrt(len(x))
    return _around(mean_and_spread(x)[0], error, len(x) - 1, level)


def difference_range(a: Values, b: Values, level: float) -> Interval:
    """Welch's interval for the difference of the means of two independent samples."""
    errors = [standard_deviation(x) / math.sqrt(len(x)) for x in (a, b)]
    difference = mean_and_spread(a)[0] - mean_and_spread(b)[0]
    return _around(difference, math.hypot(*errors), welch_freedom(errors, [len(a), len(b)]), level)


def welch_freedom(errors: list[float], sizes: list[int]) -> float:
    """The degrees of freedom, given each sample's standard error and size."""
    if not any(errors):
        return min(sizes) - 1
    return pooled([(error, n - 1) for error, n in zip(errors, sizes, strict=True)])[1]


def pooled(parts: list[tuple[float, float]]) -> tuple[float, float]:
    """Standard errors with their degrees of freedom, as one, by Satterthwaite's formula."""
    total = math.hypot(*(error for error, _ in parts))
    return total, 1 / sum((error / total) ** 4 / freedom for error, freedom in parts)


def share_range(hits: int, count: int, level: float) -> Interval:
    return binomial_ends(hits, count, (1 - level) / 2)


def binomial_ends(hits: int, count: int, alpha: float) -> Interval:
    """Clopper and Pearson's exact interval. Each end is wrong with a chance of at most alpha."""
    from scipy.special import betaincinv

    misses = count - hits
    low = betaincinv(hits, misses + 1, alpha) if hits else 0.0
    high = 1 - betaincinv(misses, hits + 1, alpha) if misses else 1.0
    return float(low), float(high)


def range_of(x: Values, yes_or_no_bounds: Interval | None, level: float) -> Interval:
    """Exact for a yes or no, and otherwise Student's."""
    if yes_or_no_bounds is None:
        return mean_range(x, level)
    return ExactPValues.of_sample(x, yes_or_no_bounds).interval((1 - level) / 2)


def _around(mean: float, error: float, freedom: float, level: float) -> Interval:
    half = error * t_quantile(freedom, (1 - level) / 2)
    return mean - half, mean + half
