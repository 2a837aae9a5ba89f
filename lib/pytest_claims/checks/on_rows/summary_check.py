"""Deciding a question on summaries: on metrics, or on a statistic across tasks.

A summary is one number for many rows, so it can't be judged row by row. `metrics.py` or `tasks.py`
reads the rows and gives each summary an `Estimate`. This module combines those into one estimate of
the first side less any second, refuses it if its error can't be trusted, and judges it in one look.

The exception is a plain mean across tasks of trials. That has a value on each seed, and so is
decided in `on_trials/` like any other quantity.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_rows import smoothness
from pytest_claims.checks.on_rows.contents import content_digests
from pytest_claims.checks.on_rows.estimates import (
    check_of_estimate,
    first_less_second,
    with_standard_error,
)
from pytest_claims.checks.on_rows.metrics import MetricSamples, read_metrics
from pytest_claims.checks.on_rows.summary_arithmetic import (
    TaskEstimates,
    estimate_difference,
    estimate_quantities,
    sizes_by_task,
)
from pytest_claims.checks.on_rows.tasks import (
    TaskSamples,
    basis_of_tasks,
    obtain_tasks,
    refuse_different_tasks,
)
from pytest_claims.checks.on_rows.unnamed_groups import Regrouped, refuse_unnamed_groups
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.frames import pairing
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.frames.refusals import overlap
from pytest_claims.quantities.inputs import Input, Summary
from pytest_claims.quantities.summary_kinds import Across, Metric
from pytest_claims.quantities.values import rounding_in
from pytest_claims.record import Basis, Check, CountedRows
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.estimate import Estimate

__tracebackhide__ = True

# Reports have a line for each column that was read. With more than these, as over many tasks, the
# lines would bury the verdict, so none is kept.
_MAX_SOURCES_SHOWN = 8

# The rows behind a check's summaries. Each class has `readings`, `estimates` and
# `unnamed_groups_by`.
_SummaryRows = MetricSamples | TaskSamples


def decide(question: Question, root: str, trials: TrialChecks) -> DecidedCheck:
    """Answer a question that has a metric or an `across` in it.

    `root` is the folder in which relative paths are looked up. `trials` runs any tasks that are
    made of trials.
    """
    if question.is_by_seed:
        # Each summary is a plain mean across tasks of trials, which has a value on every seed. Like
        # any such quantity, it may be counted by `usually`, or be mixed with other trials.
        _refuse_different_listed_tasks(question)
        return _decide_seed_by_seed(question, trials)
    _refuse_misused_summaries(question)
    _refuse_different_listed_tasks(question)
    return _decide_in_one_look(question, RowChooser(Path(root)), trials)


def _across_summaries(question: Question) -> list[Across]:
    return [summary for summary in question.summaries if isinstance(summary, Across)]


def _refuse_different_listed_tasks(question: Question) -> None:
    """Refuse a question whose `across` summaries were given different tasks."""
    # An `across` that takes its tasks from a column does not know them yet, and is skipped here.
    # `obtain_tasks` compares its tasks once they are read.
    with_tasks = [summary for summary in _across_summaries(question) if summary.tasks]
    refuse_different_tasks({summary: summary.tasks for summary in with_tasks})


def _refuse_misused_summaries(question: Question) -> None:
    """Refuse `usually` on a summary, and a question that mixes different kinds of input."""
    if question.verb == "usually":
        raise ClaimError(
            "A metric, or a statistic across tasks, is one number, which usually can't count. Use "
            "greater, less or equal."
        )
    kinds = {_kind_of(source) for side in question.sides for source in side.inputs}
    if len(kinds) > 1:
        raise ClaimError(
            "A metric can be compared or combined only with another metric, and across only with "
            "across, or either with a plain number."
        )


def _kind_of(source: Input) -> str:
    """Name the kind of an input, such as "Metric", so that a mixture of kinds can be refused.

    The kind is the input's class, except that an `across` of metrics does not mix with an `across`
    of runs.
    """
    if isinstance(source, Across) and source.metrics:
        return "Across of metrics"
    return type(source).__name__


def _decide_seed_by_seed(question: Question, trials: TrialChecks) -> DecidedCheck:
    """Decide a mean across tasks of trials as an ordinary check, which reads seed after seed.

    The check then gets what reports show of its tasks: their number, and the size on each.
    """
    check, sample = trials.decide(question)
    summaries = _across_summaries(question)
    task_estimates = {
        summary: _estimate_trial_tasks(summary, check, trials) for summary in summaries
    }
    first = summaries[0]  # all summaries have the same tasks
    basis = basis_of_tasks(first, len(first.tasks), run_counts=[check.size])
    sizes = sizes_by_task(question, task_estimates) if _has_a_size_on_each_task(question) else []
    return DecidedCheck(replace(check, basis=basis, tasks=sizes), sample)


def _has_a_size_on_each_task(question: Question) -> bool:
    """Tell whether the check can be computed on each task alone, for the plot task by task."""
    if question.verb == "usually":
        return False  # its size is a share of seeds, which the means don't show
    # Every input must be an `across`. In `across(tasks) - trial(baseline)`, the trial is none, and
    # has no value on a single task.
    return all(set(side.inputs) == set(side.summaries) for side in question.sides)


def _estimate_trial_tasks(
    summary: Across, check: Check, trials: TrialChecks
) -> dict[str, Estimate]:
    """Estimate the mean of each task, by its name, from the results that `check` has just read."""
    estimates = {}
    for name, quantity in zip(summary.tasks, summary.parts, strict=True):
        values = np.array(trials.read.values_of(quantity, check.seeds), dtype=float)
        estimates[name] = Estimate.of_mean("seeds", values)  # one id, since all are paired by seed
    return estimates


def _decide_in_one_look(
    question: Question, chooser: RowChooser, trials: TrialChecks
) -> DecidedCheck:
    """Estimate the question's summaries from all their rows, and judge the result once."""
    started = time.perf_counter()
    rows = _read_rows(question, chooser, trials)
    _refuse_partly_shared_examples(question, rows.readings)

    summary_estimates = rows.estimates()
    side_estimates = estimate_quantities(question.sides, summary_estimates)
    difference = first_less_second(side_estimates)
    task_estimates = _estimate_tasks(question, rows, summary_estimates)
    rounding = _total_rounding(side_estimates)
    check = _judge(question, rows, difference, rounding)

    # The verdict stands. The rest describes it for the record.
    trial_checks = rows.trial_checks if isinstance(rows, TaskSamples) else []
    check = replace(
        _with_trials_and_notes(check, trial_checks, chooser.notes),
        means=[side.value for side in side_estimates] if len(side_estimates) == 2 else [],
        rows=_count_rows(rows),
        tasks=sizes_by_task(question, task_estimates) if task_estimates else [],
        seconds=time.perf_counter() - started,
    )
    return DecidedCheck(check, _as_check_sample(difference, rounding))


