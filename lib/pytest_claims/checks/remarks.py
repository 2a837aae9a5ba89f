"""What a reader should know about a check's sample, beside its verdict."""

import math
from collections.abc import Iterator

import numpy as np

from pytest_claims.checks import identical
from pytest_claims.checks.question import Question
from pytest_claims.checks.source import Observation
from pytest_claims.rules.sequences import is_plainly_skewed
from pytest_claims.rules.verdicts import Conclusion
from pytest_claims.units import LOG


def skewed(question: Question) -> str:
    if question.verb == "measure":
        return (
            "These values are plainly skewed, and the range then misses their true mean more often "
            "than it says. Take .log(), or use more seeds."
        )
    return (
        "These values are plainly skewed, and a verdict on their mean is then wrong more often "
        "than alpha. Take .log(), give bounds=, or count seeds with claim.usually."
    )


def on_sample(question: Question, sample: list[Observation], found: Conclusion) -> Iterator[str]:
    if question.verb == "usually":
        if len({o.operands for o in sample}) == 1 and question.examples is None:
            yield "The results never varied with the seed, so these seeds say no more than one."
        elif identical.ignores_an_argument(question, sample):
            yield from filter(None, [identical.likely_cause(question, sample)])
        return
    if question.is_yes_or_no and question.examples is None:
        yield "The results never varied with the seed. Check that the experiments use it."
    all_tie = question.is_yes_or_no and identical.ignores_an_argument(question, sample)
    if all_tie or (found.identical and found.verdict != "supported"):
        yield from filter(None, [identical.likely_cause(question, sample)])
    is_share = len(question.sides) == 1 and all(o.is_yes_or_no for o in sample)
    assumes_normal = not (
        question.verb == "reproduces" or question.bounds or found.identical or is_share
    )
    if assumes_normal and is_plainly_skewed(np.array([o.value for o in sample])):
        yield skewed(question)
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
