"""Reading the columns of a check's metrics, and estimating each metric with its error.

A metric, such as F1, is a function of whole columns and has no value on a single row. So its error
comes from calling it again with each row or group left out (the jackknife). A quantile needs
half of them left out at a time. `summary_check.py` makes the verdict of these estimates.
"""

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.checks.on_rows.estimates import id_of_sample, refuse_too_few_groups
from pytest_claims.checks.on_rows.for_reports import noun_of_row
from pytest_claims.checks.on_rows.sides import evaluator_of
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.query import FrameQuery
from pytest_claims.frames.reading import ColumnReading, read_column
from pytest_claims.quantities.inputs import Summary
from pytest_claims.quantities.sentence_scores import SentenceScorer
from pytest_claims.quantities.summary_kinds import Metric
from pytest_claims.quantities.values import as_numeric_array, describe
from pytest_claims.record import Basis
from pytest_claims.rules.estimate import Estimate, Groups, count_groups
from pytest_claims.rules.jackknife import jackknife
from pytest_claims.rules.medians import acts_like_quantile, jackknife_by_halves
from pytest_claims.rules.samples import Values
from pytest_claims.rules.scores import Score

__tracebackhide__ = True

# The fewest rows that a metric accepts. It is a judgement: the jackknife's error is only
# approximate, and the more so the fewer rows there are.
MIN_ROWS = 20
_INT32_LIMIT = 2**31  # whole numbers below this fit into an integer on every platform


@dataclass(frozen=True)
class MetricSample:
    """One metric with the rows that it is computed on.

    Attributes
    ----------
    columns
        The arguments of the metric's function, aligned row by row.
    rows_id
        A value that is equal for two metrics if they have the same rows in the same order.
    groups
        The groups that the author has named, if any.
    source
        The rows of the frame, or None if the columns were given as plain arrays.
    """

    metric: Metric
    columns: Sequence[NDArray[Any]]
    rows_id: Hashable
    groups: Groups | None
    source: grouping.SourceRows | None = None

    @property
    def row_count(self) -> int:
        return len(self.columns[0])

    def coarser_groups(self, group_by: grouping.GroupBy) -> Groups | None:
        """Return the group of each row by `group_by`, such as the column "patient".

        Returns None if those groups are not worth trying: if they merge none of the sample's
        present observations, or if they merge all into one.
        """
        if self.source is None:
            return None  # plain arrays have no other columns to group by
        return grouping.coarser_groups(self.source, group_by, self.groups)

    def regrouped(self, group_by: grouping.GroupBy) -> "MetricSample":
        """Return this sample in the groups of `group_by`, or as it is if that merges no rows."""
        coarser = self.coarser_groups(group_by)
        return self if coarser is None else replace(self, groups=coarser)

    @cached_property
    def leave_one_out_estimate(self) -> Score:
        """The metric, with the error that comes from leaving out each row or group in turn.

        This suits a smooth metric, but not a quantile. The result is a `Score`, which is an
        `Estimate` whose interval allows for the metric's limits, such as 0 and 1 for F1. The author
        does not declare those limits, so they are guessed.
        """
        sample_id = id_of_sample(self.rows_id, self.groups)
        estimate = jackknife(sample_id, self.value_on, self.row_count, self.groups)
        return Score.with_guessed_limits(estimate)

    def estimate_by_halves(self) -> Estimate:
        """Estimate the metric from random halves of its rows or groups, which suits a quantile."""
        return jackknife_by_halves(
            self.leave_one_out_estimate, self.value_on, self.row_count, self.groups
        )

    def is_a_quantile(self) -> bool:
        """Tell whether the metric acts as a median or another quantile of any of its columns."""
        return any(self._is_quantile_of_column(position) for position in range(len(self.columns)))

    def _is_quantile_of_column(self, position: int) -> bool:
        """Tell whether the metric acts as a quantile of its argument at `position`.

        `acts_like_quantile` finds out by changing that column's numbers slightly, and calling the
        metric again. A mean follows all the numbers, whereas a median follows only the middle one
        or two.
        """
        metric_of_column = partial(self._value_with_column, position)
        try:
            # Warnings about the changed numbers would only puzzle the author.
            with warnings.catch_warnings(action="ignore"):
                return acts_like_quantile(metric_of_column, self.columns[position])
        except ClaimError:  # the metric rejects changed numbers, such as a class of 1.001
            return False

    def _value_with_column(self, position: int, column: Values) -> float:
        """Call the metric's function on all rows, with `column` as the argument at `position`."""
        columns = list(self.columns)
        columns[position] = column
        all_rows = np.ones(self.row_count, bool)
        return replace(self, columns=columns).value_on(all_rows)

    def value_on(self, is_kept: NDArray[np.bool_]) -> float:
        """Call the metric's function on the rows for which `is_kept` is true.

        Raises ClaimError if the function raises, or returns anything but one finite number.
        """
        text = self.metric.short_text
        arguments = [_as_argument(column[is_kept]) for column in self.columns]
        try:
            result = self.metric.fn(*arguments)
        except Exception as error:
            raise ClaimError(
                f"{text} raised {type(error).__name__} {_on_which_rows(is_kept)}: {error}"
            ) from error
        value = _number_in(result)
        if value is None:
            raise ClaimError(f"{text} must return one number, and gave {describe(result)}.")
        if not math.isfinite(value):
            raise ClaimError(
                f"{text} is {value} {_on_which_rows(is_kept)}. A class may be too rare. If so, add "
                "rows of that class."
            )
        return float(value)


