"""Good AUCs, a task that dominates, quantiles and macro-F1: wrong verdicts, and the range's cover.

    python benchmarks/scores.py [DATA_SETS [WORD OF A DESIGN]]

Each data set is tested against its true value, at an alpha of 0.1%. "Too high" is wrong support for
`greater`, and "too low" for `less`. The shares are of the data sets that were not refused.

Calling `roc_auc_score` 301 times for each of 20,000 data sets would take days. So what leaving out
each lot does to an AUC is computed in closed form, and handed to the plugin's own rule. The first
data sets of each design also go through `claim.greater`, which must give the same intervals.
Likewise, a quantile is computed on all its subsets of rows at once.
"""

import math
import sys
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import f1_score, roc_auc_score

from pytest_claims import ClaimError, Quantity, Session, metric, recorded
from pytest_claims.checks.on_rows.smoothness import is_moved_by_too_few_rows
from pytest_claims.rules.estimate import Estimate, LeaveOutShifts, freedom_of
from pytest_claims.rules.fixed import TTest
from pytest_claims.rules.jackknife import lot_of_each_row
from pytest_claims.rules.medians import estimate_from_halves, random_halves
from pytest_claims.rules.scores import Score

DATA_SETS = int(sys.argv[1]) if sys.argv[1:] else 20_000
ALPHA = 0.001
ROUNDING = 1e-15
COMPARED_WITH_A_CHECK = 2


class DataSet(NamedTuple):
    """One draw of a design: its estimate, and a way to make the sides of the same check."""

    estimate: Estimate
    truth: float
    sides: Callable[[], list[Quantity | float]]
    # For a quantile, the plain jackknife's estimate, which tells whether too few rows move it.
    plain: Estimate | None = None


@cache
def layout_of(rows: int) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """Return each row's lot, the degrees of freedom, and both rows of each pair within a lot."""
    lots = lot_of_each_row(rows, None)
    own, other = np.nonzero(lots[:, None] == lots)
    return lots, freedom_of(lots), own[own != other], other[own != other]


def auc_of(key: Hashable, is_positive: np.ndarray, scores: np.ndarray) -> Score:
    """Compute an AUC and its value without each lot, by counting the pairs that a lot is in."""
    lots, freedom, own, other = layout_of(len(scores))
    count = lots.max() + 1
    positives, negatives = scores[is_positive], scores[~is_positive]
    wins = np.empty(len(scores))
    wins[is_positive] = np.searchsorted(np.sort(negatives), positives)
    wins[~is_positive] = len(positives) - np.searchsorted(np.sort(positives), negatives)
    # A pair within one lot has been counted for both of its rows.
    is_won = is_positive[own] & ~is_positive[other] & (scores[own] > scores[other])
    twice = np.bincount(lots[own[is_won]], minlength=count)
    all_wins = wins[is_positive].sum()
    value = all_wins / len(positives) / len(negatives)
    positives_left = len(positives) - np.bincount(lots, is_positive)
    negatives_left = len(negatives) - np.bincount(lots, ~is_positive)
    without = (all_wins - np.bincount(lots, wins) + twice) / positives_left / negatives_left
    return Score.with_guessed_limits(
        Estimate(value, {key: LeaveOutShifts(without - value, freedom)})
    )