def _judge(question: Question, rows: _SummaryRows, estimate: Estimate, rounding: float) -> Check:
    """Test the estimate of the first side minus the second, and return the check with its verdict.

    Refuses the check if only a few rows decide the estimate, or if the rows cluster in groups that
    the author has not named, and those would change the verdict.
    """
    if question.verb != "reproduces":  # that verb needs no standard error
        _refuse_unreliable_error(question, rows, estimate, rounding)
    basis = with_standard_error(_basis(question, rows), estimate)
    check = replace(check_of_estimate(question, estimate, rounding), basis=basis)
    refuse_unnamed_groups(question, check, estimate, _other_groupings(question, rows))
    return check


def _total_rounding(side_estimates: Sequence[Estimate]) -> float:
    """Return how far floating-point arithmetic may have moved the difference of the sides."""
    return float(sum(rounding_in(np.float64(side.value)) for side in side_estimates))


def _as_check_sample(estimate: Estimate, rounding: float) -> CheckSample:
    """Wrap an estimate as the sample by which a table compares this cell with others."""
    no_values = np.empty(0)  # a summary has no value for each row
    # Two cells are compared in pairs if their errors come from the same samples.
    sample_ids = frozenset(estimate.shifts_by_sample.keys())
    return CheckSample(no_values, sample_ids, rounding, estimate)


def _read_rows(question: Question, chooser: RowChooser, trials: TrialChecks) -> _SummaryRows:
    """Read the columns of the question's metrics, or if it has none, the runs of its tasks."""
    across_summaries = _across_summaries(question)
    metrics = [summary for summary in question.summaries if isinstance(summary, Metric)]
    for summary in across_summaries:
        metrics += summary.metrics
    if metrics:
        return read_metrics(metrics, chooser, are_tasks=bool(across_summaries))
    return obtain_tasks(question, across_summaries, chooser, trials)


def _refuse_partly_shared_examples(question: Question, readings: Sequence[ColumnReading]) -> None:
    """Refuse two recorded sides that were scored on partly different examples."""
    if len(question.sides) != 2:
        return
    first_side, second_side = question.sides
    first = [reading for reading in readings if reading.column in first_side.columns]
    second = [reading for reading in readings if reading.column in second_side.columns]
    are_both_recorded = bool(first and second)
    if are_both_recorded and not _were_sides_aligned_together(question, readings):
        overlap.refuse_partly_shared_examples(first, second)


