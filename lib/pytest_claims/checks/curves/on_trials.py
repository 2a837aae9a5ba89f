"""Measuring points of a line on trials: one point, or all those in an array that a trial returns.

The problem: a check reads one finite number on each seed, and a line may have a thousand, some of
them NaN. Yet its trials should be shared, repeated and guarded as those of any check are.

The approach: an ordinary check first reads a "proxy", a quantity that uses the same trials but
gives one finite number on each seed. That check runs the trials, and shows that no state has
affected them. The points are then taken from the results that it has read.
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
    """Run the trials of the question's quantity, and measure the points that they give.

    With an `x`, the quantity is one number on each seed, and gives the single point at that x. With
    None, the quantity is an array or a dict on each seed, and gives all the points of a line.
    """
    quantity = question.sides[0]
    proxy_check, seeds = _run_trials_by_proxy(question, trials, x)
    by_seed = _points_by_seed(quantity, x, trials, seeds)
    _refuse_unlike_points(question, by_seed)
    runs = _as_run_values(question, by_seed)

    measured = measure_points(question, runs)
    check = _with_trials_of_proxy(measured.last_check, proxy_check)
    results_vary = trials.read.any_result_varies(question.experiments, seeds)
    if not results_vary and _seems_to_ignore_its_seed(question, runs):
        note = f"No result varied with the seed. Check that {quantity} uses its seed."
        check = replace(check, notes=[*check.notes, note])
    return MeasuredPoints(measured.points, check)


def _run_trials_by_proxy(
    question: Question, trials: TrialChecks, x: X | None
) -> tuple[Check, Sequence[int]]:
    """Run the question's trials by measuring the proxy. Return that check and all its seeds."""
    quantity = question.sides[0]
    proxy = _with_evaluation(quantity, partial(_evaluate_proxy, quantity, x))
    check = trials.decide(replace_fields(question, sides=[proxy]), with_remarks=False).check
    read_by_this_check = trials.read.by_check[-1]
    return check, read_by_this_check.seeds


def _points_by_seed(
    quantity: Quantity, x: X | None, trials: TrialChecks, seeds: Sequence[int]
) -> dict[int, _PointsOnSeed]:
    """Compute the quantity's points on each seed, from the trials that have already run."""

    def evaluate_points(evaluator: Evaluator) -> Evaluated:
        return Evaluated(_read_points(quantity, x, evaluator))

    points = trials.read.values_of(_with_evaluation(quantity, evaluate_points), seeds)
    return dict(zip(seeds, points, strict=True))


def _with_evaluation(quantity: Quantity, evaluate: Callable[[Evaluator], Evaluated]) -> Quantity:
    """Make a quantity with the same text and inputs, which computes something else from them."""
    return Quantity(str(quantity), quantity.inputs, evaluate, quantity.functions)


def _evaluate_proxy(quantity: Quantity, x: X | None, evaluator: Evaluator) -> Evaluated:
    """Compute the proxy on one seed: the last point's value, or 0 if that has diverged.

    State might change only the earlier points, and the repeat must notice that too. The repeat
    compares the evaluator's operands, so the points are cut into stretches, such as epochs 1 to 10
    and 11 to 20, and each stretch is added to the operands.
    """
    values = _read_points(quantity, x, evaluator).values
    for stretch in np.array_split(values, _STRETCHES):
        evaluator.operands.append(Operand(quantity, stretch))
    last = values[-1]
    return Evaluated(float(last) if np.isfinite(last) else 0.0)


def _read_points(quantity: Quantity, x: X | None, evaluator: Evaluator) -> _PointsOnSeed:
    """Evaluate the quantity on one seed, allowing NaN and infinity, and give each value its x.

    With an `x`, the quantity must be one number, which is the point at that x. With None, it holds
    a whole line: [0.9, 0.5] has its points at 1 and 2, and {10: 0.9, 20: 0.5} at 10 and 20.
    """
    evaluated = quantity.evaluate(evaluator.accepting(Accepted.ANYTHING))
    raw_values = evaluated.value
    keys = evaluated.labels or labels_of(raw_values)  # the index of a pandas Series
    is_whole_line = x is None
    if is_whole_line and _is_dict_of_numbers(raw_values):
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
    """Return the x of a line's points and their values, both in order from left to right.

    `keys` are those of a dict, or the index of a pandas Series. The keys (20, 10) with the values
    [0.5, 0.9] give [10, 20] and [0.9, 0.5]. A plain list has no keys, and its x counts from 1.
    """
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
    ordered_x = left_to_right(list(position_by_x))
    positions = [position_by_x[x] for x in ordered_x]
    return ordered_x, values[positions]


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
    operands = _operands_of_all_seeds(on_seeds)
    examples = question.examples
    if examples is None or examples.groups is None:
        return RunValues(on_seeds[0].x, values, are_conditions, operands)
    # On examples, a "seed" is the index of an example.
    group_of_row = [examples.groups[example_index] for example_index in by_seed]
    group_means = _means_of_groups(values, group_of_row)
    return RunValues(on_seeds[0].x, group_means, are_conditions=False, operands=operands)


def _operands_of_all_seeds(on_seeds: list[_PointsOnSeed]) -> list[Values]:
    """Gather each operand's numbers on all seeds into one flat array: two arrays for `a - b`."""
    operands_by_seed = [points.operands for points in on_seeds]
    return [
        np.concatenate([np.ravel(on_seed) for on_seed in one_operand])
        for one_operand in zip(*operands_by_seed, strict=True)
    ]


def _means_of_groups(values: Values, group_of_row: list[int]) -> Values:
    """Average the rows of each group. The groups stay in the order in which they first appear."""
    rows_by_group = defaultdict(list)
    for row, group in zip(values, group_of_row, strict=True):
        rows_by_group[group].append(row)
    with np.errstate(invalid="ignore"):  # infinities of both signs give NaN, which is diverged too
        return np.array([np.mean(rows, axis=0) for rows in rows_by_group.values()])


def _with_trials_of_proxy(check: Check, proxy_check: Check) -> Check:
    """Copy from the proxy's check which trials were read, and whether their repeat agreed."""
    return replace(
        check,
        seeds=proxy_check.seeds,
        basis=proxy_check.basis,
        experiments=proxy_check.experiments,
        verified=proxy_check.verified,
        unverified_cause=proxy_check.unverified_cause,
        notes=proxy_check.notes,
    )


def _seems_to_ignore_its_seed(question: Question, runs: RunValues) -> bool:
    """Tell whether all seeds gave the very same finite values, where they should have differed."""
    if question.examples is not None:
        return False  # the trials vary by their example, and not by a seed
    if are_zero_or_one(runs.values):
        return False  # a yes or no may rightly be the same on every seed
    first_run = runs.values[0]
    return bool(np.isfinite(runs.values).all() and (runs.values == first_run).all())
