"""An estimate with its error, from how it shifts when each observation is left out (the jackknife).

Means of groups, folds, metrics and summaries across tasks have no one formula for their error. But
each can be computed again without one observation, and the spread of those shifts gives the error.
So they all take this one form, and arithmetic on estimates is just arithmetic on their shifts.

The jackknife suits a smooth statistic, which no single observation moves by much.

To "pool" several independent errors is to join them into one, with degrees of freedom from
Satterthwaite's formula.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.ranges import ErrorPart, pooled_error, t_quantile
from pytest_claims.rules.samples import Interval, Values, mean_and_spread

Groups = NDArray[np.intp]  # each row's group, numbered from 0 without gaps

# Where one of 26 tasks dominates, pooling their errors supports a false claim 2.5% of the time on
# two runs a task, 0.8% on three, 0.4% on four and 0.3% on five, at an alpha of 0.1%.
FEWEST_TO_POOL = 5


class LeaveOutShifts(NamedTuple):
    """For each observation of one sample, what leaving it out adds to the estimate."""

    values: Values
    freedom: float  # the degrees of freedom of the error that these give

    @property
    def error(self) -> float:
        """The jackknife's standard error. Its square is n - 1 times the variance of the shifts."""
        _, spread = mean_and_spread(self.values)
        return spread * math.sqrt(len(self.values) - 1)


class DistancesToEnds(NamedTuple):
    """The distances from an estimate down and up to the ends of its interval."""

    below: float
    above: float


class _SampleShape(NamedTuple):
    """How many observations a sample has, and the degrees of freedom that they give."""

    size: int
    freedom: float


