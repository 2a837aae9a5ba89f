"""The whole columns that a check's metrics get, and their estimates."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.checks.on_rows.estimates import refuse_too_few_groups
from pytest_claims.checks.on_rows.recorded_check import noun_of
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames import grouping, pairing
from pytest_claims.frames.frame import Chooser
from pytest_claims.frames.reading import ChosenColumn, read_column
from pytest_claims.quantities.quantity import Evaluator, Summary
from pytest_claims.quantities.sentence_scores import SentenceScorer
from pytest_claims.quantities.summaries import Metric
from pytest_claims.quantities.values import as_array, describe
from pytest_claims.record import Basis
from pytest_claims.rules import medians
from pytest_claims.rules.estimate import Estimate, Groups, effective_count
from pytest_claims.rules.jackknife import jackknife
from pytest_claims.rules.scores import Score

MIN_ROWS = 20
MIN_THAT_MATTER = 6
# An AUC with one misplaced row counts about 4 by the sizes of its moves, and a maximum counts 1.
MIN_NEAR_A_LIMIT = 3


class _Read(NamedTuple):
    """The columns of one metric. Metrics with equal keys have the same rows in the same order."""

    arrays: Sequence[np.ndarray]
    key: Hashable
    groups: Groups | None
    source: grouping.SourceRows | None = None


class MetricColumns:
    """Of all the metrics of one check."""

    def __init__(self, metrics: Sequence[Metric], chooser: Chooser, is_comparison: bool) -> None:
        __tracebackhide__ = True
        own = {m: [read_column(c, chooser) for p in m.parts for c in p.columns] for m in metrics}
        self.readings = [reading for readings in own.values() for reading in readings]
        if pairing.folds_of(self.readings):
            raise ClaimError("metric is for the rows of a test set, and does not go with folds=.")
        # Two sides must have the same rows. Among more metrics, those that do are paired by key.
        is_paired = (
            len(metrics) == 2
            and all(own.values())
            and is_comparison
            and pairing.are_paired(self.readings)
        )
        self._read = {
            m: _recorded(m, self.readings if is_paired else own[m], chooser.notes)
            if m.parts
            else _plain(m, metrics)
            for m in metrics
        }
        self.counts = [len(read.arrays[0]) for read in self._read.values()]
        self.count = max(self.counts)
        frames = [read.source.reading.column.frame for read in self._read.values() if read.source]
        self.noun = noun_of(frames[0]) if frames else "row"
        noun = next((grouping.noun_of_groups(f) for f in frames if f.grouping_columns), "group")
        self.basis = Basis(kind="metric", noun=self.noun, count=self.count)
        for metric, read in self._read.items():
            if (rows := len(read.arrays[0])) < MIN_ROWS:
                raise ClaimError(f"{metric.text} has {rows} rows, and a metric needs {MIN_ROWS}.")
            if read.groups is not None:
                refuse_too_few_groups(read.groups, noun, metric.text)
                self.basis = Basis(kind="metric", noun=noun, count=int(read.groups.max()) + 1)
            if isinstance(metric.fn, SentenceScorer):
                counts = metric.fn.count(read.arrays, metric.text)
                self._read[metric] = read._replace(arrays=[counts])

    @property
    def have_measurements(self) -> bool:
        return any(_looks_measured(x) for read in self._read.values() for x in read.arrays)

    def groups_by(self, column: grouping.GroupBy) -> Groups | None:
        """Those of the first metric for which this column makes fewer than it has."""
        return next(
            (g for read in self._read.values() if (g := _coarser(read, column)) is not None), None
        )

    def estimates(self, column: grouping.GroupBy | None = None) -> dict[Summary, Estimate]:
        __tracebackhide__ = True
        found: dict[Summary, Estimate] = {}
        for metric, read in self._read.items():
            coarser = _coarser(read, column) if column else None
            groups = read.groups if coarser is None else coarser
            key = read.key, groups is None or groups.tobytes()
            on_rows = partial(_value, metric, read.arrays)
            found[metric] = Score.with_guessed_limits(
                jackknife(key, on_rows, len(read.arrays[0]), groups)
            )
        return found

    def refuse_medians(self, found: Mapping[Summary, Estimate]) -> None:
        """Raise if a metric is a median, whose error the jackknife can't estimate."""
        for metric, read in self._read.items():
            if _is_a_median(metric, read.arrays, found[metric]):
                raise ClaimError(
                    f"Too few rows decide {metric.text}: it moves as a median does, by the gap "
                    "between the middle rows, which says too little of its error. To show that a "
                    "median is under a limit, write claim.usually(recorded(values) < limit, "
                    "share=0.5). Or compare a mean, a trimmed mean or the mean of a logarithm."
                )


def _is_a_median(metric: Metric, arrays: Sequence[np.ndarray], estimate: Estimate) -> bool:
    if not medians.may_be_a_median(estimate):
        return False
    # Scores of classes, such as macro-F1, can also move in equal steps. Their values repeat.
    if not any(_looks_measured(x) and len(np.unique(x)) > len(x) / 2 for x in arrays):
        return False
    on_rows = partial(_value, metric, arrays)
    try:
        return medians.moves_like_a_median(on_rows, estimate.value, len(arrays[0]))
    except ClaimError:  # a class has run out of rows, which does not happen to a median
        return False


