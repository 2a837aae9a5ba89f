"""Do a check's values suit its rule? One verdict sees too few seeds to tell; many nights do."""

import math
from typing import NamedTuple

import numpy as np

from pytest_claims.record import Check
from pytest_claims.rules.sequences import Values, mean_and_spread

MIN_VALUES = 100
TOO_WRONG = 10  # times alpha
RESAMPLES = 2000
_MIN_WRONG = 10  # resamples: with a tiny alpha, fewer may be chance
_MAX_SEEDS = 256  # a sample that has met its outliers is seldom wrong any more
_FAR = 6  # deviations of the middle 80% of the values
_MIDDLE_WIDTH = 2.563  # of normal values, in deviations


class Wrong(NamedTuple):
    """How often the rule gives its commoner wrong verdict, with the true mean on a boundary."""

    rate: float
    verdict: str
    is_too_often: bool


class Outliers(NamedTuple):
    """Seeds whose values lie far from the usual one."""

    seeds: list[int]  # the farthest first
    usual: float


def outliers(check: Check, by_seed: dict[int, float]) -> Outliers | None:
    if check.is_share or check.yes_or_no or len(by_seed) < MIN_VALUES:
        return None
    low, usual, high = map(float, np.quantile(list(by_seed.values()), [0.1, 0.5, 0.9]))
    far = _FAR * max((high - low) / _MIDDLE_WIDTH, check.resolution or 0)
    seeds = [seed for seed, value in by_seed.items() if abs(value - usual) > far]
    seeds.sort(key=lambda seed: -abs(by_seed[seed] - usual))
    return Outliers(seeds, usual) if seeds else None


def wrong_verdicts(check: Check, values: Values) -> Wrong | None:
    """Only for the t rule: the betting rule keeps its alpha on any values."""
    rule = check.sequential_rule()
    if not (rule and check.rule == "t" and check.max_seeds) or len(values) < MIN_VALUES:
        return None
    if rule.is_stuck(values):
        return None
    shape = RESAMPLES, min(check.max_seeds, _MAX_SEEDS)
    noise = np.random.default_rng(0).choice(values - mean_and_spread(values)[0], shape)
    counts = [
        (int(found.sum()), verdict)
        for boundary in filter(math.isfinite, rule.region)
        for verdict, found in rule.verdicts_of_runs(boundary + noise).items()
    ]
    count, verdict = max(counts, default=(0, "supported"))
    limit = max(TOO_WRONG * rule.alpha * RESAMPLES, _MIN_WRONG)
    return Wrong(count / RESAMPLES, verdict, count > limit)
