"""What a reader should know about a check's sample, beside its verdict."""

import math
from collections.abc import Iterator

import numpy as np

from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.sample import Observation
from pytest_claims.checks.question import Question
from pytest_claims.rules.sequences import Values, long_tail
from pytest_claims.rules.verdicts import Conclusion
from pytest_claims.units import LOG

_SKEWED = (
    "These values are plainly skewed, and the range then misses their true mean more often than it "
    "says. Take .log(), or use more seeds."
)
ON_TIMINGS = 'The guide has a recipe for timings: see "Timings" in docs/writing-claims.md.'
_ENOUGH_FOR_SKEW = 10_000  # values, beyond which a mean is near enough normal


def on_skew(question: Question, *samples: Values) -> list[str]:
    """Only for a measurement's range: a verdict allows for skew."""
    is_student = question.verb == "measure" and not question.is_yes_or_no
    return [_SKEWED] * (
        is_student and any(len(x) < _ENOUGH_FOR_SKEW and long_tail(x) for x in samples)
    )


def _not_repeatable(question: Question) -> str:
    if question.examples is not None:
        return "Not repeatable: an example got another answer when asked again, as sampled ones do."
    return (
        "Not repeatable: one seed gives another result in each new process, as timings and some "
        f"GPU operations do. {ON_TIMINGS} If it should not vary, find the generator that the seed "
        "misses."
    )


def on_sample(
    question: Question, sample: list[Observation], found: Conclusion, is_noisy: bool
) -> Iterator[str]:
    """`is_noisy` says that the repeat gave other values, by chance alone."""
    skew = [] if found.identical else on_skew(question, np.array([o.value for o in sample]))
    # Timings are both noisy and skewed, and get one note.
    if spread := [_not_repeatable(question)] * is_noisy + skew:
        yield " ".join(spread)
    is_exact = question.is_yes_or_no or question.verb == "usually"
    all_tie = is_exact and identical.ignores_an_argument(question, sample)
    if all_tie or (found.identical and found.verdict != "supported" and not question.is_yes_or_no):
        yield from filter(None, [identical.likely_cause(question, sample)])
    if question.verb == "usually":
        return
    largest = max(abs(number) for o in sample for number in (*o.sides, *o.operands))
    yield from on_margin(question, largest, found)


def on_margin(question: Question, largest: float, found: Conclusion) -> Iterator[str]:
    """`largest` is the greatest size of any number that the check read."""
    low, high = question.region
    slack = (high - low) / 2 if math.isfinite(high - low) else min(-low, high)
    is_a_factor = any(side.unit == LOG for side in question.sides)  # which has no unit to mistake
    if found.verdict == "supported" and not is_a_factor and 0 < 5 * largest < slack:
        yield (
            f"The margin, {slack:g}, is far beyond the values, which never exceed {largest:.3g} in "
            "size. This check could hardly fail: is the margin in the values' unit?"
        )
