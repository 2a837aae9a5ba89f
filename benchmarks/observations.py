"""Groups, folds, metrics and tasks with no true difference: wrong support, and the range's cover.

    python benchmarks/observations.py [DATA_SETS [WORD OF A DESIGN]]

A refutation is support of the opposite claim, so each data set counts as two tries.
"""

import sys
from collections.abc import Callable

import numpy as np

from pytest_claims import ClaimError, Session, across, metric, recorded

DATA_SETS = int(sys.argv[1]) if sys.argv[1:] else 2000
rng = np.random.default_rng(0)


def groups(count: int, spread: float, is_yes_or_no: bool) -> tuple:
    """Sizes are lognormal with this spread, and each group favours one side."""
    group = np.repeat(np.arange(count), np.ceil(rng.lognormal(2.5, spread, count)).astype(int))
    lean = rng.uniform(-0.4, 0.4, count)[group]
    a, b = (
        rng.random(len(group)) < 0.5 + x if is_yes_or_no else rng.normal(x, 0.2)
        for x in (lean, -lean)
    )
    rows = recorded({"passage": group, "a": a, "b": b}, group="passage")
    return rows["a"], rows["b"]


def folds(k: int, repeats: int) -> tuple:
    """Two thresholds on twin features of 200 rows."""
    y, scores = np.arange(200) % 2, {"a": [], "b": []}
    features = dict(zip(scores, rng.normal(size=(2, 200)) + y, strict=True))
    for fold_of in (rng.permutation(200) % k for _ in range(repeats)):
        for test in (fold_of == fold for fold in range(k)):
            for name, x in features.items():
                scores[name].append(np.mean((x[test] > x[~test].mean()) == y[test]))
    rows = recorded(scores, folds=k)
    return rows["a"], rows["b"]


def f1(y: np.ndarray, guess: np.ndarray) -> float:
    return 2 * np.count_nonzero(y & guess) / (np.count_nonzero(y) + np.count_nonzero(guess))


def f1_scores(rows: int, positives: int) -> tuple:
    y = rng.random(rows) < positives / rows
    wrong = np.where(y, 0.25, 0.25 * positives / (rows - positives))
    return tuple(metric(f1, y, y ^ (rng.random(rows) < wrong)) for _ in range(2))


def tasks(count: int, runs: int, statistic: str) -> tuple:
    """Tasks differ in level and in spread, and their runs are skewed."""
    levels = rng.lognormal(0, 1, count)
    return tuple(
        across(
            {n: level * rng.lognormal(0, 0.4, runs) for n, level in enumerate(levels)}, statistic
        )
        for _ in range(2)
    )


CASES: dict[str, Callable[[], tuple]] = {
    "5 equal groups": lambda: groups(5, 0, False),
    "8 unequal groups": lambda: groups(8, 1, False),
    "10 unequal groups, yes or no": lambda: groups(10, 1, True),
    "40 unequal groups": lambda: groups(40, 1, False),
    "10 folds": lambda: folds(10, 1),
    "10 times 10 folds": lambda: folds(10, 10),
    "F1, 40 rows, 20 positives": lambda: f1_scores(40, 20),
    "F1, 300 rows, 10 positives": lambda: f1_scores(300, 10),
    "F1, 1,000 rows, 30 positives": lambda: f1_scores(1000, 30),
    "mean of 2 tasks, 3 runs": lambda: tasks(2, 3, "mean"),
    "mean of 10 tasks, 3 runs": lambda: tasks(10, 3, "mean"),
    "IQM of 5 tasks, 3 runs": lambda: tasks(5, 3, "iqm"),
    "IQM of 2 tasks, 10 runs": lambda: tasks(2, 10, "iqm"),
    "IQM of 26 tasks, 3 runs": lambda: tasks(26, 3, "iqm"),
}

print("| Design | Wrongly supported | The range covers | Refused |\n|---|--:|--:|--:|")
for name, make in CASES.items():
    if sys.argv[2:] and sys.argv[2] not in name:
        continue
    wrong = covered = refused = 0
    with Session() as session:
        for number in range(DATA_SETS):
            try:
                check = session.claim(f"Data set {number}.").greater(*make())
            except ClaimError:
                refused += 1
                continue
            wrong += check.verdict != "inconclusive"
            covered += check.range[0] <= 0 <= check.range[1]
    judged = max(DATA_SETS - refused, 1)
    shares = f"{wrong / 2 / judged:.2%} | {covered / judged:.1%} | {refused / DATA_SETS:.0%}"
    print(f"| {name} | {shares} |", flush=True)