def _as_argument(column: NDArray[Any]) -> NDArray[Any] | list[Any]:
    """Give a column the form that metrics expect: an array for numbers, and a list for text."""
    holds_text_or_objects = column.dtype.kind in "UO"
    return column.tolist() if holds_text_or_objects else column


def _number_in(result: object) -> float | None:
    """Return the single number that a metric's function has returned, or None if it has not."""
    if hasattr(result, "score"):  # as sacrebleu's results have
        result = result.score
    elif hasattr(result, "statistic"):  # as scipy's have
        result = result.statistic
    array = as_numeric_array(result)
    if array is None or array.size != 1:
        return None
    number: float = array.item()
    return number


def _on_which_rows(is_kept: NDArray[np.bool_]) -> str:
    """Say for a message which rows a metric was called on."""
    if is_kept.all():
        return "on all rows"
    return f"with {(~is_kept).sum():,} of its rows left out, which its error needs"


class MetricSamples:
    """All the metrics of one check, each with the rows that it is computed on.

    Attributes
    ----------
    samples
        One sample for each metric.
    readings
        The recorded columns of all the metrics.
    """

    def __init__(self, samples: list[MetricSample], readings: list[ColumnReading]) -> None:
        self.samples = samples
        self.readings = readings

    @property
    def row_counts(self) -> list[int]:
        """The number of rows of each metric."""
        return [sample.row_count for sample in self.samples]

    @property
    def count(self) -> int:
        """The number of rows that reports quote: the most that any metric has."""
        return max(self.row_counts)

    @property
    def noun(self) -> str:
        """The word that sentences use for one row, which the first recorded metric decides."""
        queries = _queries_of(self.samples)
        return noun_of_row(queries[0]) if queries else "row"

    @property
    def basis(self) -> Basis:
        """What the check counts as its observations, for the record: "500 rows" or "40 passages".

        They are groups if any metric has groups, and otherwise rows.
        """
        groupings = [sample.groups for sample in self.samples if sample.groups is not None]
        if not groupings:
            return Basis(kind="metric", noun=self.noun, count=self.count)
        group_count = count_groups(groupings[-1])  # the record has room for one metric's count
        return Basis(kind="metric", noun=_noun_of_group(self.samples), count=group_count)

    def unnamed_groups_by(self, group_by: grouping.GroupBy) -> Groups | None:
        """Return the group of each row by `group_by`, or None if no metric is worth grouping so.

        This serves the search for groups that the author has not named. The metrics may have
        different rows, and the groups are those of the first metric in which `group_by` merges
        some.
        """
        for sample in self.samples:
            groups = sample.coarser_groups(group_by)
            if groups is not None:
                return groups
        return None

    @cached_property
    def has_a_quantile(self) -> bool:
        """Whether any metric is a quantile.

        If so, all the metrics are estimated from random halves of the rows. Two metrics can be
        compared in pairs only if the same rows were left out of both.
        """
        return any(sample.is_a_quantile() for sample in self.samples)

    def leave_one_out_estimates(self) -> dict[Summary, Estimate]:
        """Estimate each metric by leaving out each row or group in turn, even a quantile."""
        return {sample.metric: sample.leave_one_out_estimate for sample in self.samples}

    def estimates(self, group_by: grouping.GroupBy | None = None) -> dict[Summary, Estimate]:
        """Estimate each metric with its error, in the groups that the author has named.

        With `group_by`, a metric gets the groups of that column instead, if they merge any of its
        observations. The errors come from leaving out each row or group in turn, or from random
        halves if any metric is a quantile.
        """
        samples = self.samples
        if group_by:
            samples = [sample.regrouped(group_by) for sample in samples]
        if self.has_a_quantile:
            return {sample.metric: sample.estimate_by_halves() for sample in samples}
        return {sample.metric: sample.leave_one_out_estimate for sample in samples}


