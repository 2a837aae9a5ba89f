"""Deciding a question on recorded runs: all rows at once, in one look.

This module reads the sides and tells whether they are paired. `paired.py` or `independent.py` then
gives the verdict. A question with a metric or an `across` goes to `summary_check.py` instead.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_rows.contents import content_digests
from pytest_claims.checks.on_rows.independent import decide_independent
from pytest_claims.checks.on_rows.paired import decide_paired
from pytest_claims.checks.on_rows.sides import evaluator_of, read_side
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.frames import pairing
from pytest_claims.frames.choosing.chooser import RowChooser
from pytest_claims.frames.groups import grouping
from pytest_claims.frames.reading import ColumnReading
from pytest_claims.frames.refusals import overlap, unlike_sides
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.record import Check

__tracebackhide__ = True


def decide(question: Question, root: str, trials: TrialChecks) -> DecidedCheck:
    """Answer a question of which at least one side is recorded.

    `root` is the folder in which relative paths are looked up. `trials` runs the other side, if
    that is made of trials.
    """
    started = time.perf_counter()
    chooser = RowChooser(Path(root))
    notes = chooser.notes  # remarks for the report, which the chooser and the steps below add to
    readings_by_side = [read_side(side, chooser) for side in question.sides]
    readings = [reading for of_side in readings_by_side for reading in of_side]

    if _are_independent(question, readings):
        first_side, second_side = readings_by_side
        _refuse_unfit_independent_sides(first_side, second_side)
        check = decide_independent(question, readings_by_side, trials, notes)
        sample = None  # there are two samples, and no single one of differences
    else:
        _refuse_averages_of_unlike_rows(readings_by_side)
        check, sample = decide_paired(question, readings, notes)

    check = _with_sources(check, readings)
    distinct_notes = list(dict.fromkeys([*check.notes, *notes]))
    check = replace(check, notes=distinct_notes, seconds=time.perf_counter() - started)
    return DecidedCheck(check, sample)


def values_of(quantity: Quantity, root: str) -> list[Any]:
    """Return a recorded quantity's value in each row, for a figure. They need not be numbers."""
    readings = read_side(quantity, RowChooser(Path(root)))
    aligned = pairing.align(readings, notes=[])
    return list(quantity.evaluate(evaluator_of(aligned)).value.tolist())


def _are_independent(question: Question, readings: Sequence[ColumnReading]) -> bool:
    """Tell whether the question compares two samples whose values do not pair up."""
    if len(question.varying_sides) != 2:
        return False  # a plain number is no sample
    if question.experiments:
        return True  # trials never pair up with recorded runs
    return not pairing.are_paired(readings)


def _refuse_unfit_independent_sides(
    first: Sequence[ColumnReading], second: Sequence[ColumnReading]
) -> None:
    """Refuse two sides that can't be compared as independent samples.

    They can't if they share rows, if they share some of their examples, or if their rows are of
    different kinds, such as other languages. A side that is made of trials has no readings.
    """
    overlap.refuse_shared_rows(first, second)
    overlap.refuse_partly_shared_examples(first, second)
    if first and second:
        unlike_sides.refuse_unlike_rows(first[0], second[0])


def _refuse_averages_of_unlike_rows(readings_by_side: Sequence[Sequence[ColumnReading]]) -> None:
    """Refuse two paired sides whose averages were taken over different kinds of rows.

    For example, one side may average each seed over French and German, and the other over French
    alone. Sides that are not averaged need no such test, since pairing matches them row by row.
    """
    if len(readings_by_side) != 2:
        return
    first, second = readings_by_side
    are_both_recorded = bool(first and second)  # a plain number has no readings
    if are_both_recorded and first[0].query.average:
        unlike_sides.refuse_unlike_rows(first[0], second[0])


def _with_sources(check: Check, readings: Sequence[ColumnReading]) -> Check:
    """Add to a check where its rows were read from, their digests, and any column of times."""
    assert check.rows is not None
    sources = [reading.source for reading in readings]
    time_column = grouping.time_column(readings)
    rows = replace(
        check.rows, sources=sources, time=time_column, contents=content_digests(readings)
    )
    return replace(check, rows=rows)
