"""Measuring the cells of a table, also those in which some runs have diverged.

A run has diverged if its value is infinite or NaN. That is an error in any other measurement. But a
table should show it and go on, since a rival that diverges is a result. The mean of the other runs
would flatter that rival, so such a cell measures how many runs diverged, and nothing else.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
from msgspec import structs

from pytest_claims.checks.decision import Aborted, DecidedCheck
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import CellPosition, TableRequest
from pytest_claims.errors import NotFinite
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.record import CellKind, Check

__tracebackhide__ = True

Decide = Callable[[Question], DecidedCheck]
MeasuredCells = dict[CellPosition, DecidedCheck]


def measure_cells(
    table: TableRequest, table_name: str, table_key: str, decide: Decide
) -> MeasuredCells:
    """Measure each cell of a table, under a label such as "main: ours, wine".

    In that label, "main" is the `table_name`. `table_key` is the record key of the table.

    A row gets no overall cell if any of its cells has a single run or a diverged run, since the
    overall cell would then have no spread.
    """
    measured = {}
    rows_without_spread = set()
    for position, question in table.questions.items():  # the overall column comes last
        row, column = position
        is_overall = column not in table.given_columns
        if is_overall and row in rows_without_spread:
            continue
        label = f"{table_name}: {table.name_of_cell(position)}"
        measured[position] = decide(replace(question, table=table_key, label=label))
        if kind_of_cell(measured[position].check) != "mean":
            rows_without_spread.add(row)
    return measured


def kind_of_cell(check: Check) -> CellKind:
    """Tell whether a cell's measurement counts diverged runs, has a single run, or has a mean."""
    if check.diverged:
        return "diverged"
    return "single" if check.size == 1 else "mean"


def measure_or_count_diverged(question: Question, decide: Decide) -> DecidedCheck:
    """Decide a cell's question. If some of its runs have diverged, measure how many instead."""
    try:
        return decide(question)
    except (Aborted, NotFinite) as failure:
        if not _is_about_a_diverged_run(failure):
            raise
        if question.summaries:
            raise  # a summary is one number, and has no value on each run that could be counted
        counted = _count_diverged(question, decide)
        if counted is None:
            raise  # the cell's own values are all finite, so there is nothing to count
        return counted


def _is_about_a_diverged_run(failure: Aborted | NotFinite) -> bool:
    """Tell whether a check has failed on a value that is infinite or NaN."""
    # `Aborted` wraps the error that has ended a check.
    cause = failure.error if isinstance(failure, Aborted) else failure
    return isinstance(cause, NotFinite)


def question_on_divergence(question: Question) -> Question:
    """Turn the measurement of a quantity into that of the share of its runs that have diverged."""
    # Given a quantity, a NumPy function returns another quantity, which its types don't say.
    is_finite = cast(Quantity, np.isfinite(question.sides[0]))
    has_diverged = ~is_finite
    # The share gets a key of its own, or a history would take it for a sudden change of the mean.
    return replace(
        question,
        key=f"{question.key}: diverged",
        label=f"{question.label}: diverged",
        sides=[has_diverged.named("diverged")],
    )


def _count_diverged(question: Question, decide: Decide) -> DecidedCheck | None:
    """Measure the share of a cell's runs that have diverged, and note their number in the check.

    Returns None if the cell's own values are all finite. For example, a cell of `1 / loss` has the
    finite value 0 on a run whose `loss` is infinite.
    """
    check, sample = decide(question_on_divergence(question))
    count = int(np.count_nonzero(sample.values)) if sample else 0
    if not count:
        return None
    return DecidedCheck(structs.replace(check, diverged=count), sample)