def scores_with(auc: float, is_positive: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return noise + is_positive * math.sqrt(2) * ndtri(auc)


def one_auc(auc: float, positives: int, rows: int) -> DataSet:
    labels = np.arange(rows) < positives
    scores = scores_with(auc, labels, rng.normal(size=rows))
    return DataSet(
        auc_of(0, labels, scores), auc, lambda: [metric(roc_auc_score, labels, scores), 0]
    )


def paired_aucs(aucs: tuple[float, float], positives: int, rows: int, shared: float) -> DataSet:
    """Two models score the same rows, and have the share `shared` of their noise in common."""
    labels = np.arange(rows) < positives
    common = math.sqrt(shared) * rng.normal(size=rows)
    noises = common + math.sqrt(1 - shared) * rng.normal(size=(2, rows))
    both = [scores_with(auc, labels, noise) for auc, noise in zip(aucs, noises, strict=True)]
    return DataSet(
        auc_of(0, labels, both[0]) - auc_of(0, labels, both[1]),
        aucs[0] - aucs[1],
        lambda: [metric(roc_auc_score, labels, scores) for scores in both],
    )


def independent_aucs(aucs: tuple[float, float], positives: tuple[int, int]) -> DataSet:
    """Each model has a test set of its own, with 200 negatives."""
    labels = [np.arange(count + 200) < count for count in positives]
    first, second = (
        (own, scores_with(auc, own, rng.normal(size=len(own))))
        for auc, own in zip(aucs, labels, strict=True)
    )
    return DataSet(
        auc_of(0, *first) - auc_of(1, *second),
        aucs[0] - aucs[1],
        lambda: [metric(roc_auc_score, *first), metric(roc_auc_score, *second)],
    )


def tasks(runs: int, dominance: float) -> DataSet:
    """The runs of one of 26 tasks vary `dominance` times as much as those of the others."""
    values = rng.normal(size=(26, runs))
    values[0] *= dominance
    shifts = (values.mean(axis=1, keepdims=True) - values) / (runs - 1) / len(values)
    samples = {task: LeaveOutShifts(own, runs - 1) for task, own in enumerate(shifts)}
    rows = {"task": np.arange(values.size) // runs, "score": values.ravel()}
    return DataSet(
        Estimate(values.mean(), samples), 0.0, lambda: [recorded(rows)["score"].across("task"), 0]
    )


@cache
def subsets_of(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of the rows that are kept without each lot, and those in each half."""
    lots = lot_of_each_row(rows, None)
    count = lots.max() + 1
    without_each = [np.flatnonzero(lots != lot) for lot in range(count)]
    in_halves = [np.flatnonzero(half[lots]) for half in random_halves(count)]
    return np.array(without_each), np.array(in_halves)


def quantile_of(values: np.ndarray, share: float) -> tuple[Estimate, Score]:
    """Estimate a quantile by halves, and by the plain jackknife."""

    def on_each(subsets: np.ndarray) -> np.ndarray:
        """Equals `np.quantile` along each subset, which takes several times as long."""
        ordered = np.sort(values[subsets], axis=1)
        below, fraction = divmod((subsets.shape[1] - 1) * share, 1)
        return ordered[:, int(below)] * (1 - fraction) + ordered[:, int(below) + 1] * fraction

    without_each, in_halves = subsets_of(len(values))
    value = np.quantile(values, share)
    shifts = LeaveOutShifts(on_each(without_each) - value, len(without_each) - 1)
    plain = Score.with_guessed_limits(Estimate(value, {0: shifts}))
    return estimate_from_halves(plain, on_each(in_halves), rows_per_group=1), plain


def one_quantile(share: float, rows: int, shape: Callable) -> DataSet:
    """`shape` turns normal values into those of the design, and keeps their order."""
    values = shape(rng.normal(size=rows))
    estimate, plain = quantile_of(values, share)
    truth = shape(ndtri(share))
    return DataSet(estimate, truth, lambda: [metric(np.quantile, values, q=share), 0], plain)


def paired_medians(rows: int, shape: Callable) -> DataSet:
    """Two sides have half of their noise in common, and the second is twice as large."""
    noises = (rng.normal(size=rows) + rng.normal(size=(2, rows))) / math.sqrt(2)
    both = [shape(noises[0]), 2 * shape(noises[1])]
    first, plain_first = quantile_of(both[0], 0.5)
    second, plain_second = quantile_of(both[1], 0.5)
    return DataSet(
        first - second,
        -shape(0.0),
        lambda: [metric(np.median, values) for values in both],
        plain_first - plain_second,
    )


DESIGNS: dict[str, Callable[[], DataSet]] = {
    **{
        f"AUC {auc}, {positives} positives of {rows}": partial(one_auc, auc, positives, rows)
        for positives, rows in ((20, 200), (212, 569))
        for auc in (0.8, 0.99)
    },
    "AUC 0.9, 20 positives of 200": partial(one_auc, 0.9, 20, 200),
    "AUC 0.95, 20 positives of 1,000": partial(one_auc, 0.95, 20, 1000),
    "paired, 0.99 and 0.95, 20 of 200": partial(paired_aucs, (0.99, 0.95), 20, 200, 0.5),
    "paired, 0.99 and 0.99, 212 of 569": partial(paired_aucs, (0.99, 0.99), 212, 569, 0.5),
    "independent, 0.99 and 0.9, 20 and 30": partial(independent_aucs, (0.99, 0.9), (20, 30)),
    **{
        f"26 tasks, {runs} runs, one {times} times as noisy": partial(tasks, runs, times)
        for runs, times in ((2, 25), (2, 300), (3, 25))
    },
}
for kind, shape in {"normal": np.positive, "lognormal": np.exp}.items():
    for size in (30, 200, 600):
        DESIGNS[f"median, {size} {kind} rows"] = partial(one_quantile, 0.5, size, shape)
        DESIGNS[f"paired medians, {size} {kind} rows"] = partial(paired_medians, size, shape)
    for size in (200, 600):
        DESIGNS[f"95th percentile, {size} {kind} rows"] = partial(one_quantile, 0.95, size, shape)


def compare_with_a_check(data: DataSet, interval: tuple[float, float]) -> None:
    with Session() as session:
        check = session.claim("It is above its true value.").greater(*data.sides(), by=data.truth)
    np.testing.assert_allclose(check.interval, interval, rtol=1e-6)
    np.testing.assert_allclose(check.range, data.estimate.range(0.95), rtol=1e-6)


def row_of(draw: Callable[[], DataSet]) -> str:
    judged = too_high = too_low = covered = 0
    for _ in range(DATA_SETS):
        data = draw()
        estimate, truth = data.estimate, data.truth
        plain = data.plain or estimate
        is_a_score = isinstance(plain, Score)
        if is_a_score and is_moved_by_too_few_rows(plain, ROUNDING, has_continuous_column=True):
            continue
        judged += 1
        # No interval is narrower than the estimate's reach, so most data sets need no test.
        below, above = estimate.distances_to_ends(ALPHA)
        needs_comparing = judged <= COMPARED_WITH_A_CHECK
        if needs_comparing or not estimate.value - below < truth < estimate.value + above:
            greater = TTest((truth, math.inf), ALPHA).conclude_estimate(estimate, ROUNDING)
            less = TTest((-math.inf, truth), ALPHA).conclude_estimate(estimate, ROUNDING)
            too_high += greater.verdict == "supported"
            too_low += less.verdict == "supported"
            if needs_comparing:
                compare_with_a_check(data, greater.interval)
        low, high = estimate.range(0.95)
        covered += low <= truth <= high
    shares = f"{too_high / judged:.2%} | {too_low / judged:.2%} | {covered / judged:.1%}"
    return f"{shares} | {1 - judged / DATA_SETS:.1%}"


def macro_f1(labels: np.ndarray, guesses: np.ndarray) -> float:
    """Equals scikit-learn's, which takes a hundred times as long."""
    classes = max(labels.max(), guesses.max()) + 1
    hits = np.bincount(labels[labels == guesses], minlength=classes)
    sizes = np.bincount(labels, minlength=classes) + np.bincount(guesses, minlength=classes)
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def row_of_macro_f1(classes: int) -> str:
    """Classes follow Zipf's law. Three rows in ten get a guess drawn from that law instead."""
    shares = 1 / np.arange(1, classes + 1)
    shares /= shares.sum()
    truth = np.mean(0.7 + 0.3 * shares)  # each class's precision, its recall, and so its F1
    data_sets = min(DATA_SETS, 400)
    covered = plainly_covered = refused = 0
    with Session() as session:
        for number in range(data_sets):
            labels, drawn = rng.choice(classes, (2, 3000), p=shares)
            guesses = np.where(rng.random(3000) < 0.7, labels, drawn)
            if number < COMPARED_WITH_A_CHECK:
                theirs = f1_score(labels, guesses, average="macro")
                np.testing.assert_allclose(macro_f1(labels, guesses), theirs)
            try:
                check = session.claim(f"Set {number}.").measure(metric(macro_f1, labels, guesses))
            except ClaimError:
                refused += 1
                continue
            covered += check.range[0] <= truth <= check.range[1]
            plainly_covered += abs(check.mean - truth) <= 1.97 * check.basis.error
    judged = data_sets - refused
    cover = f"{covered / judged:.1%} ({plainly_covered / judged:.1%} with no correction)"
    return f" |  | {cover} | {refused / data_sets:.1%}"


rows = {name: partial(row_of, draw) for name, draw in DESIGNS.items()}
for classes in (200, 10):
    rows[f"macro-F1, 3,000 rows of {classes} classes"] = partial(row_of_macro_f1, classes)

print("| Design | Too high | Too low | The range covers | Refused |\n|---|--:|--:|--:|--:|")
for name, row in rows.items():
    if not sys.argv[2:] or sys.argv[2] in name:
        rng = np.random.default_rng(0)  # so that a design gives the same figures when run alone
        print(f"| {name} | {row()} |", flush=True)
