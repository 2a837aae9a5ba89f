"""Measures wrong support and the range's cover for rows in time that have no true gain.

    python benchmarks/rows_in_time.py [DATA_SETS]

Each row keeps a share of the last one, its memory, plus noise. The periods, the estimate and the
tests are the plugin's own, called without a table or a session around them to save time. The first
data sets of each case also go through `recorded`, which must give the same verdict and range.
"""

import math
import sys
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import signal, special

from pytest_claims import Session, recorded
from pytest_claims.checks.on_rows.streaks import thinned
from pytest_claims.frames.groups.periods import periods_of
from pytest_claims.rules.estimate import Estimate
from pytest_claims.rules.fixed import BinomialTest, TTest
from pytest_claims.rules.ranges import exact_share_interval

ALPHA = 0.001
LEVEL = 0.95
THROUGH_RECORDED = 50


class Case(NamedTuple):
    """A kind of data set. With a `share`, each row is a yes with that chance."""

    rows: int
    memory: float
    share: float | None = None


class Outcome(NamedTuple):
    """What a check says of one data set."""

    is_supported: bool
    range: tuple[float, float]


CASES = [
    *(Case(rows, memory) for rows in (730, 200) for memory in (0.9, 0.95)),
    *(Case(730, 0.95, share) for share in (0.5, 0.8, 0.95)),
]


def draw(case: Case, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(size=case.rows)
    noise[1:] *= math.sqrt(1 - case.memory**2)  # so that every row has a variance of 1
    values = signal.lfilter([1], [1, -case.memory], noise)
    if case.share is None:
        return values
    return (values < special.ndtri(case.share)).astype(float)


def judge_mean(values: np.ndarray, periods: np.ndarray | None, truth: float) -> Outcome:
    estimate = Estimate.of_mean("rows", values, periods)
    found = TTest((truth, math.inf), ALPHA).conclude_estimate(estimate, 0.0)
    return Outcome(found.verdict == "supported", estimate.range(LEVEL))


@cache
def judge_exactly(hits: int, count: int, share: float) -> Outcome:
    values = (np.arange(count) < hits).astype(float)
    found = BinomialTest(share, ALPHA).conclude(values, 0.0)
    return Outcome(found.verdict == "supported", exact_share_interval(hits, count, (1 - LEVEL) / 2))


def judge_share(values: np.ndarray, periods: np.ndarray, share: float) -> Outcome:
    fewer = thinned(values, periods, ALPHA)
    is_exactly_supported, (low, high) = judge_exactly(round(fewer.sum()), len(fewer), share)
    if values.all():
        return Outcome(is_exactly_supported, (low, high))
    by_periods = judge_mean(values, periods, share)
    widest = max(min(low, by_periods.range[0]), 0), min(max(high, by_periods.range[1]), 1)
    return Outcome(is_exactly_supported and by_periods.is_supported, widest)


def confirm_by_recorded(session: Session, case: Case, values: np.ndarray, outcome: Outcome) -> None:
    column = recorded({"day": range(case.rows), "value": values}, time="day")["value"]
    claim = session.claim(f"{case}, starting at {values[:9]} and summing to {values.sum()}.")
    if case.share is None:
        check = claim.greater(column, 0, alpha=ALPHA)
    else:
        check = claim.usually(column == 1, share=case.share, alpha=ALPHA)
    assert (check.verdict == "supported") == outcome.is_supported
    assert np.allclose(check.range, outcome.range)


def summary(outcomes: list[Outcome], truth: float) -> str:
    wrong = np.mean([outcome.is_supported for outcome in outcomes])
    covers = np.mean([outcome.range[0] <= truth <= outcome.range[1] for outcome in outcomes])
    return f"{wrong:.2%} | {covers:.1%}"


def measure(case: Case, data_sets: int) -> str:
    """Give the case's row of the table."""
    rng = np.random.default_rng(0)
    periods = periods_of(np.arange(case.rows))
    truth = case.share or 0.0
    judge = judge_mean if case.share is None else judge_share
    by_rows, by_periods = [], []
    with Session() as session:
        for number in range(data_sets):
            values = draw(case, rng)
            by_rows.append(judge_mean(values, None, truth))
            by_periods.append(judge(values, periods, truth))
            if number < THROUGH_RECORDED:
                confirm_by_recorded(session, case, values, by_periods[-1])
    kind = "numbers" if case.share is None else f"yes or no, {case.share:.0%} yes"
    results = f"{summary(by_periods, truth)} | {summary(by_rows, truth)}"
    return f"| {case.rows} {kind} | {case.memory} | {results} |"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print("| Rows | Memory | Wrong with `time=` | Covers | Wrong by a t test on rows | Covers |")
    print("|---|--:|--:|--:|--:|--:|")
    for each in CASES:
        print(measure(each, count), flush=True)
