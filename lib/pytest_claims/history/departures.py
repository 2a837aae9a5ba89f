"""Finding the first night on which a series of sizes has significantly left its earlier level.

On each night, the latest 4, 8, 16, 32 and 64 sizes are each compared with all the sizes before
them, by a t-test. A short *window* shows a quick drift early, and a long one shows a slow drift.
Within a window the weights rise from 1 to its length, since that is how a steady drift grows.

Two cautions keep false alarms rare.

- The noise of one size is taken as the largest of three estimates: from the standard errors in the
  window, from those before it, and from the scatter between neighbouring sizes. The first two allow
  for rare outliers, and the third for a machine that is slower on some nights.
- Sizes that are not fresh have next to no weight beside fresh ones. Without a fresh one, they
  count as a single night.

A night's answer depends only on that night and those before, so later nights never change it. All
nights are tested at once: each array below has an entry for every night that can be tested.
"""

from typing import NamedTuple

import numpy as np

from pytest_claims.history.series import ROUNDING, NightlySize
from pytest_claims.rules.samples import Values

# These lengths are judgements. Each further window takes a share of alpha from the others.
_WINDOWS = (4, 8, 16, 32, 64)
_MIN_SIZES_BEFORE_WINDOW = 4

_WEIGHT_IF_NOT_FRESH = 1e-6
# The scatter between n neighbours estimates a variance with about 2n/3 degrees of freedom.
_SCATTER_FREEDOM_PER_SIZE = 2 / 3
# If the scatter is this many times the variance that the errors give, it alone shows the noise.
_DOMINANT_SCATTER = 2


class Departure(NamedTuple):
    """A significant difference between a window of sizes and the sizes before it."""

    first: int  # the index of the window's first size
    last: int  # the index of its last size, on whose night the departure shows
    rises: bool


class ScaledSizes(NamedTuple):
    """A series of sizes as arrays, divided by `unit` so that no square overflows."""

    sizes: Values
    variances: Values  # the squares of their standard errors
    unit: float


class _WeightedMeans(NamedTuple):
    """Weighted means of sizes. Each array has an entry for each night that is tested."""

    size: Values
    variance_of_one: Values  # the typical variance of a single size, going by the standard errors
    night_count: Values  # how many independent nights it is worth


def scale_sizes(series: list[NightlySize]) -> ScaledSizes:
    """Return the sizes and their variances, in a unit in which none is larger than 1."""
    sizes = np.array([each.size for each in series])
    errors = np.array([each.error for each in series])
    unit = float(max(np.abs(sizes).max(), errors.max())) or 1.0
    return ScaledSizes(sizes / unit, (errors / unit) ** 2, unit)


def first_departure(series: list[NightlySize], alpha_by_night: list[float]) -> Departure | None:
    """Return the earliest departure in a series, or None if it has none.

    `alpha_by_night` has the chance of a false alarm that is allowed on each night of the history.
    """
    # Each night's alpha is divided equally among the lengths of window.
    alphas = np.array([alpha_by_night[each.night] for each in series]) / len(_WINDOWS)
    departures = []
    for window in _WINDOWS:
        first_tested = _first_tested_index(window)
        if first_tested >= len(series):
            break
        differences, p_values = _compare_windows_with_earlier_sizes(series, window)
        # Both arrays begin at the size with the index `first_tested`.
        significant = np.flatnonzero(p_values < alphas[first_tested:])
        if len(significant):
            last = first_tested + int(significant[0])
            rises = bool(differences[significant[0]] > 0)
            departures.append(Departure(first=last - window + 1, last=last, rises=rises))
    return min(departures, key=lambda departure: departure.last, default=None)


def _first_tested_index(window: int) -> int:
    """Return the index of the first size that can end a window with enough sizes before it."""
    return _MIN_SIZES_BEFORE_WINDOW + window - 1


