"""Estimating when a drift began and ended, by fitting a ramp to its sizes.

A *ramp* is level, then rises or falls in a straight line, and is then level again. Every pair of a
start and an end is tried, by least squares. A drift shows long after it began, and its first nights
look like any others. So the start is given as a range: all the starts that fit nearly as well as
the best one.

A size may drift with the calendar, or with each run. These differ where nights are missing, so a
ramp may be straight by either clock.

Four words are used throughout:

- A *clock* gives each size a time: its index in the series, or its day.
- A *corner* is an index that is tried as the start or the end of a ramp.
- A *stretch* is the sizes between two jumps. Each stretch has a level of its own.
- A ramp's *gain* is by how much it lessens the sum of squared errors, against level lines alone.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.history.departures import ScaledSizes, scale_sizes
from pytest_claims.history.series import ROUNDING, NightlySize
from pytest_claims.rules.samples import Values

# A start is plausible if its squared errors exceed the least by at most this many variances of one
# size. The 95% limit for the place of a change is 7.35 (Siegmund, 1988).
USUAL_TOLERANCE = 8.0
# In a longer series, only so many evenly spaced sizes are tried as a start or an end.
_MAX_CORNERS = 400
# Sizes that share evidence err together. This is a judgement of the most that count as one.
_MAX_SIZES_PER_FRESH_ONE = 10

Indices = NDArray[np.intp]


class Ramp(NamedTuple):
    """The ramp that fits a series best, and the range in which it may plausibly have started.

    The first four fields are indices into the series.
    """

    start: int  # the last size before the slope
    end: int  # the first size after it
    earliest_start: int  # the last size that was surely still level, or else 0
    latest_start: int  # the first size that had surely begun to move
    before: float  # the fitted size at `start`
    after: float  # the fitted size at `end`


def fit_ramp(
    series: list[NightlySize],
    days: list[float],
    jump_nights: Collection[int],
    *,
    rises: bool,
    tolerance: float = USUAL_TOLERANCE,
) -> Ramp:
    """Fit a rising or a falling ramp to two or more sizes.

    `days` has the time of each night of the history. On each of `jump_nights`, the size may also
    jump by any amount, which is no part of the ramp.
    """
    data = scale_sizes(series)
    stretch_of_size = np.cumsum([each.night in jump_nights for each in series])
    residuals = _minus_stretch_means(data.sizes, stretch_of_size)
    corners = _corners_to_try(len(series))
    clock_by_runs = np.arange(float(len(series)))
    clock_by_days = np.array([days[each.night] for each in series])
    clocks = [clock_by_runs, clock_by_days]

    # Try every ramp. A falling ramp is a rising one in the negated sizes.
    rising_residuals = residuals if rises else -residuals
    gains = np.array(  # indexed by the clock, the corner of the start and the corner of the end
        [
            _gains_of_rising_ramps(rising_residuals, clock, corners, stretch_of_size)
            for clock in clocks
        ]
    )

    # A ramp is plausible if it gains nearly as much as the best one, in view of the noise.
    unexplained = float(residuals @ residuals - gains.max())
    noise = _variance_of_one_size(series, data, unexplained)
    least_plausible_gain = gains.max() - tolerance * noise
    earliest_start, latest_start = _range_of_start(gains, least_plausible_gain, corners)

    best_clock, start_corner, end_corner = _ramp_to_report(gains, least_plausible_gain)
    start, end = int(corners[start_corner]), int(corners[end_corner])
    fitted = _fitted_sizes(data.sizes, clocks[best_clock], start, end, stretch_of_size) * data.unit
    return Ramp(
        start,
        end,
        earliest_start=earliest_start,
        latest_start=latest_start,
        before=float(fitted[start]),
        after=float(fitted[end]),
    )


def _corners_to_try(size_count: int) -> Indices:
    """Return every index of a series, or `_MAX_CORNERS` evenly spaced ones if it is longer."""
    return np.unique(np.linspace(0, size_count - 1, _MAX_CORNERS).round().astype(int))


def _range_of_start(
    gains: Values, least_plausible_gain: float, corners: Indices
) -> tuple[int, int]:
    """Return the first corner at which a plausible ramp starts, and the corner after the last."""
    best_gain_by_start = gains.max(axis=(0, 2))  # on either clock, and with any end
    plausible_starts = np.flatnonzero(best_gain_by_start >= least_plausible_gain)
    after_last_plausible = min(plausible_starts[-1] + 1, len(corners) - 1)
    return int(corners[plausible_starts[0]]), int(corners[after_last_plausible])


def _ramp_to_report(gains: Values, least_plausible_gain: float) -> tuple[int, int, int]:
    """Choose a ramp, and return its clock, its start and its end as indices into `gains`.

    A few level nights at the end of a series are often luck, and should not end a drift. So the
    best ramp that slopes until the last size is chosen if it is plausible, and otherwise the best
    of all.
    """
    last_corner = gains.shape[2] - 1
    gains_to_last_corner = gains[:, :, last_corner]
    if gains_to_last_corner.max() >= least_plausible_gain:
        clock, start = np.unravel_index(gains_to_last_corner.argmax(), gains_to_last_corner.shape)
        return int(clock), int(start), last_corner
    clock, start, end = np.unravel_index(gains.argmax(), gains.shape)
    return int(clock), int(start), int(end)


def _gains_of_rising_ramps(
    residuals: Values, clock: Values, corners: Indices, stretch_of_size: Indices
) -> Values:
    """Return the gain of each rising ramp, with a row for each start and a column for each end.

    By least squares, a shape gains (shape @ residuals)² / (shape @ shape). A ramp that would have
    to fall in order to fit gets 0.

    A *hinge* is 0 up to its corner, and then grows with the clock. A ramp is the hinge at its start
    minus the hinge at its end: 0, 0, 1, 2, 3 minus 0, 0, 0, 0, 1 is 0, 0, 1, 2, 2. So the products
    for all ramps follow from those for the hinges, which are far fewer.
    """
    hinges = np.maximum(clock[None, :] - clock[corners][:, None], 0)  # a row for each corner
    hinges = _minus_stretch_means(hinges, stretch_of_size)
    hinge_dot_residuals = hinges @ residuals
    hinge_dot_hinge = hinges @ hinges.T
    hinge_dot_itself = np.diag(hinge_dot_hinge)

    ramp_dot_residuals = hinge_dot_residuals[:, None] - hinge_dot_residuals[None, :]
    ramp_dot_itself = hinge_dot_itself[:, None] + hinge_dot_itself[None, :] - 2 * hinge_dot_hinge
    is_not_flat = ramp_dot_itself > ROUNDING * hinge_dot_itself[:, None]
    is_a_rising_ramp = (ramp_dot_residuals > 0) & is_not_flat
    gains = np.divide(
        ramp_dot_residuals**2,
        ramp_dot_itself,
        np.zeros_like(ramp_dot_itself),
        where=is_a_rising_ramp,
    )
    return np.triu(gains, 1)  # a ramp ends after it starts


def _minus_stretch_means(values: Values, stretch_of_size: Indices) -> Values:
    """Subtract from each value the mean of its stretch. A matrix is treated row by row.

    The values 1, 3, 10, 20 in the stretches 0, 0, 1, 1 give -1, 1, -5, 5.
    """
    centred = values.astype(float)
    for stretch in np.unique(stretch_of_size):
        is_inside = stretch_of_size == stretch
        centred[..., is_inside] -= values[..., is_inside].mean(axis=-1, keepdims=True)
    return centred


def _variance_of_one_size(
    series: list[NightlySize], data: ScaledSizes, unexplained: float
) -> float:
    """Return a cautious estimate of how much a single size varies by chance.

    It is the larger of what the standard errors say and what the best ramp leaves `unexplained`,
    which is a sum of squared errors. Sizes that are not fresh err together, so the variance is then
    multiplied by the number of sizes for each fresh one.
    """
    variance = max(float(data.variances.mean()), unexplained / len(series), ROUNDING**2)
    fresh_count = max(sum(each.is_fresh for each in series), 1)
    return variance * min(len(series) / fresh_count, _MAX_SIZES_PER_FRESH_ONE)


def _fitted_sizes(
    sizes: Values, clock: Values, start: int, end: int, stretch_of_size: Indices
) -> Values:
    """Fit the ramp from `start` to `end` to the sizes, and return its height at each of them.

    The slope and the level of each stretch are found by least squares.
    """
    ramp_of_slope_one = np.clip(clock, clock[start], clock[end])
    shape = _minus_stretch_means(ramp_of_slope_one, stretch_of_size)
    residuals = _minus_stretch_means(sizes, stretch_of_size)
    slope = (shape @ residuals) / (shape @ shape) if shape.any() else 0.0
    stretch_means = sizes - residuals
    return np.asarray(stretch_means + slope * shape)
