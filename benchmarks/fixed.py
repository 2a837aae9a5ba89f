"""How often each fixed-size rule supports a claim that sits on its boundary, on normal data."""

import math

import numpy as np
from scipy.stats import binom

from pytest_claims.rules.fixed import BinomialTest, TTest

RUNS, ALPHAS = 50_000, (0.05, 0.001)
rng = np.random.default_rng(0)


def row(name: str, rates: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{rate:.2%}' for rate in rates)} |")


def simulated(name: str, conclude) -> None:
    rules = [TTest((0, math.inf), alpha) for alpha in ALPHAS]
    wrong = [sum(conclude(rule).verdict == "supported" for _ in range(RUNS)) for rule in rules]
    row(name, [count / RUNS for count in wrong])


def exact(n: int, alpha: float) -> float:
    rule = BinomialTest(0.5, alpha)
    verdicts = [rule.conclude(np.arange(n) < hits, 0).verdict for hits in range(n + 1)]
    return sum(binom.pmf(k, n, 0.5) for k, v in enumerate(verdicts) if v == "supported")


for n in (2, 5):
    simulated(f"t, {n} runs", lambda rule, n=n: rule.conclude(rng.normal(size=n), 0))
row("binomial, 30 runs (exact)", [exact(30, alpha) for alpha in ALPHAS])
for n, m, spread in [(3, 30, 0.25), (3, 30, 1), (3, 30, 4), (3, 4, 4), (3, 3, 4), (10, 10, 4)]:
    simulated(
        f"Welch, {n} against {m}, spreads {spread}:1",
        lambda rule, n=n, m=m, spread=spread: rule.compare(
            rng.normal(0, spread, n), rng.normal(size=m), 0
        ),
    )
