"""The interval of a score that is computed from a whole test set, such as an AUC or an F1.

The jackknife's plain interval, the score plus or minus some standard errors, fails in three ways.

- Near its limit, a score's error shrinks with its distance from that limit. A lucky test set then
  looks both better and more precise than it should. So the interval is drawn on the logit scale.
- A good score's error comes from its few bad rows. So the degrees of freedom follow the number of
  rows that matter, and not the number of rows.
- A score such as macro-F1 is biased on a finite test set. So the interval also spans the one around
  the jackknife's correction for that bias.

A user's function does not say what its limits are. They are guessed from its value, and believed
only as far as the rows bear them out: a score near a limit has a long tail of rows that pull it
away from that limit. A verdict must clear the plain interval as well, so a wrong guess can cost a
verdict but never gives one. Where the rows pull as normal values would, the interval is Student's.

Two words recur below. An observation's "pull" is what it adds to the estimate. A scale's "bend" is
how much the error grows as the score rises: it is positive near a lower limit, negative near an
upper one, and 0 on the plain scale.

Nothing here can allow for a kind of bad row that the test set has never met.
`benchmarks/scores.py` measures what is left.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pytest_claims.rules.estimate import (
    Estimate,
    LeaveOutShifts,
    effective_count,
    half_width,
)
from pytest_claims.rules.ranges import ErrorPart
from pytest_claims.rules.samples import Interval, Values

# Of n normal values, about n / 3 make up the variance in effect. Under n / 5 is a heavy tail.
HEAVY_TAIL = 5
# Where one or two rows make up the variance, the scale already widens the interval a hundredfold,
# and fewer degrees of freedom would leave no verdict. At this many, an AUC with 20 positives in
# 1,000 rows stays just under three times alpha.
LEAST_FREEDOM = 5
# The skew of an estimate bends its t statistic by about this much of itself (Hall, 1992).
BEND_PER_SKEW = 2 / 3
# Guessed limits may bend an interval by at most this many times the skew. The limits of a share
# bend it by once the skew, and a lucky sample of 20 positives shows as little as a third of that.
MOST_BEND_PER_SKEW = 3
# Keeps the end of a hopelessly wide interval finite.
_LARGEST_EXPONENT = 50.0


class LogitScale(NamedTuple):
    """A logit scale, given by how near the estimate is to each limit.

    A nearness is the standard error over the distance to that limit. With one nearness of 0 the
    scale is logarithmic, and with two it is the plain one.
    """

    to_lower: float = 0.0
    to_upper: float = 0.0

    @classmethod
    def with_bend(cls, bend: float) -> "LogitScale":
        """Make the logarithmic scale that has this bend: one with a limit on one side only."""
        return cls(to_lower=max(bend, 0.0), to_upper=max(-bend, 0.0))

    @property
    def bend(self) -> float:
        """The share by which the error grows when the estimate rises by one standard error."""
        return self.to_lower - self.to_upper

    def unbent(self, steps: float) -> float:
        """Convert a distance from the estimate on this scale to one on the plain scale.

        Both are in standard errors. This inverts the logit, so the result never passes a limit.
        """
        nearness = self.to_lower + self.to_upper
        if not nearness:
            return steps
        exponent = max(-_LARGEST_EXPONENT, min(nearness * steps, _LARGEST_EXPONENT))
        return math.expm1(exponent) / (self.to_lower + self.to_upper * math.exp(exponent))


PLAIN = LogitScale()


@dataclass(frozen=True)
class Score(Estimate):
    """The estimate of a metric, or of arithmetic on metrics, with an interval that suits it."""

    limits: LogitScale = PLAIN  # as guessed, if it is a single score that is near one
    # If it is made of several scores, any of which may have been lucky: by how much their limits
    # bend its interval downwards and upwards.
    bend_down: float = 0.0
    bend_up: float = 0.0

    @classmethod
    def with_guessed_limits(cls, estimate: Estimate) -> "Score":
        """Make a score of a metric's estimate, by guessing the metric's limits.

        The guess is believed only as far as the estimate is skewed away from the nearer limit.
        """
        scale = _scale_of_usual_limits(estimate.value, estimate.error)
        skew = _skew_beyond_chance(estimate.samples)
        is_borne_out = scale.bend * skew > 0
        if not is_borne_out:
            return cls(estimate.value, estimate.samples)
        trust = min(MOST_BEND_PER_SKEW * skew / scale.bend, 1.0)
        trusted = LogitScale(scale.to_lower * trust, scale.to_upper * trust)
        return cls(estimate.value, estimate.samples, trusted)

    @classmethod
    def combined(cls, fn: Callable[..., Values], estimates: Sequence[Estimate]) -> Self:
        """Do arithmetic on estimates, and carry their limits over to the result.

        A single score keeps its limits, as in `100 * auc`. Of several, each bends the result's
        interval by its share of the variance.
        """
        whole = Estimate.combined(fn, estimates)
        if not whole.error:
            return cls(whole.value, whole.samples)
        # Each score that the result depends on, with the error that it contributes.
        terms = []
        for estimate, slope in zip(estimates, _slopes(fn, estimates), strict=True):
            if slope and isinstance(estimate, Score):
                # If the result falls as a score rises, that score's upper limit is a lower one.
                score = estimate if slope > 0 else estimate._mirrored()
                terms.append((score, abs(slope) * estimate.error))
        if len(terms) == 1:
            only, _ = terms[0]
            return cls(whole.value, whole.samples, only.limits, only.bend_down, only.bend_up)
        bends_down = []
        bends_up = []
        for score, error in terms:
            share_of_variance = min(error / whole.error, 1.0) ** 2
            bends_down.append(max(score.bend_down, -score.limits.bend) * share_of_variance)
            bends_up.append(max(score.bend_up, score.limits.bend) * share_of_variance)
        return cls(
            whole.value, whole.samples, PLAIN, math.hypot(*bends_down), math.hypot(*bends_up)
        )

    def __rsub__(self, other: Estimate) -> Self:
        """Subtract this score from a plain estimate, so that the result is a score too."""
        return self.combined(np.subtract, [other, self])

    def _mirrored(self) -> Self:
        """Return this score with its lower and upper limits swapped, as for its negative."""
        limits = LogitScale(to_lower=self.limits.to_upper, to_upper=self.limits.to_lower)
        return replace(self, limits=limits, bend_down=self.bend_up, bend_up=self.bend_down)

    @property
    def is_near_a_limit(self) -> bool:
        """Whether it is a single score whose guessed limits are borne out, and so are used."""
        return bool(self.limits.bend)

    @property
    def is_bent(self) -> bool:
        """Whether the interval of a verdict is drawn on any scale but the plain one."""
        return any(scale.bend for scale in self._scales_of_verdict)

    @cached_property
    def parts(self) -> list[ErrorPart]:
        """The parts of the error, with fewer degrees of freedom where a few rows make it up."""
        samples = {key: _with_effective_freedom(shifts) for key, shifts in self.samples.items()}
        return Estimate(self.value, samples).parts

    @cached_property
    def bias(self) -> float:
        """The jackknife's estimate of how far the score lies above its value on endless rows.

        The formula holds for lots as it does for rows, with the number of lots as its n.
        """
        samples = (shifts.values for shifts in self.samples.values())
        return sum((len(moves) - 1) * float(moves.mean()) for moves in samples)

    def reach(self, alpha: float) -> Interval:
        """Return the distances from the value down and up to the ends of a verdict's interval."""
        return self._reach_on(self._scales_of_verdict, alpha)

    def range(self, level: float) -> Interval:
        """Return the two-sided interval that reports quote."""
        below, above = self._reach_on(self._scales_of_range, (1 - level) / 2)
        return self.value - below, self.value + above

    @cached_property
    def _scales_of_range(self) -> list[LogitScale]:
        """The scales that the range spans: that of the limits, and a more bent one for any skew."""
        from_skew = LogitScale.with_bend(BEND_PER_SKEW * _skew_beyond_chance(self.samples))
        if abs(from_skew.bend) <= abs(self.limits.bend):
            return [self.limits]
        return [self.limits, from_skew]

    @property
    def _scales_of_verdict(self) -> list[LogitScale]:
        """The scales that a verdict must clear: the plain one, the range's, and its terms'."""
        of_terms = [LogitScale.with_bend(-self.bend_down), LogitScale.with_bend(self.bend_up)]
        return [PLAIN, *self._scales_of_range, *of_terms]

    def _reach_on(self, scales: Sequence[LogitScale], alpha: float) -> Interval:
        """Span the interval on each scale, around both the value and the value less its bias."""
        steps = half_width(self.parts, alpha) / self.error if self.error else 0.0
        below = self.error * max(-scale.unbent(-steps) for scale in scales)
        above = self.error * max(scale.unbent(steps) for scale in scales)
        return below + max(self.bias, 0.0), above + max(-self.bias, 0.0)