@dataclass(frozen=True)
class Estimate:
    """A value, with how it shifts when each of its observations is left out.

    A mean rests on one sample, and a difference of two independent means on two. So the shifts are
    kept apart by *sample id*, which is any value that names a set of observations, such as the
    seeds 0 to 9.

    Equal ids pair two estimates. In `a - b`, the shift of `b` without a seed is then subtracted
    from the shift of `a` without that same seed, so noise that both have in common cancels. With
    different ids, `a` and `b` are independent, and their variances add up.
    """

    value: float
    shifts_by_sample: Mapping[Hashable, LeaveOutShifts] = field(default_factory=dict)

    @classmethod
    def of_mean(cls, sample_id: Hashable, x: Values, groups: Groups | None = None) -> Self:
        """Estimate the mean of a sample, in which each row or else each group is an observation."""
        mean, _ = mean_and_spread(x)
        return cls(mean, {sample_id: shifts_of_mean(x, groups)})

    @classmethod
    def of_folds(cls, sample_id: Hashable, x: Values, folds: int) -> Self:
        """Estimate the mean score of a cross-validation with this many folds, maybe repeated.

        `x` has a score for each fold of each repetition. Folds share their training data, so the
        shifts, and with them the error, are widened by Nadeau and Bengio's correction.
        """
        mean, _ = mean_and_spread(x)
        shifts = shifts_of_mean(x)
        correction = math.sqrt(1 + len(x) / (folds - 1))
        return cls(mean, {sample_id: LeaveOutShifts(shifts.values * correction, shifts.freedom)})

    @classmethod
    def combined(cls, fn: Callable[..., Values], estimates: Sequence["Estimate"]) -> Self:
        """Apply a function to estimates, and return the estimate of its result.

        For example, `combined(np.subtract, [a, b])` estimates a - b. The result's shifts come from
        applying `fn` again with each observation left out. To do all that in one call, `fn` is
        given arrays, and must work on them element by element.
        """
        shapes = _shapes_of_samples(estimates)
        # Each argument is [value, value without observation 1, value without observation 2, ...].
        # So the results have that same layout.
        arguments = [estimate._value_then_without_each(shapes) for estimate in estimates]
        results = fn(*arguments)
        value = results[0]
        all_shifts = results[1:] - value
        return cls(float(value), _split_by_sample(all_shifts, shapes))

    def _value_then_without_each(self, shapes: Mapping[Hashable, _SampleShape]) -> Values:
        """Return one array: the value, then the value without each observation of each sample.

        The samples are those of `shapes`, in that order. The mean of the rows 1, 2 and 6 gives
        [3, 4, 3.5, 1.5]. Leaving out a row of some other sample changes nothing, so each such row
        appends another 3.
        """
        shifts = [np.zeros(1)]  # no shift, which gives the value itself
        for sample_id, shape in shapes.items():
            if sample_id in self.shifts_by_sample:
                shifts.append(self.shifts_by_sample[sample_id].values)
            else:  # this estimate does not depend on that sample
                shifts.append(np.zeros(shape.size))
        return np.asarray(self.value + np.concatenate(shifts))

    @property
    def shift_arrays(self) -> list[Values]:
        """The shifts of each sample, as plain arrays."""
        return [shifts.values for shifts in self.shifts_by_sample.values()]

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self.combined(np.subtract, [self, other])

    @cached_property
    def error(self) -> float:
        """The standard error, from all the samples together."""
        return math.hypot(*(shifts.error for shifts in self.shifts_by_sample.values()))

    @cached_property
    def error_parts(self) -> list[ErrorPart]:
        """The error in independent parts, each a standard error with its degrees of freedom.

        Each sample contributes an error. Those of samples with the same size are pooled as far as
        that is safe, so 26 tasks of 5 runs each give one part. Samples of different sizes stay
        apart, since pooling them gives too narrow an interval.
        """
        parts = []
        for size, errors in self._errors_by_sample_size().items():
            parts += _pooled_where_safe(errors, size)
        return parts

    def _errors_by_sample_size(self) -> dict[int, list[ErrorPart]]:
        """Map each sample size to the errors of the samples of that size, unless they are 0."""
        errors_by_size = defaultdict(list)
        for shifts in self.shifts_by_sample.values():
            error = shifts.error
            if error:  # an error of 0 adds nothing, and could make `pooled_error` divide by 0
                errors_by_size[len(shifts.values)].append(ErrorPart(error, shifts.freedom))
        return errors_by_size

    @property
    def freedom(self) -> float:
        """The degrees of freedom of the whole error, by Satterthwaite's formula."""
        if not self.error:
            return 1.0  # any number will do, since the interval has no width
        return pooled_error(self.error_parts).freedom

    def distances_to_ends(self, alpha: float) -> DistancesToEnds:
        """Return the distances from the value down and up to the ends of the deciding interval.

        Each end is wrong with a chance of alpha. The two distances are equal here, but may differ
        in the subclass `Score`.
        """
        distance = half_width(self.error_parts, alpha)
        return DistancesToEnds(below=distance, above=distance)

    def range(self, level: float) -> Interval:
        """Return the two-sided interval that reports quote, at a level such as 0.95."""
        alpha = (1 - level) / 2
        has_small_sample = any(len(shifts) < FEWEST_TO_POOL for shifts in self.shift_arrays)
        if has_small_sample:
            # Pooling would make the range too narrow, so each part gets its own t quantile.
            distance = half_width(self.error_parts, alpha)
        else:  # the ordinary t interval, with all parts pooled into one error
            distance = self.error * t_quantile(self.freedom, alpha)
        return self.value - distance, self.value + distance


def _shapes_of_samples(estimates: Sequence[Estimate]) -> dict[Hashable, _SampleShape]:
    """Return the shape of each sample that any of the estimates rests on, by the sample's id.

    If two estimates disagree on a sample's degrees of freedom, the fewer are taken, to be cautious.
    """
    shapes: dict[Hashable, _SampleShape] = {}
    for estimate in estimates:
        for sample_id, shifts in estimate.shifts_by_sample.items():
            if sample_id not in shapes or shifts.freedom < shapes[sample_id].freedom:
                shapes[sample_id] = _SampleShape(len(shifts.values), shifts.freedom)
    return shapes


def _split_by_sample(
    all_shifts: Values, shapes: Mapping[Hashable, _SampleShape]
) -> dict[Hashable, LeaveOutShifts]:
    """Cut one long array of shifts into a piece for each sample, as long as that sample."""
    pieces = {}
    start = 0
    for sample_id, shape in shapes.items():
        end = start + shape.size
        pieces[sample_id] = LeaveOutShifts(all_shifts[start:end], shape.freedom)
        start = end
    return pieces


