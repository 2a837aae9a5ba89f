"""Testing whether a check's size has crept away, by steps too small to show between two nights.

The latest nights are compared with the first ones since the check last changed. That baseline does
not move along, so no drift is too slow to be seen in the end.

A check stops as soon as it is decided, which biases its whole sample. So each night gives only its
first `FIRST_LOOK` values, which are read before the check can stop, or all that a smaller
measurement has. The test is on ranks, so it holds for values of any shape.
"""

import math
from typing import NamedTuple

import numpy as np

from pytest_claims.record import Check, RunEntry
from pytest_claims.rules.samples import FIRST_LOOK, Values, mean_and_spread

# The chance of a false alarm on one night, for all checks together. `shifts.FALSE_ALARMS` says how
# the whole allowance is divided.
FALSE_ALARMS = 0.001

# How many first nights are compared with as many latest ones. These are judgements: more nights
# show a smaller drift, and fewer let a recent one show sooner.
_MIN_NIGHTS = 4
_MAX_NIGHTS = 16


class Drift(NamedTuple):
    """A significant difference between a check's first nights and its latest ones."""

    since: RunEntry  # that of the first night
    nights: int  # how many first nights were compared with as many latest ones
    before: float  # the mean of the first nights
    after: float  # the mean of the latest nights


class SteadyPeriod:
    """Collects a check's values night by night, and tests them for a drift.

    A period covers the nights since the check last changed: since it shifted, drifted or was given
    another experiment. The caller starts a new period at each such change.
    """

    def __init__(self, since: RunEntry) -> None:
        self.values_by_seed: dict[int, float] = {}  # from all nights, the newest seed last
        self._since = since
        self._first_values_by_night: list[list[float]] = []

    def add_night(self, check: Check, alpha: float) -> Drift | None:
        """Add one night's values, and return the drift that they reveal at this alpha, if any.

        The values always go into `values_by_seed`. But the night is left out of the test if it
        repeats earlier seeds, and so is no new evidence, or if it has too few values.
        """
        values = check.numbers
        has_only_new_seeds = self.values_by_seed.keys().isdisjoint(check.seeds)
        # A check that ended in an error may have fewer finite values than seeds.
        self.values_by_seed.update(zip(check.seeds, values, strict=False))
        if not has_only_new_seeds or len(values) < _values_needed_for_test(check):
            return None
        self._first_values_by_night.append(values[:FIRST_LOOK])
        return self._test_for_drift(alpha)

    def _test_for_drift(self, alpha: float) -> Drift | None:
        """Compare the first nights with as many latest ones, once there are enough of both."""
        nights = min(len(self._first_values_by_night) // 2, _MAX_NIGHTS)
        if nights < _MIN_NIGHTS:
            return None
        before = np.concatenate(self._first_values_by_night[:nights])
        after = np.concatenate(self._first_values_by_night[-nights:])
        if rank_sum_p_value(before, after) >= alpha:
            return None
        mean_before, _ = mean_and_spread(before)
        mean_after, _ = mean_and_spread(after)
        return Drift(self._since, nights, mean_before, mean_after)


def _values_needed_for_test(check: Check) -> int:
    """Return how many values a night must have to take part in the test for a drift."""
    can_stop_early = bool(check.rule)  # `rule` is set only for a sequential rule
    if can_stop_early:
        return FIRST_LOOK  # the values that are read before it can stop
    return 1  # a sample of a fixed size is unbiased, however small it is


def rank_sum_p_value(before: Values, after: Values) -> float:
    """Return the two-sided p-value of the rank-sum test, by the normal approximation with ties.

    A year of 50 checks makes 18,000 tests, and scipy's function takes over ten times as long.
    """
    both = np.concatenate((before, after))
    ordered = np.sort(both)
    # A value's rank is the middle of the stretch that it and its ties fill in the sorted list.
    # These ranks run from 0.5, and their mean is half the number of values.
    ranks = (ordered.searchsorted(both, "left") + ordered.searchsorted(both, "right")) / 2
    expected_mean_rank = len(both) / 2
    mean_rank_after = ranks[len(before) :].mean()
    # The standard error of that mean, if the later ranks were drawn from all without replacement.
    standard_error = float(ranks.std()) * math.sqrt(len(before) / len(after) / (len(both) - 1))
    if standard_error == 0:  # all values are the same
        return 1.0
    z_score = abs(mean_rank_after - expected_mean_rank) / standard_error
    return math.erfc(z_score / math.sqrt(2))  # both tails of the normal distribution