def _were_sides_aligned_together(question: Question, readings: Sequence[ColumnReading]) -> bool:
    """Tell whether the two sides were matched row by row, which refuses rows that only one has.

    That is done for two paired metrics. With `across`, each task is aligned only by itself.
    """
    return not _across_summaries(question) and pairing.are_paired(readings)


def _estimate_tasks(
    question: Question, rows: _SummaryRows, summary_estimates: Mapping[Summary, Estimate]
) -> TaskEstimates:
    """Return for each `across` in the question the estimate of each of its tasks, by name.

    The result is empty if the question has no `across`.
    """
    if isinstance(rows, TaskSamples):
        return rows.task_estimates  # the tasks are runs, and each has the mean of those
    # The tasks are metrics, or arithmetic on metrics, and each metric has been estimated already.
    estimates = {}
    for summary in _across_summaries(question):
        task_estimates = estimate_quantities(summary.parts, summary_estimates)
        estimates[summary] = dict(zip(summary.tasks, task_estimates, strict=True))
    return estimates


def _refuse_unreliable_error(
    question: Question, rows: _SummaryRows, estimate: Estimate, rounding: float
) -> None:
    """Refuse a check if only a few rows move its estimate, since its error then means little.

    That can happen to a metric, and to tasks whose runs are yes or no, if nearly all are alike.
    """
    if isinstance(rows, MetricSamples):
        _refuse_unsmooth_metrics(question, rows, estimate, rounding)
    elif rows.are_yes_or_no:
        smoothness.refuse_too_few_moving_rows(
            question, estimate, rounding, has_continuous_column=False
        )


def _refuse_unsmooth_metrics(
    question: Question, metrics: MetricSamples, estimate: Estimate, rounding: float
) -> None:
    """Refuse metrics whose result only a few rows move, such as a maximum or a perfect score."""
    if metrics.has_a_quantile:
        # The estimate comes from leaving out half of the rows at a time, which does not show how
        # many single rows move it. So judge the one from leaving out each row in turn.
        estimate = estimate_difference(question, metrics.leave_one_out_estimates())
    is_continuous = smoothness.any_column_is_continuous(metrics.samples)
    smoothness.refuse_too_few_moving_rows(
        question, estimate, rounding, has_continuous_column=is_continuous
    )


def _basis(question: Question, rows: _SummaryRows) -> Basis:
    """Say for the record what the check has counted: "500 rows", "40 passages" or "8 tasks"."""
    if isinstance(rows, TaskSamples):
        return rows.basis
    across_summaries = _across_summaries(question)
    if across_summaries:  # each metric scores one task
        first = across_summaries[0]  # all summaries have the same tasks
        basis = basis_of_tasks(first, len(first.tasks), run_counts=rows.row_counts)
    else:
        basis = rows.basis
    # `halves` records that the error comes from random halves of the rows, as a quantile needs.
    return replace(basis, halves=rows.has_a_quantile)


def _other_groupings(question: Question, rows: _SummaryRows) -> Iterator[Regrouped]:
    """Estimate again for each column that would put the rows into other groups."""
    for group_by in grouping.possible_groupings(rows.readings):
        groups = rows.unnamed_groups_by(group_by)
        if groups is not None:
            estimate = estimate_difference(question, rows.estimates(group_by))
            yield Regrouped(group_by, groups, estimate)


def _count_rows(rows: _SummaryRows) -> CountedRows:
    """Say for the record how many rows were read, and from where."""
    sources = []
    if len(rows.readings) <= _MAX_SOURCES_SHOWN:
        sources = [reading.source for reading in rows.readings]
    time_column = grouping.time_column(rows.readings)
    return CountedRows(
        noun=rows.noun,
        counts=[rows.count],
        sources=sources,
        time=time_column,
        contents=content_digests(rows.readings),
    )


def _with_trials_and_notes(
    check: Check, trial_checks: Sequence[Check], notes_on_rows: Sequence[str]
) -> Check:
    """Add to a check what the checks that ran its tasks' trials have found, and all the notes."""
    experiments = []
    notes = []
    unverified_causes = []
    for trial_check in trial_checks:
        experiments += trial_check.experiments
        notes += trial_check.notes
        if trial_check.unverified_cause:
            unverified_causes.append(trial_check.unverified_cause)
    are_all_verified = all(trial_check.verified for trial_check in trial_checks)
    return replace(
        check,
        experiments=experiments,
        verified=are_all_verified if trial_checks else None,
        unverified_cause=unverified_causes[0] if unverified_causes else None,
        notes=list(dict.fromkeys([*notes, *notes_on_rows])),
    )