def read_metrics(
    metrics: Sequence[Metric], chooser: RowChooser, *, are_tasks: bool
) -> MetricSamples:
    """Read the columns of a check's metrics, and make a sample for each metric.

    Refuses folds, and a metric that has too few rows or groups.

    `are_tasks` says that each metric scores one task of an `across`. Two such metrics are not the
    two sides of a comparison, and so need not have the same rows.
    """
    readings_of = {metric: _read_columns(metric, chooser) for metric in metrics}
    all_readings = [reading for readings in readings_of.values() for reading in readings]
    _refuse_folds(all_readings)
    if not are_tasks and _are_two_paired_sides(metrics, readings_of, all_readings):
        # Paired metrics need the same rows, so each is aligned with the columns of both.
        readings_to_align = dict.fromkeys(metrics, all_readings)
    else:
        readings_to_align = readings_of

    samples = _make_samples(readings_to_align, chooser.notes)
    group_noun = _noun_of_group(samples)
    for sample in samples:
        _refuse_too_small(sample, group_noun)
    return MetricSamples([_with_sentences_scored(sample) for sample in samples], all_readings)


def _read_columns(metric: Metric, chooser: RowChooser) -> list[ColumnReading]:
    """Read the recorded columns behind a metric's arguments. Plain arrays have none."""
    readings = []
    for part in metric.parts:
        readings += [read_column(column, chooser) for column in part.columns]
    return readings


def _refuse_folds(readings: Sequence[ColumnReading]) -> None:
    """Refuse a metric of rows that are the folds of a cross-validation."""
    if pairing.cross_validation_k(readings):
        raise ClaimError(
            "A metric is for the rows of a test set, and does not go with folds=. Record each "
            "fold's score, and check that column."
        )


def _are_two_paired_sides(
    metrics: Sequence[Metric],
    readings_of: Mapping[Metric, Sequence[ColumnReading]],
    all_readings: Sequence[ColumnReading],
) -> bool:
    """Tell whether there are just two metrics, both of recorded columns, whose rows pair up."""
    are_recorded = all(readings_of.values())
    return len(metrics) == 2 and are_recorded and pairing.are_paired(all_readings)


def _make_samples(
    readings_of: Mapping[Metric, Sequence[ColumnReading]], notes: list[str]
) -> list[MetricSample]:
    """Make the sample of each metric in `readings_of`, and add any remarks to `notes`."""
    samples = []
    for metric, readings in readings_of.items():
        has_recorded_arguments = bool(metric.parts)  # as opposed to plain arrays
        if has_recorded_arguments:
            samples.append(_sample_of_recorded(metric, readings, notes))
        else:
            samples.append(_sample_of_arrays(metric, all_metrics=list(readings_of)))
    return samples


def _sample_of_arrays(metric: Metric, all_metrics: Sequence[Metric]) -> MetricSample:
    """Make the sample of a metric whose columns were given as plain arrays.

    Plain arrays don't say which rows they are. So two metrics on arrays of the same length, as in
    `metric(f1, y, ours)` and `metric(f1, y, theirs)`, are taken to have the same rows. The length
    serves as the id of those rows, and a `group=` that one of the metrics has applies to both.
    """
    row_count = len(metric.arrays[0])
    # If the arrays are in fact unrelated, pairing does no harm: the pairs are just uncorrelated.
    groups = _first_groups_of_length(row_count, all_metrics)
    return MetricSample(metric, metric.arrays, rows_id=row_count, groups=groups)


