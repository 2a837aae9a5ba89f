"""Has an effect crept away, by steps too small to show between two nights?

The latest nights are compared with the first ones since the effect last moved, so no drift is too
slow. Each night gives its first 8 values, which don't depend on when its check stopped, or all that
a smaller measurement has. The test is on ranks, so it holds for values of any shape.
"""

import math
from typing import NamedTuple

import numpy as np

from pytest_claims.record import Check, Run
from pytest_claims.rules.sequences import FIRST_LOOK, Values, mean_and_spread

FALSE_ALARMS = 0.001  # a night, for all checks together

_MIN_NIGHTS, _MAX_NIGHTS = 4, 16  # on each side


class Drift(NamedTuple):
    """The means of the first and of the latest nights, which differ."""

    since: Run
    nights: int  # on each side
    before: float
    after: float


class Stretch:
    """A check's nights since it last moved, drifted or was given another experiment."""

    def __init__(self, since: Run) -> None:
        self._since = since
        self._heads: list[list[float]] = []
        self.values: dict[int, float] = {}  # by seed, the latest last

    def add(self, check: Check, alpha: float) -> Drift | None:
        is_fresh = self.values.keys().isdisjoint(check.seeds)
        self.values.update(zip(check.seeds, numbers := check.numbers, strict=False))
        if not is_fresh or len(numbers) < (FIRST_LOOK if check.rule else 1):
            return None
        self._heads.append(numbers[:FIRST_LOOK])
        if (nights := min(len(self._heads) // 2, _MAX_NIGHTS)) < _MIN_NIGHTS:
            return None
        before, after = np.concatenate(self._heads[:nights]), np.concatenate(self._heads[-nights:])
        if rank_p(before, after) >= alpha:
            return None
        return Drift(self._since, nights, mean_and_spread(before)[0], mean_and_spread(after)[0])


def rank_p(before: Values, after: Values) -> float:
    """The two-sided rank-sum test, with ties.

    A year of 50 checks asks 18,000 times, and scipy's takes over ten times as long for each.
    """
    both = np.concatenate((before, after))
    ordered = np.sort(both)
    ranks = (ordered.searchsorted(both, "left") + ordered.searchsorted(both, "right")) / 2
    if not (error := float(ranks.std()) * math.sqrt(len(before) / len(after) / (len(both) - 1))):
        return 1.0
    return math.erfc(abs(ranks[len(before) :].mean() - len(both) / 2) / error / math.sqrt(2))
