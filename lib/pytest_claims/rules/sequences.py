"""Confidence sequences: intervals for a mean that hold at every sample size at once.

Every method that takes `n` answers for a sample that looks like `x` but has n values. With
n = len(x) that is the sequence itself; with a larger n it is a forecast.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.seeds import MAX_SEEDS

Values = NDArray[np.float64]
Interval = tuple[float, float]

FIRST_LOOK = 8
# Skew moves the end of an interval by some standard deviations over n. On real runs, this many
# keep wrong support near alpha.
SKEW_ALLOWANCE = 20
OPEN: Interval = (-math.inf, math.inf)

_BETS = np.append(np.linspace(0.05, 0.95, 10), 1.0)
_LOG_WEIGHTS = np.log(np.append(np.full(10, 0.05), 0.5))


def mean_and_spread(x: Values) -> tuple[float, float]:
    """Mean and standard deviation (ddof 0), scaled first so that no square over- or underflows."""
    unit = math.ldexp(0.5, math.frexp(float(np.abs(x).max()))[1])
    scaled = x / unit
    mean = float(scaled.sum()) / len(x)
    deviations = scaled - mean
    return mean * unit, math.sqrt(float((deviations * deviations).sum()) / len(x)) * unit


def long_tail(x: Values) -> int:
    """-1 if the values are plainly skewed downwards, 1 if upwards, and otherwise 0.

    Plainly is by more than 1, and by three standard errors more than normal values would be.
    """
    (mean, spread), n = mean_and_spread(x), len(x)
    if n < FIRST_LOOK or not spread:
        return 0
    error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    skewness = float((((x - mean) / spread) ** 3).mean())
    return int(np.sign(skewness)) if abs(skewness) > max(1, 3 * error) else 0


def leans_out_of(region: Interval, x: Values) -> bool:
    """Whether a long tail points at a boundary. A sample has met too little of such a tail."""
    tail = long_tail(x)
    return bool(tail) and math.isfinite(region[tail > 0])


def t_width(n: int, alpha: float) -> float:
    """Half the t interval's width, in standard deviations; each end errs with chance alpha."""
    if n < FIRST_LOOK:
        return math.inf
    r = (n + 1) * math.exp((math.log(4 / (n + 1)) + 2 * math.log(alpha)) / n)
    return math.sqrt((n + 1 - r) / (r - 1)) if r > 1 else math.inf


def first(holds: Callable[[int], bool], start: int = 1) -> int | None:
    """The least n from `start` at which a condition that stays true begins to hold."""
    n = start + bisect_left(range(start, MAX_SEEDS + 1), True, key=holds)
    return n if n <= MAX_SEEDS else None


def lower_end(is_excluded: Callable[[float], bool], low: float, high: float) -> float:
    """Of the values between these that a test leaves possible, by bisection."""
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if is_excluded(middle) else (low, middle)
    return low


