"""The time of comparing two F1 scores, beside scipy's bootstrap, and how it and across grow."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import f1_score

from pytest_claims import Session, metric, recorded

rng = np.random.default_rng(0)


def answers(rows: int) -> list[np.ndarray]:
    y = rng.random(rows) < 0.2
    return [y, y ^ (rng.random(rows) < 0.1), y ^ (rng.random(rows) < 0.12)]


def two_scores(rows: int) -> Callable[[], object]:
    y, new, old = answers(rows)
    return lambda: claim.greater(metric(f1_score, y, new), metric(f1_score, y, old))


def two_iqms(tasks: int) -> Callable[[], object]:
    columns = {
        "task": np.arange(5 * tasks) // 5,
        "a": rng.random(5 * tasks),
        "b": rng.random(5 * tasks),
    }
    return lambda: claim.greater(*(recorded(columns)[side].across("task", "iqm") for side in "ab"))


def seconds(fn: Callable[[], object]) -> float:
    started = time.process_time()
    fn()
    return time.process_time() - started


def megabytes(fn: Callable[[], object]) -> float:
    tracemalloc.start()
    fn()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def difference(y: np.ndarray, new: np.ndarray, old: np.ndarray) -> float:
    return f1_score(y, new) - f1_score(y, old)


with Session() as session:
    claim = session.claim("The first is better.")
    two_iqms(10)()  # for the imports
    for noun, make, size in (("rows", two_scores, 10_000), ("tasks", two_iqms, 1000)):
        for count in (size, 10 * size):
            fn = make(count)
            print(f"{count:,} {noun}: {seconds(fn):.2f} s, {megabytes(fn):.1f} MB", flush=True)
theirs = seconds(
    lambda: bootstrap(answers(10_000), difference, paired=True, vectorized=False, batch=100)
)
print(f"scipy.stats.bootstrap on 10,000 rows: {theirs:.0f} s")
