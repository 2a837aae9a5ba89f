"""The notes on skew and on a doubtful margin, which checks on trials and on rows both get.

A note stands beside a verdict in the report, and never changes it. Each function here returns a
list with one note or none.
"""

import math

from pytest_claims.checks.question import Question
from pytest_claims.rules.samples import Values, side_of_long_tail
from pytest_claims.rules.verdicts import Conclusion
from pytest_claims.units import LOG

# A sentence for the messages on noise and state, which timings are the commonest cause of.
ON_TIMINGS = "The manual has a recipe for timings: docs/recipes/latency.md."

# From this many values on, a mean is taken to be near enough normal, whatever their skew.
_ENOUGH_FOR_ANY_SKEW = 10_000
# A margin of so many times the largest value is probably in another unit, such as 5 for 0.05.
# This is a judgement: a smaller factor would also question margins that are merely generous.
_DOUBTFUL_MARGIN_FACTOR = 5


def on_skew(question: Question, *samples: Values) -> list[str]:
    """Return a note that a measurement's range is unreliable, if any sample is plainly skewed.

    Other checks need no warning, since a verdict allows for skew and a yes or no is exact.
    """
    if question.verb != "measure" or question.is_yes_or_no:
        return []
    if not any(_is_too_skewed_for_range(values) for values in samples):
        return []
    return [
        "These values are plainly skewed, and the range then misses their true mean more often "
        "than it says. Take .log(), or use more seeds."
    ]


def _is_too_skewed_for_range(values: Values) -> bool:
    """Tell whether the values have a long tail, and are too few for their mean to be normal."""
    return len(values) < _ENOUGH_FOR_ANY_SKEW and bool(side_of_long_tail(values))


def on_margin(question: Question, largest: float, conclusion: Conclusion) -> list[str]:
    """Return a note if a check is supported by a margin so wide that it could hardly have failed.

    An example is `within=5` on accuracies, which never exceed 1. `largest` is the greatest absolute
    value of any number that the check has read.
    """
    # On logarithms the margin stands for a factor, and so has no unit that could be mistaken.
    is_a_factor = any(side.unit == LOG for side in question.sides)
    if conclusion.verdict != "supported" or is_a_factor:
        return []
    tolerance = _tolerance(question)
    has_scale = largest > 0  # values that are all 0 show nothing of their unit
    is_margin_doubtful = has_scale and tolerance > _DOUBTFUL_MARGIN_FACTOR * largest
    if not is_margin_doubtful:
        return []
    return [
        f"The margin, {tolerance:g}, is far beyond the values, which never exceed {largest:.3g} in "
        "size. This check could hardly fail: is the margin in the values' unit?"
    ]


def _tolerance(question: Question) -> float:
    """Return by how much the first side may fall short of its target and still pass.

    `within=0.1` and `by=-0.1` both let it fall short by 0.1. `by=0.1` demands a gain, and so gives
    the negative tolerance -0.1.
    """
    low, high = question.region
    if math.isfinite(low) and math.isfinite(high):
        within = (high - low) / 2  # `equal` and `reproduces` have a region twice as wide as this
        return within
    # `greater` has the region (by, inf), and `less` has (-inf, -by).
    by = low if math.isfinite(low) else -high
    return -by