def _slopes(fn: Callable[..., Values], estimates: Sequence[Estimate]) -> list[float]:
    """Return how fast `fn` rises with each estimate, or 0 for one that has no error.

    Each is moved in turn to a value that it took in the jackknife, where `fn` is known to work.
    """
    # `fn` gets an array for each estimate. Element 0 moves none of them, and element k the k-th.
    steps = []
    arguments = []
    for position, estimate in enumerate(estimates, start=1):
        shifts = np.concatenate([[0.0], *(sample.values for sample in estimate.samples.values())])
        largest_shift = float(shifts[np.abs(shifts).argmax()])
        argument = np.full(len(estimates) + 1, estimate.value)
        argument[position] += largest_shift
        steps.append(largest_shift)
        arguments.append(argument)
    unmoved, *moved = fn(*arguments).tolist()
    slopes = []
    for result, step in zip(moved, steps, strict=True):
        slopes.append((result - unmoved) / step if step else 0.0)
    return slopes


def _scale_of_usual_limits(value: float, error: float) -> LogitScale:
    """Guess a score's scale: from 0 to 1, or else from 0 to 100, or the negative of either."""
    size = abs(value)
    if size in (0, 1) or size >= 100:
        return LogitScale()
    limit = 1 if size < 1 else 100
    to_zero = error / size
    to_limit = error / (limit - size)
    return LogitScale(to_zero, to_limit) if value > 0 else LogitScale(to_limit, to_zero)


