"""Measuring points of a line on trials: one point, or all those in an array that a trial returns.

The problem: a check reads one finite number on each seed, and a line may have a thousand, some of
them NaN. Yet its trials should be shared, repeated and guarded as those of any check are.

The approach: an ordinary check reads a stand-in, which is one finite number. That runs the trials,
and shows that no state has affected them. The points are then taken from the results that it read.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace as replace_fields
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.curves.points import MeasuredPoints, RunValues, measure_points
from pytest_claims.checks.curves.request import (
    as_x,
    left_to_right,
    refuse_too_few_or_many_points,
)
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.question import Question
from pytest_claims.checks.yes_or_no import are_zero_or_one
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import Evaluator, Operand
from pytest_claims.quantities.operations import Evaluated, labels_of
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import Accepted, as_numeric_array, describe, read_numbers
from pytest_claims.record import Check, X
from pytest_claims.rules.samples import Values

__tracebackhide__ = True

# The repeat compares the mean of each of this many stretches of an array. In a single mean, the
# large losses of the first epochs would hide state that changes only the small ones of the last.
_STRETCHES = 10


class _PointsOnSeed(NamedTuple):
    """What a quantity gives on one seed. `values` has a number for each x, as in `RunValues`."""

    x: list[X]
    values: Values
    are_conditions: bool
    operands: list[Values]


def measure_on_trials(question: Question, trials: TrialChecks, x: X | None) -> MeasuredPoints:
    """Measure the question's quantity as the one point at `x`, or without `x` as a whole line."""
    quantity = question.sides[0]
    stand_in = _with_evaluation(quantity, partial(_evaluate_stand_in, quantity, x))
    stand_in_question = replace_fields(question, sides=[stand_in])
    stand_in_check = trials.decide(stand_in_question, with_remarks=False).check

    seeds = trials.read.by_check[-1].seeds  # those that the stand-in's check has just read
    as_points = _with_evaluation(quantity, lambda seed: Evaluated(_read_points(quantity, x, seed)))
    by_seed = dict(zip(seeds, trials.read.values_of(as_points, seeds), strict=True))
    _refuse_unlike_points(question, by_seed)
    runs = _as_run_values(question, by_seed)

    measured = measure_points(question, runs)
    check = _with_facts_of_trials(measured.last_check, stand_in_check)
    results_vary = trials.read.any_result_varies(question.experiments, seeds)
    if not results_vary and _ignores_its_seed(question, runs):
        note = f"No result varied with the seed. Check that {quantity} uses its seed."
        check = replace(check, notes=[*check.notes, note])
    return MeasuredPoints(measured.points, check)


def _with_evaluation(quantity: Quantity, evaluate: Callable[[Evaluator], Evaluated]) -> Quantity:
    """Make a quantity with the same text and inputs, which computes something else from them."""
    return Quantity(str(quantity), quantity.inputs, evaluate, quantity.functions)


def _evaluate_stand_in(quantity: Quantity, x: X | None, evaluator: Evaluator) -> Evaluated:
    """Give the last value on this seed, or 0 if that has diverged.

    The stretches of the values become operands, so that the repeat compares them too.
    """
    values = _read_points(quantity, x, evaluator).values
    for stretch in np.array_split(values, _STRETCHES):
        evaluator.operands.append(Operand(quantity, stretch))
    last = values[-1]
    return Evaluated(float(last) if np.isfinite(last) else 0.0)


def _read_points(quantity: Quantity, x: X | None, evaluator: Evaluator) -> _PointsOnSeed:
    """Evaluate the quantity on one seed: as the one point at `x`, or else as a whole line."""
    evaluated = quantity.evaluate(evaluator.accepting(Accepted.ANYTHING))
    raw_values = evaluated.value
    keys = evaluated.labels or labels_of(raw_values)  # the index of a pandas Series
    if x is None and _is_dict_of_numbers(raw_values):
        keys = tuple(raw_values)
        raw_values = list(raw_values.values())
    values = read_numbers(raw_values, quantity, Accepted.ANYTHING)
    if x is None:
        all_x, values = _as_whole_line(quantity, keys, values)
    else:
        all_x, values = [x], _as_one_point(quantity, values)
    are_conditions = np.asarray(raw_values).dtype == bool
    operands = [operand.value for operand in evaluator.operands]
    return _PointsOnSeed(all_x, values, are_conditions, operands)


