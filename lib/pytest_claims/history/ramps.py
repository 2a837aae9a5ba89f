"""Estimating when a drift began and ended, by fitting a ramp to its sizes.

A *ramp* is level, then rises or falls in a straight line, and is then level again. Every pair of a
start and an end is tried, by least squares. A drift shows long after it began, and its first nights
look like any others. So the start is given as a range: all the starts that fit nearly as well as
the best one.

A size may drift with the calendar, or with each run. These differ where nights are missing, so a
ramp may be straight by either clock.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims.history.departures import ScaledSizes, scaled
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
    """The ramp that fits a series. Its places are indices into that series."""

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
    data = scaled(series)
    stretches = np.cumsum([each.night in jump_nights for each in series])
    residuals = _centred(data.sizes, stretches)
    corners = np.unique(np.linspace(0, len(series) - 1, _MAX_CORNERS).round().astype(int))
    clocks = [np.arange(float(len(series))), np.array([days[each.night] for each in series])]

    rising_residuals = residuals if rises else -residuals
    # The gain of each ramp, by its clock, the corner of its start and the corner of its end.
    gains = np.array([_gains(rising_residuals, clock, corners, stretches) for clock in clocks])
    unexplained = float(residuals @ residuals - gains.max())
    least_plausible_gain = gains.max() - tolerance * _noise(series, data, unexplained)
    plausible_starts = np.flatnonzero(gains.max(axis=(0, 2)) >= least_plausible_gain)
    after_last_plausible = min(plausible_starts[-1] + 1, len(corners) - 1)

    best_clock, best_start, best_end = _ramp_to_report(gains, least_plausible_gain)
    start, end = int(corners[best_start]), int(corners[best_end])
    fitted = _fitted_sizes(data.sizes, clocks[best_clock], start, end, stretches) * data.unit
    return Ramp(
        start,
        end,
        earliest_start=int(corners[plausible_starts[0]]),
        latest_start=int(corners[after_last_plausible]),
        before=float(fitted[start]),
        after=float(fitted[end]),
    )


def _ramp_to_report(gains: Values, least_plausible_gain: float) -> tuple[int, int, int]:
    """Return the indices in `gains` of the best ramp that may still go on, or else of the best.

    A few level nights at the end of a series are often luck, and should not end a drift.
    """
    last_corner = gains.shape[2] - 1
    gains_to_last_corner = gains[:, :, last_corner]
    if gains_to_last_corner.max() >= least_plausible_gain:
        clock, start = np.unravel_index(gains_to_last_corner.argmax(), gains_to_last_corner.shape)
        return int(clock), int(start), last_corner
    clock, start, end = np.unravel_index(gains.argmax(), gains.shape)
    return int(clock), int(start), int(end)


def _gains(residuals: Values, clock: Values, corners: Indices, stretches: Indices) -> Values:
    """Return by how much each rising ramp lessens the squared errors, by its start and its end.

    A *hinge* is 0 up to its corner, and then grows with the clock. A ramp is the hinge at its start
    minus the hinge at its end, so the sums for all ramps follow from those for the hinges.
    """
    hinges = np.maximum(clock[None, :] - clock[corners][:, None], 0)
    hinges = _centred(hinges, stretches)
    with_residuals = hinges @ residuals
    with_each_other = hinges @ hinges.T
    with_itself = np.diag(with_each_other)

    covariances = with_residuals[:, None] - with_residuals[None, :]
    variances = with_itself[:, None] + with_itself[None, :] - 2 * with_each_other
    is_a_rising_ramp = (covariances > 0) & (variances > ROUNDING * with_itself[:, None])
    gains = np.divide(covariances**2, variances, np.zeros_like(variances), where=is_a_rising_ramp)
    return np.triu(gains, 1)  # a ramp ends after it starts


def _centred(values: Values, stretches: Indices) -> Values:
    """Subtract from the values, along their last axis, the mean of the stretch that each is in.

    `stretches` numbers the sizes between two jumps alike, as in 0, 0, 0, 1, 1.
    """
    centred = values.astype(float)
    for stretch in np.unique(stretches):
        is_inside = stretches == stretch
        centred[..., is_inside] -= values[..., is_inside].mean(axis=-1, keepdims=True)
    return centred


def _noise(series: list[NightlySize], data: ScaledSizes, unexplained: float) -> float:
    """Return a cautious variance of one size. `unexplained` is the best ramp's squared errors."""
    variance = max(float(data.variances.mean()), unexplained / len(series), ROUNDING**2)
    fresh_count = max(sum(each.is_fresh for each in series), 1)
    return variance * min(len(series) / fresh_count, _MAX_SIZES_PER_FRESH_ONE)


def _fitted_sizes(sizes: Values, clock: Values, start: int, end: int, stretches: Indices) -> Values:
    """Return the least-squares fit to the sizes of this ramp, with a level for each stretch."""
    shape = _centred(np.clip(clock, clock[start], clock[end]), stretches)
    residuals = _centred(sizes, stretches)
    slope = (shape @ residuals) / (shape @ shape) if shape.any() else 0.0
    levels = sizes - residuals
    return np.asarray(levels + slope * shape)
