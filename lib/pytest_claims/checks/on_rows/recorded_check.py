"""Deciding a question from recorded runs: all rows at once, in one look."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace as replace_fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks import remarks, yes_or_no
from pytest_claims.checks.decide import refuse_undecidable, rule_of
from pytest_claims.checks.on_rows import dependent_rows
from pytest_claims.checks.on_rows.dependent_rows import CountedValues
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import (
    as_yes_or_no,
    concluded,
    concluded_on,
    condition_of,
    never_varied,
)
from pytest_claims.checks.results_table import DecidedCheck
from pytest_claims.checks.yes_or_no import SideValues, are_zero_or_one
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.frames import pairing
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.query import FrameQuery
from pytest_claims.frames.reading import ColumnReading, read_column
from pytest_claims.frames.refusals import overlap, unlike_sides
from pytest_claims.quantities.quantity import Evaluator, Quantity
from pytest_claims.quantities.values import conditions, numbers
from pytest_claims.record import Check, Rows, TaskSize
from pytest_claims.rules import ranges
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.fixed import ExactTest, TTest
from pytest_claims.rules.sequences import Values, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion
from pytest_claims.units import noun_of_group

MAX_KEPT = 2000  # values of a sample, in the record
MAX_TASKS_SHOWN = 200
_NOUNS = re.compile(r"seed|dataset|example|fold|split|task|run|subject|image|question")


class EvaluatedSide(NamedTuple):
    """One side of a check, on all its rows."""

    values: Values
    rounding: float
    compared: list[Values]
    is_yes_or_no: bool = False
    operands: Sequence[Values] = ()  # the columns of numbers that it was computed from


class RecordedCheck:
    """For one check. `trials` gives a side that is not recorded."""

    def __init__(self, root: str, trials: TrialChecks) -> None:
        self._chooser, self._trials = RowChooser(Path(root)), trials
        self._notes = self._chooser.notes
        self._of_trials: Check | None = None  # of a side that is not recorded, by itself

    def decide(self, question: Question) -> DecidedCheck:
        __tracebackhide__ = True
        started = time.perf_counter()
        readings = [self._read(side) for side in question.sides]
        everything = [reading for side in readings for reading in side]
        both_vary = all(side.inputs for side in question.sides) and len(question.sides) == 2
        is_independent = both_vary and (question.experiments or not pairing.are_paired(everything))
        if is_independent:
            overlap.refuse_shared_rows(*readings)
            overlap.refuse_partly_shared_examples(*readings)
        if both_vary and all(readings) and (is_independent or everything[0].query.average):
            unlike_sides.refuse_unlike_rows(readings[0][0], readings[1][0])
        if is_independent:
            check, sample = self._independent(question, readings), None
        else:
            check, sample = self._paired(question, everything)
        if check.rows:
            sources = [reading.source for reading in everything]
            rows = replace(check.rows, sources=sources, time=grouping.time_column(everything))
            check = replace(check, rows=rows)
        notes = list(dict.fromkeys([*check.notes, *self._notes]))
        return DecidedCheck(
            replace(check, notes=notes, seconds=time.perf_counter() - started), sample
        )

    def values_read(self, quantity: Quantity) -> list[Any]:
        sample = pairing.align(self._read(quantity), [])
        return list(quantity.evaluate(_evaluator(sample)).value.tolist())

    def _read(self, side: Quantity) -> list[ColumnReading]:
        if side.columns and side.experiments:
            raise ClaimError(
                f"{side} combines trials with recorded runs, which are independent. Make each a "
                "side of greater, less or equal."
            )
        return [read_column(column, self._chooser) for column in side.columns]

    def _paired(self, question: Question, readings: list[ColumnReading]) -> DecidedCheck:
        __tracebackhide__ = True
        sample = pairing.align(readings, self._notes)
        _refuse_too_few(sample.count, 1 if question.verb == "reproduces" else 2, question.sides[0])
        refuse_undecidable(question, rule_of(question), sample.count)
        sides = [evaluate(question, side, sample) for side in question.sides]
        with np.errstate(over="ignore"):
            x = numbers(sides[0].values - sum(side.values for side in sides[1:]), "The difference")
        if question.bounds and not question.bounds[0] <= x.min() <= x.max() <= question.bounds[1]:
            raise ClaimError(
                f"The values, {x.min():g} to {x.max():g}, exceed bounds={question.bounds}."
            )
        read, frame = _values_of(question, sides), readings[0].query
        rounding, noun = sum(side.rounding for side in sides), noun_of(frame)
        question = replace_fields(question, folds=pairing.cross_validation_k(readings))
        if not question.folds:
            question = yes_or_no.exact_question(question, read) or question
        ordered = np.sort(x)  # so that not even the rounding of a sum depends on the rows' order
        found = rule_of(question).conclude(ordered, rounding)
        if question.verb == "usually" and noun in ("seed", "run") and _is_one_run(sides[0]):
            found = Conclusion("inconclusive", identical=True)
        self._notes += _remarks(question, [ordered], sides, found)
        # In a table, cells of the same runs are compared in pairs.
        identity, order = (
            pairing.identify_runs(readings[0], sample)
            if question.table
            else (None, np.arange(len(x)))
        )
        check, estimate = dependent_rows.allow_for(
            question,
            concluded_on(question, found, ordered, read),
            readings,
            [CountedValues(x[order], grouping.source_rows(readings, sample, order), identity)],
            rounding,
        )
        is_listed = sample.pair_numbers is not None and sample.count <= MAX_KEPT
        kept = x.tolist() if is_listed else _spread_of(ordered)
        low, high = question.region
        as_claimed = x.sum() if question.verb == "usually" else ((low < x) & (x < high)).sum()
        condition = condition_of(question, sides[0].compared)
        if condition and check.basis:  # its range takes the rows for independent
            condition = replace(condition, range=(None, None))
        is_constant = never_varied(sides[0].compared or read.sides)
        check = replace(
            check,
            never_varied=[] if question.is_yes_or_no else is_constant,
            seeds=list(sample.pair_numbers or () if is_listed else range(len(kept))),
            values=kept,
            means=[mean_and_spread(np.sort(side.values))[0] for side in sides if len(sides) == 2],
            condition=condition,
            tasks=_averaged_tasks(question, readings[0], sample, x),
            rows=Rows(
                noun=noun,
                counts=[len(x)],
                as_claimed=int(as_claimed),
                dropped=sample.dropped,
                averaged=frame.average,
            ),
        )
        return DecidedCheck(check, CheckSample(x[order], identity, rounding, estimate))

    def _independent(self, question: Question, readings: list[list[ColumnReading]]) -> Check:
        __tracebackhide__ = True
        if question.bounds:
            raise ClaimError("bounds= is for paired values, and these two samples are independent.")
        if any(pairing.cross_validation_k(own) for own in readings):
            raise ClaimError(
                'Folds are compared in pairs: give both sides the same folds, and by="split".'
            )
        samples = [pairing.align(own, self._notes) if own else None for own in readings]
        for side, sample in zip(question.sides, samples, strict=True):
            _refuse_too_few(sample.count if sample else 2, 2, side)
        sides = [
            evaluate(question, side, sample) if sample else self._run(question, side)
            for side, sample in zip(question.sides, samples, strict=True)
        ]
        a, b = (np.sort(side.values) for side in sides)
        rounding, read = sum(side.rounding for side in sides), _values_of(question, sides)
        question = yes_or_no.exact_question(question, read) or question
        found = _compare(question, a, b, rounding)
        self._notes += _remarks(question, [a, b], sides, found)
        means = [mean_and_spread(x)[0] for x in (a, b)]
        estimate = float(numbers(means[0] - means[1], "The difference"))
        sd = math.hypot(ranges.standard_deviation(a), ranges.standard_deviation(b))
        if question.is_yes_or_no:
            quoted = ExactPValues.of_independent(a, b).interval((1 - question.level) / 2)
            check = as_yes_or_no(concluded(question, found, quoted, sd), read, is_over_seeds=False)
        else:
            check = concluded(question, found, ranges.difference_range(a, b, question.level), sd)
            check = replace(check, test="welch", never_varied=never_varied([a, b]))
        counted = [
            CountedValues(side.values, grouping.source_rows(own, sample) if sample else None, place)
            for place, (own, sample, side) in enumerate(zip(readings, samples, sides, strict=True))
        ]
        check, _ = dependent_rows.allow_for(
            question, check, [*readings[0], *readings[1]], counted, rounding
        )
        if ran := self._of_trials:
            check = replace(check, experiments=ran.experiments, notes=ran.notes)
            check = replace(check, verified=ran.verified, unverified_cause=ran.unverified_cause)
        dropped = sum(sample.dropped for sample in samples if sample)
        rows = Rows(
            noun="row" if grouping.time_column([*readings[0], *readings[1]]) else "run",
            counts=[len(a), len(b)],
            dropped=dropped,
            samples=[_spread_of(a), _spread_of(b)],
        )
        return replace(check, estimate=estimate, means=means, rows=rows)

    def _run(self, question: Question, side: Quantity) -> EvaluatedSide:
        __tracebackhide__ = True
        self._of_trials, sample = self._trials.decide(replace_fields(question, sides=[side]), False)
        assert sample
        return EvaluatedSide(sample.values, sample.rounding, [])


def _evaluator(sample: pairing.AlignedColumns) -> Evaluator:
    return Evaluator(sample.values.__getitem__, rows=sample.count)


def evaluate(question: Question, side: Quantity, sample: pairing.AlignedColumns) -> EvaluatedSide:
    __tracebackhide__ = True
    kind, shape = conditions if question.verb == "usually" else numbers, (sample.count,)
    evaluator = _evaluator(sample)
    try:
        value, rounding, compared, is_yes_or_no, _ = evaluator.read(side, kind)
    except NotFinite as error:
        raise ClaimError(sample.infinity_message or f"{error}. {error.advice}") from None
    if side.inputs and value.shape != shape:
        raise ClaimError(f"{side} must give a single value for each row.")
    columns = [np.broadcast_to(each, shape) for each in compared]
    values = np.broadcast_to(value, shape).astype(float)
    operands = [operand for _, operand in evaluator.operands]
    return EvaluatedSide(values, float(np.max(rounding)), columns, is_yes_or_no, operands)


def _values_of(question: Question, sides: list[EvaluatedSide]) -> SideValues:
    pairs = zip(question.sides, sides, strict=True)
    are_conditions = all(side.is_yes_or_no for quantity, side in pairs if quantity.inputs)
    operands = [x for side in sides for x in side.operands]
    values = [side.values for side in sides]
    return SideValues(values, are_conditions, len(operands), are_zero_or_one(*operands))


def _is_one_run(side: EvaluatedSide) -> bool:
    """Whether a condition tests numbers that are the same in every run, and are no yes or no."""
    are_constant = all((x == x[0]).all() for x in side.operands)
    return are_constant and not are_zero_or_one(*(x[np.isfinite(x)] for x in side.operands))


def _compare(question: Question, a: Values, b: Values, rounding: float) -> Conclusion:
    if isinstance(rule := rule_of(question), TTest | ExactTest):
        return rule.compare(a, b, rounding)
    return Conclusion(
        "measured", identical=all(rule.conclude(x, rounding).identical for x in (a, b))
    )


def _refuse_too_few(count: int, fewest: int, side: Quantity) -> None:
    if count < fewest:
        raise ClaimError(
            f"{side} has {count} run{'s' * (count != 1)}, and this check needs {fewest}."
        )


def _remarks(
    question: Question, samples: list[Values], sides: list[EvaluatedSide], found: Conclusion
) -> Iterator[str]:
    if question.verb in ("usually", "reproduces"):
        return
    yield from remarks.on_skew(question, *samples)
    yield from remarks.on_margin(question, max(np.abs(s.values).max() for s in sides), found)


def _spread_of(ordered: Values) -> list[float]:
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_KEPT)).round().astype(int)
    return list(ordered[places].tolist())


def noun_of(frame: FrameQuery) -> str:
    """What sentences call one row."""
    if frame.last is not None and not frame.by:
        return "run"
    found = _NOUNS.search(re.sub(r"[\W_]", "", frame.by[0]).lower()) if len(frame.by) == 1 else None
    if found:
        return found[0].replace("dataset", "data set")
    return noun_of_group(frame.by) if frame.average else "row"


def _averaged_tasks(
    question: Question, reading: ColumnReading, sample: pairing.AlignedColumns, x: Values
) -> list[TaskSize]:
    """For the plot of a check on the averages of a few tasks."""
    if not reading.query.average or len(x) > MAX_TASKS_SHOWN or question.verb == "usually":
        return []
    by, rows = reading.query.by, sample.rows_of[reading.column]
    names = (", ".join(str(reading.frame[name].raw[row]) for name in by) for row in rows)
    return list(map(TaskSize, names, x.tolist()))
