"""Tells a median or another quantile from a smooth metric, and estimates its error.

The problem: leaving out one row moves a quantile by a share of the gap between two neighbouring
values. The plain jackknife's error then rests on that one gap, which is often tiny by chance.

The approach: leave out half of the rows at a time, which moves a quantile across many gaps (Shao
and Wu, 1989). A user's function does not say that it is a quantile, so its numbers are nudged by a
tiny amount. A metric "follows" a number if it changes when that number is nudged. A mean follows
all of them, a score of ranks or classes follows none, and a quantile follows only the one or two
that it lies between. To save calls, the numbers are split into a few "batches", and a whole batch
is nudged at once. No verdict is computed from nudged numbers.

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
from pytest_claims.rules.jackknife import lot_of_each_row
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


def acts_like_quantile(fn: Callable[[Values], float], column: NDArray[Any]) -> bool:
    """Tell whether the metric `fn` behaves like a quantile of this column, such as its median.

    `fn` is given a nudged copy of the column, and returns the metric's value with that copy. It
    behaves like a quantile if two things hold:

    - Nudging all numbers changes it, in proportion to the nudge. That rules out an accuracy.
    - Nudging a single batch changes it for only a few of the batches. That rules out a mean.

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
        """Prepare a nudge for each of the column's `numbers`, and compute the metric without any.

        `fn` computes the metric of a column. `usual_gap` is the median distance from one distinct
        number to the next.
        """
        self._fn = fn
        self._numbers = numbers
        self._ranks = _rank_of_each_row(numbers)
        self._nudges = _nudges_growing_with_rank(self._ranks, usual_gap)
        self._unmoved = fn(numbers.copy())  # a copy, in case the function changes its argument

    def moves_in_proportion(self) -> bool:
        """Say whether the nudges move the metric, and double nudges move it about twice as far.

        Both are true of a quantile. A score of ranks or classes does not move at all. A count of
        the values over a threshold jumps if a value on that threshold is nudged, but moves no
        further for a double nudge.
        """
        change = self._fn(self._numbers + self._nudges) - self._unmoved
        if abs(change) <= _LEAST_RELATIVE_CHANGE * abs(self._unmoved):
            return False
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


def _nudges_growing_with_rank(ranks: NDArray[np.intp], usual_gap: float) -> Values:
    """Return the tiny amount to add to each row, which is up to twice as much for a higher rank.

    The nudges must differ, or else a difference of quantiles, such as an interquartile range, would
    not move. Since they grow with the rank, the rows keep their order, and ties stay tied.
    """
    smallest_nudge = _NUDGE_PER_GAP * usual_gap
    return smallest_nudge * (1 + ranks / len(ranks))


def _rank_of_each_row(numbers: Values) -> NDArray[np.intp]:
    """Rank the rows from 0 upwards, with equal ranks for ties: 7, 3, 7, 9 gives 1, 0, 1, 2.

    A row that is a vector is ranked by its first number. For `numbers` of the shape (100, 3), the
    ranks have the shape (100, 1), so that one rank applies to all three numbers of its row.
    """
    first_numbers = numbers.reshape(len(numbers), -1)[:, 0]
    _, ranks = np.unique(first_numbers, return_inverse=True)
    return np.expand_dims(ranks, axis=tuple(range(1, numbers.ndim)))


def jackknife_by_halves(
    plain: Estimate, fn: Callable[[NDArray[np.bool_]], float], row_count: int, groups: Groups | None
) -> Estimate:
    """Return the estimate `plain` with a new error, from calling `fn` on random halves of the rows.

    `plain` is the plain jackknife's estimate for the same `fn`, `row_count` and `groups`, and its
    value is kept. `fn` is given a mask of the rows to keep. `groups` has each row's group, if there
    are groups.
    """
    lot_of_row = lot_of_each_row(row_count, groups)
    lot_count = count_groups(lot_of_row)
    # A half is a mask over the lots. A row is in the half if its lot is.
    row_masks = (lot_mask[lot_of_row] for lot_mask in random_halves(lot_count))
    on_halves = np.array([fn(row_mask) for row_mask in row_masks])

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
    """Return the estimate `plain` with a new error, from the metric's values on random halves.

    `plain` is the plain jackknife's estimate. `on_halves` has the metric's value on each of the
    `random_halves`. `rows_per_group` is the mean size of a group, or 1 if there are no groups.
    """
    # An estimate keeps its shifts under an id of the rows that it rests on. This one has one id.
    [(sample_id, plain_shifts)] = plain.shifts_by_sample.items()
    lot_count = len(plain_shifts.values)  # the plain jackknife has one shift for each lot
    shifts = _halves_as_shifts(on_halves, lot_count)
    freedom = _freedom_of_quantile(plain_shifts, rows_per_group)
    # When two estimates are subtracted, shifts under equal ids are paired one by one. A half can be
    # paired with the same half, but not with a single lot, so halves get an id of their own.
    halves_id = (sample_id, "halves")
    return Estimate(plain.value, {halves_id: LeaveOutShifts(shifts, freedom)})


def _halves_as_shifts(on_halves: Values, lot_count: int) -> Values:
    """Rescale the metric's values on the halves, so that they can pose as an `Estimate`'s shifts.

    An `Estimate` can hold an error only as shifts. From n shifts, it computes the squared error
    (n - 1) * var(shifts). So the values are scaled until that equals Shao and Wu's squared error,
    which is (lots kept / lots left out) * var(on_halves).
    """
    lots_left_out = lot_count // 2
    lots_kept = lot_count - lots_left_out
    variance_factor = (lots_kept / lots_left_out) / (HALVES - 1)
    deviations = on_halves - on_halves.mean()
    return np.asarray(deviations * math.sqrt(variance_factor))


def _freedom_of_quantile(plain_shifts: LeaveOutShifts, rows_per_group: float) -> float:
    """Return the degrees of freedom of a quantile's error, given the plain jackknife's shifts.

    The fewer rows a quantile rests on, the less well its error is known. The plain shifts show how
    many those are. Leaving out any row below the quantile gives one shift, and any row above it
    another. For the 95th percentile of 100 rows, the 5 rows above stand out from the other 95, so
    it rests on about 5 rows. For the median, all shifts are equally far from their mean, so it
    rests on all 100.

    The degrees of freedom grow with the root of that number. They are at least `_LEAST_FREEDOM`,
    but never more than those of the plain jackknife.
    """
    deviations = plain_shifts.values - plain_shifts.values.mean()
    # About how many of the deviations are large: 3 for [1, -1, 1, 0], and 1 for [10, 0, 0, 0].
    large_deviation_count = effective_count_of_squares(deviations)
    # With groups, a shift comes from leaving out whole groups, and so stands for several rows.
    row_count = large_deviation_count * rows_per_group
    freedom = max(_FREEDOM_PER_ROOT_OF_ROWS * math.sqrt(row_count), _LEAST_FREEDOM)
    return min(freedom, plain_shifts.freedom)