def _pulls(shifts: LeaveOutShifts) -> Values:
    """Return what each observation adds to the estimate. Their squares sum to its variance."""
    count = len(shifts.values)
    centre = float(shifts.values.sum()) / count
    return (centre - shifts.values) * math.sqrt((count - 1) / count)


def _skew_beyond_chance(samples: Mapping[Hashable, LeaveOutShifts]) -> float:
    """Return the skewness of the estimate, or 0 if normal values could well have shown as much."""
    if not samples:
        return 0.0
    pulls = np.concatenate([_pulls(shifts) for shifts in samples.values()])
    if not pulls.any():
        return 0.0
    pulls /= np.abs(pulls).max()  # so that no cube underflows
    squares = pulls * pulls
    skew = float(squares @ pulls / squares.sum() ** 1.5)
    count = len(pulls)
    error_if_normal = math.sqrt(6 * (count - 2) / (count * (count + 1) * (count + 3)))
    return skew if abs(skew) > 2 * error_if_normal else 0.0


def _with_effective_freedom(shifts: LeaveOutShifts) -> LeaveOutShifts:
    """Lower the degrees of freedom of a sample whose variance comes from a few observations."""
    that_matter = effective_count(_pulls(shifts))
    if not 0 < that_matter < len(shifts.values) / HEAVY_TAIL:
        return shifts
    return shifts._replace(freedom=min(shifts.freedom, max(that_matter, LEAST_FREEDOM)))
