"""Did an effect move between two runs?

A check stops as soon as it is decided, so its whole sample is biased and a fixed-size test of it
would raise false alarms. The first k seeds are not: their values don't depend on when the check
stopped. So the test reads the first 8, 16, 32, ... seeds, the most that both runs have, and these
sizes get a half, a quarter, an eighth, ... of alpha. Whichever size is used, the sum is the bound.
"""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from pytest_claims.record import Check, as_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.sequences import FIRST_LOOK, Interval, Values, mean_and_spread

# For all checks of one comparison together. With the drifts' share it is half of 1 in 100, and the
# other half is left for verdicts that get worse by chance.
FALSE_ALARMS = 0.004

# On the same seeds the smallest change is significant. Below this share of the seeds' own spread,
# or of a published figure's tolerance, it is put down to rounding.
_NEGLIGIBLE = 0.01


def count_tests(checks: Iterable[Check]) -> int:
    """Among how many a comparison's allowance of false alarms is shared."""
    return max(sum(check.verb != "reproduces" for check in checks), 1)


def is_paired(old: Check, new: Check) -> bool:
    shared = min(len(old.seeds), len(new.seeds))
    return old.seeds[:shared] == new.seeds[:shared]


def has_moved(old: Check, new: Check, tests: int) -> bool:
    """Of two checks on one scale, each with an estimate."""
    alpha = FALSE_ALARMS / tests
    if new.verb == "reproduces":
        low, high = new.region
        tolerance = ((high or 0) - (low or 0)) / 2
        change = abs((new.mean or 0) - (old.mean or 0))
        return sorted(old.seeds) == sorted(new.seeds) and change > _NEGLIGIBLE * tolerance
    if old.rows or new.rows:  # a table's rows have no order, and may not all be in the record
        (low, high), (new_low, new_high) = _wide_interval(old, alpha), _wide_interval(new, alpha)
        return new_low > high or new_high < low
    shared = min(len(old.numbers), len(new.numbers))
    test = _paired_p if is_paired(old, new) else _unpaired_p
    if (
        not (old.rule or new.rule) and shared > 1
    ):  # neither stopped by its values, so all of them count
        return test(np.array(old.numbers[:shared]), np.array(new.numbers[:shared]), new) < alpha
    if shared < FIRST_LOOK:
        return False
    look = (shared // FIRST_LOOK).bit_length()
    size = FIRST_LOOK * 2 ** (look - 1)
    before, after = np.array(old.numbers[:size]), np.array(new.numbers[:size])
    return test(before, after, new) < alpha / (1 << look)


def _wide_interval(check: Check, alpha: float) -> Interval:
    """Its range, widened to the share of the comparison's alpha that each of four ends may use."""
    if None in check.range:
        return as_interval(check.range)
    if check.is_share and not check.basis:
        return ranges.binomial_ends(check.hits, check.size, alpha / 4)
    (low, high), mean = as_interval(check.range), check.mean or 0.0
    freedom: float = max(min(check.rows.counts if check.rows else [check.size]) - 1, 1)
    freedom = (check.basis and check.basis.freedom) or freedom
    quoted, wanted = (ranges.t_quantile(freedom, p) for p in ((1 - check.level) / 2, alpha / 4))
    half = (high - low) / 2 * wanted / quoted
    return mean - half, mean + half


def _paired_p(before: Values, after: Values, check: Check) -> float:
    from scipy.special import bdtr

    changes = after - before
    mean, spread = mean_and_spread(changes)
    level, spread_before = mean_and_spread(before)
    if abs(mean) <= max(_NEGLIGIBLE * spread_before, 1e-12 * abs(level)):
        return 1.0
    if check.is_share or check.bounds:  # the sign test
        up, down = int((changes > 0).sum()), int((changes < 0).sum())
        return float(2 * bdtr(min(up, down), up + down, 0.5))
    return _t_p(mean, spread, len(changes), samples=1, resolution=check.resolution)


def _unpaired_p(before: Values, after: Values, check: Check) -> float:
    if check.is_share:
        return _fisher_p(int(before.sum()), int(after.sum()), len(before))
    if check.bounds:
        from scipy.stats import mannwhitneyu

        return float(mannwhitneyu(before, after).pvalue)
    (old_mean, old_spread), (new_mean, new_spread) = map(mean_and_spread, (before, after))
    spread = math.hypot(old_spread, new_spread) / math.sqrt(2)
    return _t_p(new_mean - old_mean, spread, len(before), samples=2, resolution=check.resolution)


def _t_p(change: float, spread: float, size: int, samples: int, resolution: float | None) -> float:
    """Student's two-sided test, for one sample of differences or two samples of one size."""
    from scipy.special import stdtr

    error = max(spread, (resolution or 0) / 2) * math.sqrt(samples / (size - 1))
    if not error:
        return 0.0 if change else 1.0
    return float(2 * stdtr(samples * (size - 1), -abs(change) / error))


@cache
def _fisher_p(old_hits: int, new_hits: int, size: int) -> float:
    from scipy.stats import fisher_exact

    return float(fisher_exact([[old_hits, size - old_hits], [new_hits, size - new_hits]]).pvalue)
