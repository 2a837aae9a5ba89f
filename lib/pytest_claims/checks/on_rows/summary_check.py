"""Deciding a question on metrics, or on a statistic across tasks, in one look."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace as replace_fields
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.limits import measuring
from pytest_claims.checks.on_rows import estimates, metrics, tasks
from pytest_claims.checks.on_rows.unnamed_groups import refuse_unnamed_groups
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import DecidedCheck
from pytest_claims.errors import ClaimError
from pytest_claims.frames import grouping, overlap, pairing
from pytest_claims.frames.frame import Chooser
from pytest_claims.frames.reading import ChosenColumn
from pytest_claims.quantities.quantity import Evaluator, Quantity, Summary
from pytest_claims.quantities.summaries import Across, Metric
from pytest_claims.quantities.values import numbers, rounding_in
from pytest_claims.record import Check, Rows
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.estimate import Estimate, Groups
from pytest_claims.rules.scores import Score


def decide(question: Question, root: str, trials: TrialChecks) -> DecidedCheck:
    __tracebackhide__ = True
    _refuse_misuse(question)
    if question.is_by_seed:
        return _by_seed(question, trials)
    started, chooser, ran = time.perf_counter(), Chooser(Path(root)), list[Check]()

    def run(part: Quantity) -> CheckSample:
        __tracebackhide__ = True
        check, sample = trials.decide(_measuring(question, part), with_remarks=False)
        ran.append(check)
        assert sample
        return sample

    acrosses = [each for each in question.summaries if isinstance(each, Across)]
    scores = [each for each in question.summaries if isinstance(each, Metric)]
    scores += [metric for each in acrosses for metric in each.metrics]
    source: metrics.MetricColumns | tasks.TaskSamples
    if scores:
        source = metrics.MetricColumns(scores, chooser, is_comparison=not acrosses)
    else:
        source = tasks.TaskSamples(question, acrosses, chooser, run)
    _refuse_overlap(question, source.readings, bool(acrosses))
    found = source.estimates()
    sides = _estimates(question.sides, found)
    estimate = _first_less_second(sides)
    basis, means = source.basis, source.means if isinstance(source, tasks.TaskSamples) else {}
    if acrosses and isinstance(source, metrics.MetricColumns):
        basis = tasks.basis_of(acrosses[0], len(acrosses[0].tasks), source.counts)
        for each in acrosses:
            values = (part.value for part in _estimates(each.parts, found))
            means[each] = dict(zip(each.tasks, values, strict=True))
    rounding = float(sum(rounding_in(np.float64(side.value)) for side in sides))
    if question.verb != "reproduces":
        if isinstance(source, metrics.MetricColumns):
            metrics.refuse_too_few_that_matter(
                question, estimate, rounding, source.have_measurements
            )
            source.refuse_medians(found)
        elif source.are_yes_or_no:
            metrics.refuse_too_few_that_matter(question, estimate, rounding, False)
    check = estimates.check_on(question, estimate, rounding, basis)

    def by_column(name: grouping.GroupBy) -> tuple[Estimate, Groups] | None:
        if (groups := source.groups_by(name)) is None:
            return None
        return _first_less_second(_estimates(question.sides, source.estimates(name))), groups

    refuse_unnamed_groups(question, check, source.readings, estimate, by_column)
    # A line for each of many tasks would bury the verdict.
    sources = [reading.source for reading in source.readings if len(source.readings) <= 8]
    check = replace(
        _with_trials(check, ran, chooser.notes),
        means=[side.value for side in sides if len(sides) == 2],
        rows=Rows(
            noun=source.noun,
            counts=[source.count],
            sources=sources,
            time=grouping.time_column(source.readings),
        ),
        tasks=tasks.sizes(question, means) if means else [],
        seconds=time.perf_counter() - started,
    )
    key: Hashable = frozenset(estimate.samples)
    return DecidedCheck(check, CheckSample(np.empty(0), key, rounding, estimate))


def _refuse_misuse(question: Question) -> None:
    if question.verb == "usually" and not question.is_by_seed:
        raise ClaimError(
            "A metric, or a statistic across tasks, is one number, which usually can't count. Use "
            "greater, less or equal."
        )
    inputs = [each for side in question.sides for each in side.inputs]
    kinds = {(type(each), isinstance(each, Across) and bool(each.metrics)) for each in inputs}
    if len(kinds) > 1 and not question.is_by_seed:
        raise ClaimError(
            "A metric can be compared or combined only with another metric, and across only with "
            "across, or either with a plain number."
        )
    tasks.refuse_other_tasks(
        {a: a.tasks for a in question.summaries if isinstance(a, Across) and a.tasks}
    )


def _by_seed(question: Question, trials: TrialChecks) -> DecidedCheck:
    """A mean across tasks has a value on each seed, and so is decided like any other."""
    __tracebackhide__ = True
    check, sample = trials.decide(question)
    summaries = [each for each in question.summaries if isinstance(each, Across)]
    means = {
        each: {
            name: float(np.mean(trials.values_read(part, check.seeds)))
            for name, part in zip(each.tasks, each.parts, strict=True)
        }
        for each in summaries
    }
    basis = tasks.basis_of(summaries[0], len(summaries[0].tasks), [check.size])
    is_only_tasks = all(set(side.inputs) == set(side.summaries) for side in question.sides)
    sizes = tasks.sizes(question, means) if is_only_tasks and question.verb != "usually" else []
    return DecidedCheck(replace(check, basis=basis, tasks=sizes), sample)


def _measuring(question: Question, part: Quantity) -> Question:
    alone = Question(question.key, question.label, "measure", [part], seeds=question.seeds)
    if question.seeds:
        return replace_fields(alone, verb="reproduces")
    if alone.examples is None and not question.max_seeds:
        raise ClaimError("Across these tasks, say how many seeds to run on each, as in seeds=10.")
    return measuring(alone, question.max_seeds)


def _refuse_overlap(question: Question, readings: Sequence[ChosenColumn], is_across: bool) -> None:
    """Refuse two recorded sides that were scored on partly different examples."""
    sides = [[r for r in readings if r.column in side.columns] for side in question.sides]
    if len(sides) != 2 or not all(sides):
        return
    # Paired metrics have been matched row by row already.
    if is_across or not pairing.are_paired(readings):
        overlap.refuse_partly_shared_examples(*sides)


def _first_less_second(sides: Sequence[Estimate]) -> Estimate:
    return sides[0] - sides[1] if len(sides) == 2 else sides[0]


def _estimates(quantities: Sequence[Quantity], found: dict[Summary, Estimate]) -> list[Estimate]:
    """Arithmetic on summaries is done on their values, and on those without each observation."""
    kind = Score if any(isinstance(each, Score) for each in found.values()) else Estimate

    def function_of(side: Quantity) -> Callable[..., np.ndarray]:
        def fn(*arrays: np.ndarray) -> np.ndarray:
            given = dict(zip(side.summaries, arrays, strict=True))
            evaluator = Evaluator(given.__getitem__, rows=len(arrays[0]) if arrays else 1)
            return np.atleast_1d(evaluator.read(side, numbers).value)

        return fn

    def estimate_of(summary: Summary) -> Estimate:
        if summary in found:
            return found[summary]
        of_tasks = _estimates(summary.parts, found)  # the mean of a metric for each task
        return kind.combined(lambda *arrays: np.mean(arrays, axis=0), of_tasks)

    return [kind.combined(function_of(q), list(map(estimate_of, q.summaries))) for q in quantities]


def _with_trials(check: Check, ran: Sequence[Check], notes: list[str]) -> Check:
    return replace(
        check,
        experiments=[entry for each in ran for entry in each.experiments],
        verified=all(each.verified for each in ran) if ran else None,
        unverified_cause=next(filter(None, (each.unverified_cause for each in ran)), None),
        notes=list(dict.fromkeys([*(note for each in ran for note in each.notes), *notes])),
    )