def _pooled_where_safe(errors: list[ErrorPart], sample_size: int) -> list[ErrorPart]:
    """Pool the errors of samples of one size into one part, or into two if the samples are small.

    The more alike the errors look, the more degrees of freedom pooling gives them, and so the
    narrower the interval. But small samples can look alike by chance, though one truly varies far
    more. So the largest error of small samples stays apart, with its own few degrees of freedom.
    """
    if sample_size < FEWEST_TO_POOL and len(errors) > 1:
        *others, largest = sorted(errors)  # an `ErrorPart` sorts by its error
        return [pooled_error(others), largest]
    return [pooled_error(errors)]


def half_width(parts: Sequence[ErrorPart], alpha: float) -> float:
    """Return half the width of Banerjee's interval, which gives each part its own t quantile.

    For a single part, that is Student's interval.
    """
    return math.hypot(*(error * t_quantile(freedom, alpha) for error, freedom in parts))


def shifts_of_mean(x: Values, groups: Groups | None = None, group_count: int = 0) -> LeaveOutShifts:
    """Return how a mean shifts when each row, or else each of the `groups`, is left out.

    For the rows 1, 2 and 6, whose mean is 3, the shifts are 1, 0.5 and -1.5.

    `group_count` is the fewest shifts to return for groups. If `x` has rows only in the groups 0 to
    2, a `group_count` of 5 adds a shift of 0 for the groups 3 and 4. The shifts then line up with
    those of another sample that has all five.
    """
    mean, _ = mean_and_spread(x)
    # Leaving rows out shifts the mean by minus their summed deviation, over the rows that remain.
    deviations = x - mean
    if groups is None:
        other_rows = max(len(x) - 1, 1)  # a lone row gets a shift of 0, and not 0 / 0
        freedom = other_rows  # the usual n - 1
        return LeaveOutShifts(-deviations / other_rows, freedom)
    return _shifts_of_groups(deviations, groups, group_count)


def _shifts_of_groups(deviations: Values, groups: Groups, group_count: int) -> LeaveOutShifts:
    """Return how a mean shifts without each group, given each row's deviation from that mean."""
    group_sizes = np.bincount(groups, minlength=group_count)
    group_deviations = np.bincount(groups, weights=deviations, minlength=group_count)
    # A lone group leaves no rows, and the clip keeps that from dividing by 0.
    rows_in_other_groups = (len(deviations) - group_sizes).clip(min=1)
    return LeaveOutShifts(-group_deviations / rows_in_other_groups, freedom_of(groups))


def freedom_of(groups: Groups) -> float:
    """Return the degrees of freedom of an error that comes from leaving out these groups.

    For k equal groups they are k - 1. Unequal groups count for fewer, since the large ones make up
    most of the variance.
    """
    group_sizes = np.bincount(groups)
    return max(effective_count(group_sizes) - 1, 1)


def count_groups(groups: Groups) -> int:
    """Return how many groups there are: 3 for [0, 0, 2, 1]."""
    return int(groups.max()) + 1


def effective_count(sizes: NDArray[Any]) -> float:
    """Return how many things of equal size these are worth: Kish's sum(sizes)² / sum(sizes²).

    The sizes [10, 10, 10] are worth 3, and [28, 1, 1] little more than 1.
    """
    # The roots are passed, because the function below applies Kish's formula to their squares.
    return effective_count_of_squares(np.sqrt(sizes))


def effective_count_of_squares(deviations: Values) -> float:
    """Return about how many of the deviations are large enough to matter in the sum of squares.

    This is Kish's formula for the squares s: sum(s)² / sum(s²). It gives 3 for [1, -1, 1, 0],
    little more than 1 for [10, 1, -1], and 0 if all deviations are 0.
    """
    largest = np.abs(deviations).max()
    if largest == 0:
        return 0.0
    squares = (deviations / largest) ** 2  # scaled, so that no power overflows or underflows
    return float(squares.sum() ** 2 / (squares**2).sum())