def _first_groups_of_length(row_count: int, metrics: Sequence[Metric]) -> Groups | None:
    """Find the first `group=` that has this many labels, and number its groups 0, 1, 2, ..."""
    for metric in metrics:
        if metric.groups is not None and len(metric.groups) == row_count:
            return grouping.renumbered(metric.groups.astype(str))
    return None


def _sample_of_recorded(
    metric: Metric, readings: Sequence[ColumnReading], notes: list[str]
) -> MetricSample:
    """Make the sample of a metric whose columns are recorded, and add any remarks to `notes`."""
    aligned = _align_columns(metric, readings, notes)
    # `order` rearranges the aligned rows. Two metrics of the same rows get the same id, and end up
    # with their rows in the same order, so that they can be paired.
    rows_id, order = pairing.identify_runs(readings[0], aligned)
    evaluator = evaluator_of(aligned)
    columns = []
    for part in metric.parts:
        argument = np.asarray(part.evaluate(evaluator).value)
        columns.append(_as_integers_if_whole(argument[order]))
    source = grouping.source_rows(readings, aligned, order)
    return MetricSample(metric, columns, rows_id, grouping.named_groups([source]), source)


def _align_columns(
    metric: Metric, readings: Sequence[ColumnReading], notes: list[str]
) -> pairing.AlignedColumns:
    """Match a metric's columns row by row. Refuse those that don't match, or hold an infinity."""
    try:
        aligned = pairing.align(readings, notes)
    except ClaimError as error:
        raise ClaimError(f"The columns of {metric.text} {_how_unlike(readings)}: {error}") from None
    if aligned.infinity_message:
        raise ClaimError(aligned.infinity_message)
    return aligned


def _how_unlike(readings: Sequence[ColumnReading]) -> str:
    """Say for a message what is wrong with columns that could not be aligned."""
    distinct_lengths = dict.fromkeys(f"{len(reading.counted_rows):,}" for reading in readings)
    if len(distinct_lengths) > 1:
        return f"have different lengths, {' and '.join(distinct_lengths)}"
    return "don't match"


def _as_integers_if_whole(column: NDArray[Any]) -> NDArray[Any]:
    """Turn a column of whole floats into integers, and return any other column as it is.

    A frame holds all numbers as floats, but a metric may need its classes as integers.
    """
    if column.dtype != float or not (np.abs(column) < _INT32_LIMIT).all():
        return column
    has_fractions = (column % 1).any()
    return column if has_fractions else column.astype(int)


def _queries_of(samples: Sequence[MetricSample]) -> list[FrameQuery]:
    """Return the query of each metric whose columns are recorded."""
    return [sample.source.reading.query for sample in samples if sample.source]


def _noun_of_group(samples: Sequence[MetricSample]) -> str:
    """Choose the word that sentences use for one group, by the first query that names groups."""
    for query in _queries_of(samples):
        if query.grouping_columns:
            return grouping.noun_of_groups(query)
    return "group"


def _refuse_too_small(sample: MetricSample, group_noun: str) -> None:
    """Refuse a metric that has too few rows or groups for its error to be estimated."""
    text = sample.metric.short_text
    if sample.row_count < MIN_ROWS:
        raise ClaimError(
            f"{text} has {sample.row_count} rows, and a metric needs {MIN_ROWS}. Add rows, or "
            "check a value that each row has, such as whether it is right."
        )
    if sample.groups is not None:
        refuse_too_few_groups(sample.groups, group_noun, text)


def _with_sentences_scored(sample: MetricSample) -> MetricSample:
    """Speed up a metric on sentences, such as BLEU, by scoring each sentence just once.

    The sample's columns of text are replaced by one column with each sentence's counts, such as its
    matching words. The jackknife calls the metric hundreds of times, and each call then only adds
    up those counts. The sample of any other metric is returned as it is.
    """
    metric = sample.metric
    if not isinstance(metric.fn, SentenceScorer):
        return sample
    return replace(sample, columns=[metric.fn.count(sample.columns, metric.short_text)])