def _is_dict_of_numbers(value: object) -> bool:
    return isinstance(value, Mapping) and as_numeric_array(list(value.values())) is not None


def _as_one_point(quantity: Quantity, value: Values) -> Values:
    """Return the value of one point as an array of length 1, and refuse several values."""
    if value.size != 1:
        raise ClaimError(
            f"{quantity} is {describe(value)}, where one point needs a single value. Pick one with "
            "[index], or give the quantity itself as the line"
        )
    return value.reshape(1)


def _as_whole_line(
    quantity: Quantity, keys: Sequence[object] | None, values: Values
) -> tuple[list[X], Values]:
    """Return a line's x and its values, from left to right. Without `keys`, x counts from 1."""
    if values.ndim != 1:
        given = describe(values) if values.ndim else "one number"
        raise ClaimError(
            f"{quantity} is {given}, where a line needs a list of numbers. Return a number for "
            "each step, or give the line a dict with a quantity for each x"
        )
    refuse_too_few_or_many_points(len(values))
    if not keys:
        return list(range(1, len(values) + 1)), values
    position_by_x = {x: position for position, x in enumerate(as_x(keys))}
    if len(position_by_x) < len(keys):
        raise ClaimError(f"{quantity} has the same x twice in its index. Give each point its own")
    in_order = left_to_right(list(position_by_x))
    return in_order, values[[position_by_x[x] for x in in_order]]


def _refuse_unlike_points(question: Question, by_seed: dict[int, _PointsOnSeed]) -> None:
    """Refuse unless every seed has its points at the same x."""
    quantity = question.sides[0]
    noun = question.noun
    first_seed, first = next(iter(by_seed.items()))
    for seed, other in by_seed.items():
        if len(other.x) != len(first.x):
            raise ClaimError(
                f"{quantity} has {len(first.x):,} values on {noun} {first_seed} and "
                f"{len(other.x):,} on {noun} {seed}, and a mean of only the longer runs would "
                f"mislead. Cut all to one length, as in q[:{min(len(first.x), len(other.x))}], or "
                "pad a run that stops early: with its last value, or with NaN if it diverged."
            )
        if other.x != first.x:
            raise ClaimError(
                f"{quantity} has its points at other x on {noun} {seed} than on {noun} "
                f"{first_seed}. Return the same keys, in the same order, from every trial."
            )


def _as_run_values(question: Question, by_seed: dict[int, _PointsOnSeed]) -> RunValues:
    """Stack the seeds' values. The examples of a group are averaged, since they count as one."""
    on_seeds = list(by_seed.values())
    values = np.array([points.values for points in on_seeds])
    are_conditions = all(points.are_conditions for points in on_seeds)
    operands = [
        np.concatenate([np.ravel(on_seed) for on_seed in operand])
        for operand in zip(*(points.operands for points in on_seeds), strict=True)
    ]
    examples = question.examples
    if examples is None or examples.groups is None:
        return RunValues(on_seeds[0].x, values, are_conditions, operands)
    group_means = _means_of_groups(values, [examples.groups[index] for index in by_seed])
    return RunValues(on_seeds[0].x, group_means, are_conditions=False, operands=operands)


def _means_of_groups(values: Values, group_of_row: list[int]) -> Values:
    """Average the rows of each group. The groups stay in the order in which they first appear."""
    rows_by_group = defaultdict(list)
    for row, group in zip(values, group_of_row, strict=True):
        rows_by_group[group].append(row)
    with np.errstate(invalid="ignore"):  # infinities of both signs give NaN, which is diverged too
        return np.array([np.mean(rows, axis=0) for rows in rows_by_group.values()])


def _with_facts_of_trials(check: Check, stand_in_check: Check) -> Check:
    """Copy into a point's measurement which trials were read, and what their repeat has found."""
    return replace(
        check,
        seeds=stand_in_check.seeds,
        basis=stand_in_check.basis,
        experiments=stand_in_check.experiments,
        verified=stand_in_check.verified,
        unverified_cause=stand_in_check.unverified_cause,
        notes=stand_in_check.notes,
    )


def _ignores_its_seed(question: Question, runs: RunValues) -> bool:
    """Tell whether all seeds gave the very same values. A yes or no may rightly do so."""
    if question.examples is not None or are_zero_or_one(runs.values):
        return False
    return bool(np.isfinite(runs.values).all() and (runs.values == runs.values[0]).all())
