"""How good the quoted sizes are: the 95% range after an early stop, and a table's bold cells."""

import numpy as np
from default_rule import rule_of

from pytest_claims.rules.best import CheckSample, unbeaten
from pytest_claims.rules.ranges import mean_range

RUNS, TABLES, BUDGET = 4000, 20_000, 512
rng = np.random.default_rng(0)


def after_an_early_stop(d: float) -> str:
    """The true mean is d standard deviations above the margin."""
    rule, samples = rule_of(against_a_number=False), []
    for x in rng.normal(d, 1, (RUNS, BUDGET)):
        samples.append(
            x[
                : next(
                    (n for n in range(rule.seeds_before_support, BUDGET) if rule.verdict(x[:n])),
                    BUDGET,
                )
            ]
        )
    covered = np.mean([low < d < high for low, high in (mean_range(x, 0.95) for x in samples)])
    excess = np.mean([x.mean() for x in samples]) / d - 1
    return f"| {d:g} | {np.mean(list(map(len, samples))):.0f} | {covered:.1%} | {excess:+.0%} |"


def best_row_is_bold(rows: int, seeds: int) -> float:
    """All rows tie, which is the hardest case for the one that counts as the best."""
    tables = rng.normal(size=(TABLES // rows, rows, seeds))
    # Any of them may count as the best, so each table gives one try for each row.
    return np.mean([unbeaten([CheckSample(x, "seeds") for x in table], 0.95) for table in tables])


if __name__ == "__main__":
    print("| d | Seeds | The 95% range covers | Distance from the margin |\n|--:|--:|--:|--:|")
    for d in (0.5, 1, 2, 4, 10):
        print(after_an_early_stop(d), flush=True)
    print("\n| Rows that tie | 3 seeds | 10 seeds | 30 seeds |\n|--:|--:|--:|--:|")
    for rows in (2, 5, 20):
        shares = (f"{best_row_is_bold(rows, seeds):.1%}" for seeds in (3, 10, 30))
        print(f"| {rows} | {' | '.join(shares)} |", flush=True)
