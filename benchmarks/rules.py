"""Seeds to a verdict, and wrong verdicts, for "the mean is above 0" at alpha 0.001.

The rules are applied to many runs at once here. A sample of each batch also goes through the
plugin's own rule, which must stop at the same seed.
"""

import math
from collections.abc import Callable

import numpy as np
from default_rule import rule_of, with_resolution
from scipy import stats

from pytest_claims.rules.sequences import BettingSequence
from pytest_claims.rules.verdicts import SequentialRule

ALPHA, BUDGET = 0.001, 256
N = np.arange(1, BUDGET + 1)
rng = np.random.default_rng(0)


def lognormal(sigma: float, shape: tuple[int, int]) -> np.ndarray:
    """With the long tail below, where it does harm."""
    return (stats.lognorm.mean(sigma) - rng.lognormal(0, sigma, shape)) / stats.lognorm.std(sigma)


def diverging(shape: tuple[int, int]) -> np.ndarray:
    """One run in twenty loses 80 times the usual spread."""
    return (rng.normal(size=shape) - 80 * (rng.random(shape) < 0.05) + 4) / math.sqrt(305)


# name: (values with mean 0 and standard deviation 1, resolution)
DATA: dict[str, tuple[Callable[[tuple[int, int]], np.ndarray], float]] = {
    "normal": (lambda shape: rng.normal(size=shape), 0),
    "discrete": (lambda shape: rng.binomial(4, 0.5, shape) - 2.0, 1),
    "lognormal(0.5)": (lambda shape: lognormal(0.5, shape), 0),
    "lognormal(1)": (lambda shape: lognormal(1, shape), 0),
    "diverging": (diverging, 0),
}
SHARE = SequentialRule(BettingSequence(), (0.5, math.inf), ALPHA, needs_spread=False)


def moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = x.cumsum(axis=1) / N
    spread = np.sqrt(np.maximum((x**2).cumsum(axis=1) / N - mean**2, 0))
    return mean, np.where(np.maximum.accumulate(x, 1) > np.minimum.accumulate(x, 1), spread, np.nan)


def confirm(test: SequentialRule, x: np.ndarray, supported: np.ndarray) -> None:
    for row, flags in zip(x[:5], supported, strict=False):
        assert [test.verdict(row[:n]) == "supported" for n in N] == flags.tolist()


T_RULES = {
    "Two sides": rule_of(against_a_number=False),
    "Two sides, `min_seeds=8`": rule_of(against_a_number=False, min_seeds=8),
    "A number": rule_of(against_a_number=True),
    "A number, `min_seeds=8`": rule_of(against_a_number=True, min_seeds=8),
}


def t_rule(rule: SequentialRule, x: np.ndarray, resolution: float) -> np.ndarray:
    """Without the allowance that two sides get once their sample is plainly skewed."""
    rule = with_resolution(rule, resolution)
    supported = (rule.sequence.running_intervals(x, ALPHA)[0] > 0) & (
        rule.seeds_before_support <= N
    )
    confirm(rule, x, supported)
    return supported


def peeking(x: np.ndarray) -> np.ndarray:
    """A one-sided t-test after every seed from the 8th."""
    mean, spread = moments(x)
    return (mean * np.sqrt(N - 1) > stats.t.isf(ALPHA, N - 1) * spread) & (N >= 8)


HITS_NEEDED = [
    next(
        (k for k in range(n // 2, n + 1) if SHARE.verdict(1.0 * (N[:n] <= k)) == "supported"), n + 1
    )
    for n in N
]


def usually(hits: np.ndarray) -> np.ndarray:
    supported = hits.cumsum(axis=1) >= HITS_NEEDED
    confirm(SHARE, 1.0 * hits, supported)
    return supported


def seeds(supported: np.ndarray) -> str:
    return f"{np.where(supported.any(axis=1), supported.argmax(axis=1) + 1, BUDGET).mean():.1f}"


def main() -> None:
    header = f"{' | '.join(T_RULES)} | `usually` | Peeking |\n|---|{'--:|' * (len(T_RULES) + 2)}"
    print(f"| Distance | {header}")
    for d in (0.5, 1, 2, 4):
        x = rng.normal(d, 1, (4000, BUDGET))
        found = [*(t_rule(rule, x, 0) for rule in T_RULES.values()), usually(x > 0), peeking(x)]
        print(f"| {d} | {' | '.join(map(seeds, found))} |")
    print(f"\n| Data | {header}")
    for name, (draw, resolution) in DATA.items():
        rates = []
        for _ in range(5):
            x = draw((10_000, BUDGET))
            wrong = [t_rule(rule, x, resolution) for rule in T_RULES.values()]
            # `usually` speaks of the median, so that is where its boundary lies.
            wrong += [usually(x > np.median(x)), peeking(x)]
            rates.append([flags.any(axis=1).mean() for flags in wrong])
        print(f"| {name} | {' | '.join(f'{rate:.2%}' for rate in np.mean(rates, axis=0))} |")


if __name__ == "__main__":
    main()
