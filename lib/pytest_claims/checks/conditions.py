"""Describing the two parts of `usually(a > b)` for the record.

The check itself sees only a yes or no on each seed. Reports also say how large `a` and `b` were.
"""

from collections.abc import Sequence

import numpy as np

from pytest_claims import units
from pytest_claims.checks.question import Question
from pytest_claims.checks.short_texts import short_texts
from pytest_claims.checks.yes_or_no import bounds_of_difference
from pytest_claims.quantities.base import BaseQuantity, constant_value
from pytest_claims.record import ConditionEntry, as_stored_interval
from pytest_claims.rules import ranges
from pytest_claims.rules.samples import OPEN, Interval, Values, mean_and_spread


def describe_condition(
    question: Question, values_by_part: Sequence[Values]
) -> ConditionEntry | None:
    """Describe `a` and `b` of `usually(a > b)`, or return None for any other check.

    `values_by_part` has the values of `a` and then those of `b`. It lacks them if `a` or `b` is not
    one number on every seed, and the result is then None too.
    """
    comparison = question.sides[0].comparison
    has_values_of_both_parts = len(values_by_part) == 2
    if question.verb != "usually" or not comparison or not has_values_of_both_parts:
        return None
    parts = comparison.parts
    infinite_counts = [
        _count_diverged(part, values) for part, values in zip(parts, values_by_part, strict=True)
    ]
    return ConditionEntry(
        symbol=comparison.symbol,
        sides=[str(part) for part in parts],
        names=[part.name for part in parts],
        unit=units.common_unit([part.unit for part in parts]),
        means=[_mean_unless_diverged(values) for values in values_by_part],
        infinite=infinite_counts if any(infinite_counts) else [],
        short_sides=short_texts(parts),
        constants=[constant_value(part) for part in parts],
        range=as_stored_interval(_range_of_difference(parts, values_by_part, question.level)),
    )


def _count_diverged(part: BaseQuantity, values: Values) -> int:
    """Count the infinite values of one part of a condition.

    A plain number, such as the `inf` in `loss < inf`, has no inputs and has not diverged.
    """
    return int(np.isinf(values).sum()) if part.inputs else 0


def _mean_unless_diverged(values: Values) -> float | None:
    """Return the mean, or None if any value is infinite: a mean of the others would flatter."""
    if np.isinf(values).any():
        return None
    # The values are sorted so that not even the rounding of their sum depends on their order.
    mean, _ = mean_and_spread(np.sort(values))
    return mean


def _range_of_difference(
    parts: Sequence[BaseQuantity], values_by_part: Sequence[Values], level: float
) -> Interval:
    """Return the range of the mean of a - b. It has no ends if a difference is not finite."""
    values_of_a, values_of_b = values_by_part
    with np.errstate(over="ignore", invalid="ignore"):
        # Sorting keeps the rounding of their sum from depending on the order of the seeds.
        differences = np.sort(values_of_a - values_of_b)
    if not np.isfinite(differences).all():
        return OPEN  # from minus infinity to infinity
    # These are None unless the parts are yes or no, in which case the range is an exact one.
    yes_or_no_bounds = bounds_of_difference(parts, values_by_part)
    return ranges.range_of(differences, yes_or_no_bounds, level)
