"""Tells a median or another quantile from a smooth metric, and estimates its error.

The problem: leaving out one row moves a quantile by a share of the gap between two neighbouring
values. The plain jackknife's error then rests on that one gap, which is often tiny by chance.

The approach: leave out half of the rows at a time, which moves a quantile across many gaps (Shao
and Wu, 1989). A user's function does not say that it is a quantile, so its numbers are nudged by a
tiny amount. A mean follows all of them, a score of ranks or classes follows none, and a quantile
follows only the one or two that it lies between. No verdict is computed from nudged numbers.

The limits: a function that mixes a quantile with a smooth statistic, such as a median over a mean,
passes for smooth. So does one that only compares values with a quantile.

A "lot" is what the plain jackknife leaves out at a time: a row, a group, or in a large test set a
random set of either. Its "shift" is how the estimate then changes. Halves are made of whole lots.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.estimate import (
    Estimate,
    Groups,
    LeaveOutShifts,
    count_groups,
    effective_count_of_squares,
)
from pytest_claims.rules.jackknife import lots_of
from pytest_claims.rules.samples import Values

# The number of random halves. The error then varies by 4% from one choice of halves to another.
HALVES = 300
# A quantile's error is known about as well as a mean's is from the square root of as many rows.
# This factor on that root keeps wrong support under three times alpha in benchmarks/scores.py.
_FREEDOM_PER_ROOT_OF_ROWS = 1.25
# A quantile among equal values is moved by no single row. It gets this many degrees of freedom.
_LEAST_FREEDOM = 3

# A column with fewer different values than this is taken to hold classes. It is a judgement.
_FEWEST_DISTINCT_VALUES = 10
# A nudge is this share of the usual gap between values, so that it hardly ever reorders them.
_NUDGE_PER_GAP = 1e-4
# The values are nudged in this many batches. More would take more calls of the function.
_BATCHES = 24
# A quantile lies between two values, and an interquartile range between twice two.
_MOST_BATCHES_FOLLOWED = 4
# A smaller change than this share of the result could be lost in rounding once it is split up.
_LEAST_RELATIVE_CHANGE = 1e-13


def is_quantile_of(column: NDArray[Any], fn: Callable[[Values], float]) -> bool:
    """Tell whether `fn` follows just a few of a column's numbers, as a quantile or a maximum does.

    `fn` is given a nudged copy of the column, and returns the metric's value with that copy. The
    answer is yes if the metric moves in proportion when all numbers are nudged, and yet only a few
    batches of the numbers move it.

    A column of anything but numbers can't be nudged, and one with few distinct values is taken to
    hold classes. For both the answer is no.
    """
    holds_integers_or_floats = column.dtype.kind in "iuf"
    if not holds_integers_or_floats:
        return False
    numbers = column.astype(float)
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) < _FEWEST_DISTINCT_VALUES:
        return False

    metric = _NudgedMetric(fn, numbers, usual_gap=np.median(np.diff(distinct)))
    return metric.moves_in_proportion() and metric.follows_few_batches()


class _NudgedMetric:
    """Watches how a metric moves when tiny amounts are added to the numbers of one column."""

    def __init__(self, fn: Callable[[Values], float], numbers: Values, usual_gap: float) -> None:
        """`fn` computes the metric of a column. `usual_gap` is between neighbouring `numbers`."""
        self._fn = fn
        self._numbers = numbers
        self._ranks = _rank_of_each_row(numbers)
        # Larger values are nudged further. That keeps their order and their ties. Equal nudges
        # would too, but would not move a difference of quantiles, such as an interquartile range.
        self._nudges = _NUDGE_PER_GAP * usual_gap * (1 + self._ranks / len(numbers))
        self._unmoved = fn(numbers.copy())  # a copy, in case the function changes its argument

    def moves_in_proportion(self) -> bool:
        """Say whether the nudges move the metric, and double nudges move it about twice as far."""
        change = self._fn(self._numbers + self._nudges) - self._unmoved
        if abs(change) <= _LEAST_RELATIVE_CHANGE * abs(self._unmoved):
            return False  # as for a score of ranks or classes
        # A count of the values over a threshold jumps if a value on that threshold is nudged.
        # Unlike a quantile, it then moves no further.
        change_by_double = self._fn(self._numbers + 2 * self._nudges) - self._unmoved
        return math.isclose(change_by_double, 2 * change, rel_tol=0.25)

    def follows_few_batches(self) -> bool:
        """Nudge one batch of the numbers at a time, and say whether only a few move the metric."""
        batches_followed = 0
        for batch in range(_BATCHES):
            # Batches go by rank, so that tied values are nudged together and stay tied.
            is_in_batch = self._ranks % _BATCHES == batch
            nudged = np.where(is_in_batch, self._numbers + self._nudges, self._numbers)
            if self._fn(nudged) != self._unmoved:
                batches_followed += 1
            if batches_followed > _MOST_BATCHES_FOLLOWED:
                return False
        return True


def _rank_of_each_row(numbers: Values) -> NDArray[np.intp]:
    """Rank the rows from 0 upwards, with equal ranks for ties: 7, 3, 7, 9 gives 1, 0, 1, 2.

    A row that is a vector is ranked by its first number. The result then gets extra axes of length
    1, so that it broadcasts against `numbers`.
    """
    first_numbers = numbers.reshape(len(numbers), -1)[:, 0]
    _, ranks = np.unique(first_numbers, return_inverse=True)
    return np.expand_dims(ranks, axis=tuple(range(1, numbers.ndim)))


def jackknife_by_halves(
    plain: Estimate, fn: Callable[[NDArray[np.bool_]], float], row_count: int, groups: Groups | None
) -> Estimate:
    """Estimate a function of `row_count` rows from its values on random halves of them.

    `fn` is given a mask of the rows to keep. `groups` has each row's group, if there are groups.
    `plain` is the plain jackknife's estimate for the same `fn`, `row_count` and `groups`.
    """
    lot_of_row = lots_of(row_count, groups)
    halves = random_halves(count_groups(lot_of_row))
    on_halves = np.array([fn(is_lot_kept[lot_of_row]) for is_lot_kept in halves])
    # A quantile's degrees of freedom depend on a number of rows, even where groups are left out.
    rows_per_group = 1 if groups is None else row_count / count_groups(groups)
    return estimate_from_halves(plain, on_halves, rows_per_group)


@cache
def random_halves(lot_count: int) -> NDArray[np.bool_]:
    """Return `HALVES` rows, each a mask that keeps a random half of the lots, rounded up.

    The seed is fixed, so that two sides with the same rows get the same halves.
    """
    # Sorting random numbers makes each row a shuffle of 0, 1, ..., lot_count - 1.
    shuffles = np.argsort(np.random.PCG64(1).random_raw((HALVES, lot_count)), axis=1)
    return shuffles < lot_count / 2


def estimate_from_halves(plain: Estimate, on_halves: Values, rows_per_group: float) -> Estimate:
    """Return the plain jackknife's estimate with a new error, from its values on random halves.

    `on_halves` has the function's value on each of the `random_halves`. `rows_per_group` is the
    mean size of a group, or 1 if there are no groups.
    """
    [(sample_id, plain_shifts)] = plain.shifts_by_sample.items()  # it has exactly one sample
    shifts = _halves_as_shifts(on_halves, lot_count=len(plain_shifts.values))
    freedom = _freedom_of_quantile(plain_shifts, rows_per_group)
    # The new id keeps these shifts from being paired, one by one, with those of a plain jackknife.
    return Estimate(plain.value, {(sample_id, "halves"): LeaveOutShifts(shifts, freedom)})


def _halves_as_shifts(on_halves: Values, lot_count: int) -> Values:
    """Rescale the values on the halves into shifts, the form in which an `Estimate` holds error."""
    lots_left_out = lot_count // 2
    lots_kept = lot_count - lots_left_out
    # By Shao and Wu's formula, the estimate's variance is the variance over the halves times this
    # factor. It is 1 for an even number of lots.
    variance_factor = lots_kept / lots_left_out
    # `LeaveOutShifts` will multiply the variance of these shifts by HALVES - 1, so divide by that.
    scale = math.sqrt(variance_factor / (HALVES - 1))
    return np.asarray((on_halves - on_halves.mean()) * scale)


def _freedom_of_quantile(plain_shifts: LeaveOutShifts, rows_per_group: float) -> float:
    """Return the degrees of freedom of a quantile's error, given the plain jackknife's shifts.

    They grow with the root of the number of rows whose removal shifts the quantile noticeably. For
    a median that is every row, and for a high percentile it is the few rows above it. The result
    never exceeds the plain jackknife's degrees of freedom.
    """
    centred_shifts = plain_shifts.values - plain_shifts.values.mean()
    noticeable_shifts = effective_count_of_squares(centred_shifts)
    moving_rows = noticeable_shifts * rows_per_group
    freedom = max(_FREEDOM_PER_ROOT_OF_ROWS * math.sqrt(moving_rows), _LEAST_FREEDOM)
    return min(freedom, plain_shifts.freedom)