def _compare_windows_with_earlier_sizes(
    series: list[NightlySize], window: int
) -> tuple[Values, Values]:
    """On each tested night, compare the latest `window` sizes with all earlier ones by a t-test.

    Return by how much the window's mean exceeds the earlier mean, and the two-sided p-values.
    """
    from scipy.special import stdtr as t_distribution

    data = scale_sizes(series)
    freshness_weights = np.array(
        [1.0 if each.is_fresh else _WEIGHT_IF_NOT_FRESH for each in series]
    )
    recent = _mean_in_window(data, freshness_weights, window)
    earlier = _mean_before_window(data, freshness_weights, window)
    variance_from_errors = np.maximum(recent.variance_of_one, earlier.variance_of_one)
    noise, freedom = _noise_and_freedom(series, data, variance_from_errors, window)

    differences = recent.size - earlier.size
    standard_errors = np.sqrt(noise / recent.night_count + noise / earlier.night_count)
    return differences, 2 * t_distribution(freedom, -np.abs(differences) / standard_errors)


def _noise_and_freedom(
    series: list[NightlySize], data: ScaledSizes, from_errors: Values, window: int
) -> tuple[Values, Values]:
    """Return the variance of a single size on each tested night, and its degrees of freedom.

    The variance is the larger of two estimates: `from_errors`, which the sizes' standard errors
    give, and one from the scatter between neighbouring sizes. The degrees of freedom are those of
    the standard errors, unless the scatter is much the larger.
    """
    tested = slice(_first_tested_index(window), None)
    from_scatter = _scatter_so_far(data.sizes)[tested]
    noise = np.maximum(from_errors, from_scatter) + ROUNDING**2  # never quite 0
    freedom_of_errors = np.cumsum([each.freedom for each in series])[tested]
    freedom_of_scatter = _SCATTER_FREEDOM_PER_SIZE * np.arange(len(series))[tested]
    is_mostly_scatter = from_scatter > _DOMINANT_SCATTER * from_errors
    freedom = np.where(is_mostly_scatter, freedom_of_scatter, freedom_of_errors)
    return noise, freedom


def _mean_in_window(data: ScaledSizes, freshness_weights: Values, window: int) -> _WeightedMeans:
    """Return the weighted mean of the window that ends on each tested night.

    A size's weight is its freshness weight times its position in the window: 1, 2, 3 or 4 in a
    window of 4. Variances are averaged with the squares of the positions.
    """
    position_weights = np.arange(1.0, window + 1)

    def window_sums(values: Values, weights_by_position: Values) -> Values:
        """Sum each window's values, each times its freshness weight and its position's weight."""
        from_first_window_on = (freshness_weights * values)[_MIN_SIZES_BEFORE_WINDOW:]
        return np.correlate(from_first_window_on, weights_by_position, "valid")  # a sliding sum

    ones = np.ones(len(freshness_weights))
    total_weight = window_sums(ones, position_weights)
    total_for_squares = window_sums(ones, position_weights**2)
    effective_count = total_weight**2 / total_for_squares  # Kish's effective sample size
    return _WeightedMeans(
        size=window_sums(data.sizes, position_weights) / total_weight,
        variance_of_one=window_sums(data.variances, position_weights**2) / total_for_squares,
        night_count=np.maximum(effective_count, 1),
    )


def _mean_before_window(
    data: ScaledSizes, freshness_weights: Values, window: int
) -> _WeightedMeans:
    """Return the mean of all the sizes before the window that ends on each tested night."""
    # This picks from running totals, for each window, the total up to the size just before it.
    last_before_window = slice(_MIN_SIZES_BEFORE_WINDOW - 1, -window)
    total = np.cumsum(freshness_weights)[last_before_window]
    return _WeightedMeans(
        size=np.cumsum(freshness_weights * data.sizes)[last_before_window] / total,
        variance_of_one=np.cumsum(freshness_weights * data.variances)[last_before_window] / total,
        night_count=np.maximum(total, 1),
    )


def _scatter_so_far(sizes: Values) -> Values:
    """For each index, estimate the variance of a single size from all the sizes up to there.

    The estimate is half the mean squared step between neighbours, since the difference of two sizes
    has twice the variance of one. A slow drift hardly inflates it, as it would the usual variance.
    """
    steps = np.diff(sizes, prepend=sizes[0])
    step_counts = np.maximum(np.arange(len(sizes)), 1)
    return np.asarray(np.cumsum(steps**2) / step_counts / 2)