@dataclass(frozen=True)
class TSequence:
    """Wang and Ramdas's t confidence sequence with c = 1, for roughly normal values."""

    resolution: float = 0.0
    allows_for_skew: bool = False

    def _allowance(self, n: Any, tied: Any = 0) -> Any:
        """`tied` values lie on the sample's greatest or least.

        Many on such a ceiling say nothing of the tail below it, and count as one.
        """
        return self.allows_for_skew * SKEW_ALLOWANCE / (n - (tied - 1) * (4 * tied > n))

    def interval(self, x: Values, alpha: float, n: int) -> Interval:
        width = t_width(n, alpha)
        if self.allows_for_skew:
            tied = max(np.count_nonzero(x == end) for end in (x.min(), x.max()))
            width += float(self._allowance(n, tied * n // len(x)))
        if math.isinf(width):
            return OPEN
        mean, spread = mean_and_spread(x)
        return self._ends(mean, spread, width) if spread else OPEN

    def intervals(self, runs: Values, alpha: float) -> tuple[Values, Values]:
        """For each row, the ends after each of its values. NaN where the interval is open."""
        unit, counts = float(np.abs(runs).max()), np.arange(1, runs.shape[1] + 1)
        x = (runs - runs[:, :1]) / unit
        means = x.cumsum(axis=1) / counts
        spreads = np.sqrt(np.maximum((x * x).cumsum(axis=1) / counts - means * means, 0))
        widths = np.array([t_width(int(n), alpha) for n in counts])
        widths = widths + self._allowance(counts, np.maximum(*map(_tied_at_the_top, (runs, -runs))))
        spreads = np.where(spreads > 0, spreads * unit, np.nan)
        return self._ends(runs[:, :1] + means * unit, spreads, widths)

    def _ends(self, mean: Any, spread: Any, width: Any) -> tuple[Any, Any]:
        least = self.resolution / 2
        half = (np.maximum(spread, least) if np.ndim(spread) else max(spread, least)) * width
        return mean - half, mean + half

    def above(self, x: Values, point: float, alpha: float, n: int) -> bool:
        return self.interval(x, alpha, n)[0] > point

    def below(self, x: Values, point: float, alpha: float, n: int) -> bool:
        return self.interval(x, alpha, n)[1] < point

    def fewest_seeds(self, region: Interval, alpha: float) -> int | None:
        """The resolution sets a least width, and the interval has to fit in the region."""
        room = region[1] - region[0]
        return first(lambda n: math.isfinite(w := t_width(n, alpha)) and self.resolution * w < room)

    def trace(self, x: Values, alpha: float, counts: Sequence[int]) -> list[Interval]:
        """The interval after each of these numbers of seeds."""
        return [self.interval(x[:n], alpha, n) for n in counts]


def _tied_at_the_top(runs: Values) -> Any:
    """For each row, after each of its values: how many so far equal the greatest so far."""
    top = np.maximum.accumulate(runs, axis=1)
    count = (runs == top).cumsum(axis=1)
    is_new = np.diff(top, axis=1, prepend=-np.inf) > 0
    return count - np.maximum.accumulate(np.where(is_new, count - 1, 0), axis=1)


def _log_gains(z: Values, p: Values) -> Values:
    """What each bet on "mean > p" gains over all of z: a row for each p, a column for each bet."""
    with np.errstate(divide="ignore", over="ignore"):
        factors = 1 + _BETS[:, None] * (z / p[:, None, None] - 1)
        return np.asarray(np.log(factors).sum(axis=-1))


def _wins(gains: Values, alpha: float) -> NDArray[np.bool_]:
    return np.asarray(np.logaddexp.reduce(gains + _LOG_WEIGHTS, axis=-1) >= -math.log(alpha))


def _mean_exceeds(z: Values, p: float, alpha: float, n: int) -> bool:
    if p <= 0:
        return p < 0 or bool(z.any())
    if p >= 1:
        return False
    # Most looks end here, without a logarithm. Since log(1 + y) <= y - p y² / 2 for every y up to
    # 1 / p - 1, no bet gains more than lead² / (2 p squares).
    ahead = z - p
    lead, squares = float(ahead.sum()), float(np.einsum("i,i", ahead, ahead))
    if lead <= 0 or lead * lead * n / len(z) < -2 * p * squares * math.log(alpha):
        return False
    return bool(_wins(_log_gains(z, np.array([p])) * (n / len(z)), alpha)[0])


@dataclass(frozen=True)
class BettingSequence:
    """Waudby-Smith and Ramdas's betting confidence sequence, for any values within bounds."""

    low: float = 0.0
    high: float = 1.0

    def above(self, x: Values, point: float, alpha: float, n: int) -> bool:
        span = self.high - self.low
        return _mean_exceeds((x - self.low) / span, (point - self.low) / span, alpha, n)

    def below(self, x: Values, point: float, alpha: float, n: int) -> bool:
        return self._mirror().above(-x, -point, alpha, n)

    def interval(self, x: Values, alpha: float, n: int) -> Interval:
        return self._lower_end(x, alpha, n), 0.0 - self._mirror()._lower_end(-x, alpha, n)

    def fewest_seeds(self, region: Interval, alpha: float) -> int | None:
        """How many seeds support would take if each were as favourable as the bounds allow."""
        top, bottom = np.array([self.high]), np.array([self.low])
        return first(
            lambda n: (
                self.above(top, region[0], alpha, n) and self.below(bottom, region[1], alpha, n)
            )
        )

    def trace(self, x: Values, alpha: float, counts: Sequence[int]) -> list[Interval]:
        """The interval after each of these rising numbers of seeds, rounded outwards for a plot."""
        lows = self._lower_ends(x, alpha, counts)
        highs = self._mirror()._lower_ends(-x, alpha, counts)
        return [(low, -high) for low, high in zip(lows, highs, strict=True)]

    def _mirror(self) -> "BettingSequence":
        return BettingSequence(-self.high, -self.low)

    def _lower_end(self, x: Values, alpha: float, n: int) -> float:
        return lower_end(lambda point: self.above(x, point, alpha, n), self.low, self.high)

    def _lower_ends(self, x: Values, alpha: float, counts: Sequence[int]) -> list[float]:
        span, steps = self.high - self.low, 200
        grid = np.arange(1.0, steps) / steps
        gains, ends = np.zeros((len(grid), len(_BETS))), []
        for chunk in np.split((x - self.low) / span, counts)[:-1]:
            gains += _log_gains(chunk, grid)
            ends.append(self.low + span * int(_wins(gains, alpha).sum()) / steps)
        return ends
