"""The whole columns that a check's metrics get, and their estimates."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.checks.estimates import refuse_too_few_groups
from pytest_claims.checks.quantity import Evaluator, Summary
from pytest_claims.checks.question import Question
from pytest_claims.checks.recorded_check import noun_of
from pytest_claims.checks.summaries import Metric
from pytest_claims.checks.values import as_array, describe
from pytest_claims.errors import ClaimError
from pytest_claims.frames import grouping, pairing
from pytest_claims.frames.frame import Chooser
from pytest_claims.frames.reading import ChosenColumn, read_column
from pytest_claims.record import Basis
from pytest_claims.rules.estimate import Estimate, Groups, effective_count
from pytest_claims.rules.jackknife import jackknife
from pytest_claims.units import noun_of_group

MIN_ROWS = 20
MIN_THAT_MATTER = 6


class _Read(NamedTuple):
    """The columns of one metric. Metrics with equal keys have the same rows in the same order."""

    arrays: Sequence[np.ndarray]
    key: Hashable
    groups: Groups | None
    source: grouping.SourceRows | None = None


class Columns:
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
        noun = next((noun_of_group(frame.group) for frame in frames if frame.group), "group")
        self.basis = Basis(kind="metric", noun=self.noun, count=self.count)
        for metric, read in self._read.items():
            if (rows := len(read.arrays[0])) < MIN_ROWS:
                raise ClaimError(f"{metric.text} has {rows} rows, and a metric needs {MIN_ROWS}.")
            if read.groups is not None:
                refuse_too_few_groups(read.groups, noun, metric.text)
                self.basis = Basis(kind="metric", noun=noun, count=int(read.groups.max()) + 1)

    def groups_by(self, column: str) -> Groups | None:
        """Those of the first metric for which this column makes fewer than it has."""
        return next(
            (g for read in self._read.values() if (g := _coarser(read, column)) is not None), None
        )

    def estimates(self, column: str | None = None) -> dict[Summary, Estimate]:
        __tracebackhide__ = True
        found: dict[Summary, Estimate] = {}
        for metric, read in self._read.items():
            coarser = _coarser(read, column) if column else None
            groups = read.groups if coarser is None else coarser
            key = read.key, groups is None or groups.tobytes()
            on_rows = partial(_value, metric, read.arrays)
            found[metric] = jackknife(key, on_rows, len(read.arrays[0]), groups)
        return found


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
    key, order = pairing.identity_of_runs(readings[0], sample)
    evaluator = Evaluator(sample.values.__getitem__, rows=sample.count)
    arrays = [np.asarray(part.evaluate(evaluator).value)[order] for part in metric.parts]
    # Classes are read from a table as floats.
    arrays = [x.astype(int) if x.dtype == float and _are_whole(x) else x for x in arrays]
    source = grouping.source_rows(readings, sample, order)
    return _Read(
        arrays, key, grouping.groups_of([source], source.reading.column.frame.group), source
    )


def _are_whole(x: np.ndarray) -> bool:
    return bool((np.abs(x) < 2**31).all() and not (x % 1).any())


def _coarser(read: _Read, column: str) -> Groups | None:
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


def refuse_too_few_that_matter(question: Question, estimate: Estimate, rounding: float) -> None:
    """Where a handful of rows decide a metric or a share, its error is too uncertain."""
    moves = np.concatenate([s.values - s.values.mean() for s in estimate.samples.values()])
    count = effective_count(moves) if np.abs(moves).max() > rounding else 0
    if count < min(MIN_THAT_MATTER, len(moves) / 5):
        measured = " and ".join(str(side) for side in question.sides if side.inputs)
        raise ClaimError(
            f"Too few rows move the result of {measured}: about {count:.0f} in effect, where its "
            f"error needs {MIN_THAT_MATTER}. An outcome may be too rare, the sides may hardly "
            "ever differ, or the metric may not be smooth, as a maximum or a median is not."
        )
