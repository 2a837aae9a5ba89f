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
from pytest_claims.checks.on_rows.estimates import check_of_estimate, first_less_second, with_error
from pytest_claims.checks.on_rows.metrics import MetricColumns, read_metrics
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

# The rows behind a check's summaries. Each class has `readings`, `estimates` and `groups_to_try`.
_SummaryRows = MetricColumns | TaskSamples


def decide(question: Question, root: str, trials: TrialChecks) -> DecidedCheck:
    """Answer a question that has a metric or an `across` in it.

    `root` is the folder in which relative paths are looked up. `trials` runs any tasks that are
    made of trials.
    """
    if question.is_by_seed:  # its summaries are all plain means across tasks of seeded trials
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
    """Name an input's kind. An `across` of metrics is another kind than an `across` of runs."""
    if isinstance(source, Across) and source.metrics:
        return "Across of metrics"
    return type(source).__name__


def _decide_seed_by_seed(question: Question, trials: TrialChecks) -> DecidedCheck:
    """Decide a mean across tasks as an ordinary check on trials, and then describe its tasks."""
    check, sample = trials.decide(question)
    summaries = _across_summaries(question)
    of_tasks = {summary: _estimate_trial_tasks(summary, check, trials) for summary in summaries}
    first = summaries[0]  # all summaries have the same tasks
    basis = basis_of_tasks(first, len(first.tasks), run_counts=[check.size])
    sizes = sizes_by_task(question, of_tasks) if _has_a_size_on_each_task(question) else []
    return DecidedCheck(replace(check, basis=basis, tasks=sizes), sample)


def _has_a_size_on_each_task(question: Question) -> bool:
    """Tell whether the tasks' means are enough to compute the check's size on each task alone."""
    if question.verb == "usually":
        return False  # its size is a share of seeds, which the means don't show
    # An input outside any `across`, such as a lone trial, has no value on a single task.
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

    of_summaries = rows.estimates()
    of_sides = estimate_quantities(question.sides, of_summaries)
    difference = first_less_second(of_sides)
    of_tasks = _task_estimates(question, rows, of_summaries)
    rounding = _total_rounding(of_sides)

    check = _judge(question, rows, difference, rounding)
    trial_checks = rows.trial_checks if isinstance(rows, TaskSamples) else []
    check = replace(
        _with_trials_and_notes(check, trial_checks, chooser.notes),
        means=[side.value for side in of_sides] if len(of_sides) == 2 else [],
        rows=_count_rows(rows),
        tasks=sizes_by_task(question, of_tasks) if of_tasks else [],
        seconds=time.perf_counter() - started,
    )
    return DecidedCheck(check, _as_check_sample(difference, rounding))


def _judge(question: Question, rows: _SummaryRows, estimate: Estimate, rounding: float) -> Check:
    """Give the verdict. Refuse it if few rows decide it, or if unnamed groups would overturn it."""
    if question.verb != "reproduces":  # that verb needs no standard error
        _refuse_unreliable_error(question, rows, estimate, rounding)
    basis = with_error(_basis(question, rows), estimate)
    check = replace(check_of_estimate(question, estimate, rounding), basis=basis)
    refuse_unnamed_groups(question, check, estimate, _other_groupings(question, rows))
    return check


def _total_rounding(of_sides: Sequence[Estimate]) -> float:
    """Return how far floating-point arithmetic may have moved the difference of the sides."""
    return float(sum(rounding_in(np.float64(side.value)) for side in of_sides))


def _as_check_sample(estimate: Estimate, rounding: float) -> CheckSample:
    """Wrap an estimate as the sample by which a table compares this cell with others."""
    no_values = np.empty(0)  # a summary has no value for each row
    runs_id = frozenset(estimate.shifts_by_sample)  # two cells are paired if this is the same
    return CheckSample(no_values, runs_id, rounding, estimate)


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
    if not first or not second:
        return
    # Two paired metrics need no test here: aligning them has refused any rows that don't match.
    # With `across`, each task was aligned by itself, so nothing has compared the two sides yet.
    are_matched_already = not _across_summaries(question) and pairing.are_paired(readings)
    if not are_matched_already:
        overlap.refuse_partly_shared_examples(first, second)


def _task_estimates(
    question: Question, rows: _SummaryRows, of_summaries: Mapping[Summary, Estimate]
) -> TaskEstimates:
    """Estimate each task of each `across`: the mean of its runs, or else its metric.

    The result is empty if the question has no `across`.
    """
    if isinstance(rows, TaskSamples):
        return rows.task_estimates
    estimates = {}
    for summary in _across_summaries(question):
        of_tasks = estimate_quantities(summary.parts, of_summaries)
        estimates[summary] = dict(zip(summary.tasks, of_tasks, strict=True))
    return estimates


def _refuse_unreliable_error(
    question: Question, rows: _SummaryRows, estimate: Estimate, rounding: float
) -> None:
    """Refuse a check if only a few rows move its estimate, since its error then means little.

    That can happen to a metric, and to tasks whose runs are yes or no, if nearly all are alike.
    """
    if isinstance(rows, MetricColumns):
        _refuse_unsmooth_metrics(question, rows, estimate, rounding)
    elif rows.are_yes_or_no:
        smoothness.refuse_too_few_moving_rows(
            question, estimate, rounding, has_continuous_column=False
        )


def _refuse_unsmooth_metrics(
    question: Question, columns: MetricColumns, estimate: Estimate, rounding: float
) -> None:
    """Refuse metrics whose result only a few rows move, such as a maximum or a perfect score."""
    if columns.has_a_quantile:
        # The estimate comes from leaving out half of the rows at a time, which does not show how
        # many single rows move it. So judge the one from leaving out each row in turn.
        estimate = estimate_difference(question, columns.plain_estimates())
    is_continuous = smoothness.any_column_is_continuous(columns.samples)
    smoothness.refuse_too_few_moving_rows(
        question, estimate, rounding, has_continuous_column=is_continuous
    )


def _basis(question: Question, rows: _SummaryRows) -> Basis:
    """Describe for the record what the check has counted: rows, groups or tasks.

    Metrics within an `across` count as tasks. `halves` records that the error of metrics comes from
    random halves of the rows, as it does for a quantile.
    """
    if isinstance(rows, TaskSamples):
        return rows.basis
    across_summaries = _across_summaries(question)
    if across_summaries:
        first = across_summaries[0]  # all summaries have the same tasks
        basis = basis_of_tasks(first, len(first.tasks), run_counts=rows.counts)
    else:
        basis = rows.basis
    return replace(basis, halves=rows.has_a_quantile)


def _other_groupings(question: Question, rows: _SummaryRows) -> Iterator[Regrouped]:
    """Estimate again for each column that would put the rows into other groups."""
    for group_by in grouping.possible_groupings(rows.readings):
        groups = rows.groups_to_try(group_by)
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