def _looks_measured(column: np.ndarray) -> bool:
    """Tell a column of scores or measurements from one of a few classes, or of text."""
    return column.dtype.kind in "iuf" and len(np.unique(column)) >= MIN_ROWS


def _plain(metric: Metric, all_metrics: Sequence[Metric]) -> _Read:
    """Arrays of one length pair up by position, which also does no harm if they are unrelated."""
    count = len(metric.arrays[0])
    given = (m.groups for m in all_metrics if m.groups is not None and len(m.groups) == count)
    labels = next(given, None)
    groups = None if labels is None else grouping.renumbered(labels.astype(str))
    return _Read(metric.arrays, count, groups)


def _recorded(metric: Metric, readings: Sequence[ChosenColumn], notes: list[str]) -> _Read:
    __tracebackhide__ = True
    try:
        sample = pairing.side_by_side(readings, notes)
    except ClaimError as error:
        lengths = dict.fromkeys(f"{len(reading.kept):,}" for reading in readings)
        differ = (
            f" have different lengths, {' and '.join(lengths)}"
            if len(lengths) > 1
            else " don't match"
        )
        raise ClaimError(f"The columns of {metric.text}{differ}: {error}") from None
    if sample.infinity:
        raise ClaimError(sample.infinity)
    key, order = pairing.identity_of_runs(readings[0], sample)
    evaluator = Evaluator(sample.values.__getitem__, rows=sample.count)
    arrays = [np.asarray(part.evaluate(evaluator).value)[order] for part in metric.parts]
    # Classes are read from a table as floats.
    arrays = [x.astype(int) if x.dtype == float and _are_whole(x) else x for x in arrays]
    source = grouping.source_rows(readings, sample, order)
    return _Read(arrays, key, grouping.named_groups([source]), source)


def _are_whole(x: np.ndarray) -> bool:
    return bool((np.abs(x) < 2**31).all() and not (x % 1).any())


def _coarser(read: _Read, column: grouping.GroupBy) -> Groups | None:
    return grouping.coarser_groups(read.source, column, read.groups) if read.source else None


def _value(metric: Metric, arrays: Sequence[np.ndarray], kept: np.ndarray) -> float:
    __tracebackhide__ = True
    columns: list[Any] = [x[kept].tolist() if x.dtype.kind in "OU" else x[kept] for x in arrays]
    where = (
        "on all rows"
        if kept.all()
        else f"with {(~kept).sum():,} of its rows left out, which its error needs"
    )
    try:
        result = metric.fn(*columns)
    except Exception as error:
        raise ClaimError(f"{metric.text} raised {type(error).__name__} {where}: {error}") from error
    value = as_array(getattr(result, "score", getattr(result, "statistic", result)))
    if value is None or value.size != 1:
        raise ClaimError(f"{metric.text} must return one number, and gave {describe(result)}.")
    if not math.isfinite(value.item()):
        raise ClaimError(f"{metric.text} is {value.item()} {where}. A class may be too rare.")
    return float(value.item())


def refuse_too_few_that_matter(
    question: Question, estimate: Estimate, rounding: float, is_of_measurements: bool
) -> None:
    """Raise if a handful of rows decide a metric or a share, since its error is then unknown."""
    count = too_few_that_matter(estimate, rounding, is_of_measurements)
    if count is None:
        return
    measured = " and ".join(str(side) for side in question.sides if side.inputs)
    if not count:
        raise ClaimError(
            f"Too few rows move the result of {measured}: none does, so its error can't be "
            "estimated. The score may be perfect, or the sides may never differ. Add rows, or "
            "check a yes or no for each row, such as whether it is right, which has an exact test."
        )
    raise ClaimError(
        f"Too few rows move the result of {measured}: about {count:.0f} in effect, where its "
        f"error needs {MIN_THAT_MATTER}. An outcome may be too rare, the sides may hardly "
        "ever differ, or the metric may not be smooth, as a maximum is not. Add rows, or check a "
        "yes or no for each row, such as whether it is right, which has an exact test."
    )


def too_few_that_matter(
    estimate: Estimate, rounding: float, is_of_measurements: bool
) -> float | None:
    """Return the number of rows that move an estimate if they are too few, and otherwise None.

    Rows of classes are right or wrong, and those that matter all move it by about as much. Rows of
    measurements, such as the scores behind an AUC, move it by any amount, and are counted so too.
    """
    samples = [shifts.values for shifts in estimate.samples.values()]
    moves = np.concatenate([values - values.mean() for values in samples])
    if np.abs(moves).max() <= rounding:
        return 0
    count = effective_count(moves)
    if is_of_measurements and isinstance(estimate, Score):
        count = max(count, _count_that_move(estimate, rounding))
    return count if count < min(MIN_THAT_MATTER, len(moves) / 5) else None


def _count_that_move(score: Score, rounding: float) -> float:
    """Count the rows that move a score, each by the size of its move and not by the square.

    A score's degrees of freedom allow for a few rows that move it far more than the others do. Near
    a limit that is the rule, so there every row that moves it counts in full, unless one or two
    rows make up nearly all of the moves.
    """
    samples = (shifts.values for shifts in score.samples.values())
    sizes = np.concatenate([np.abs(values - np.median(values)) for values in samples])
    by_size = effective_count(np.sqrt(sizes))
    if score.is_near_a_limit and by_size >= MIN_NEAR_A_LIMIT:
        return float(np.count_nonzero(sizes > rounding))
    return by_size
