"""What a reader should know about a check's sample, beside its verdict."""

import math
from collections.abc import Iterator

import numpy as np

from pytest_claims.checks import identical
from pytest_claims.checks.question import Question
from pytest_claims.checks.sample import Observation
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


def _not_repeatable(question: Question) -> str:
    if question.examples is not None:
        return "Not repeatable: an example got another answer when asked again, as sampled ones do."
    return (
        "Not repeatable: one seed gives another result in each new process, as timings and some "
        "GPU operations do. If you did not expect that, find the generator that the seed misses."
    )


def on_sample(
    question: Question, sample: list[Observation], found: Conclusion, is_noisy: bool
) -> Iterator[str]:
    """`is_noisy` says that the repeat gave other values, by chance alone."""
    is_share = len(question.sides) == 1 and all(o.is_yes_or_no for o in sample)
    is_exact = question.verb in ("reproduces", "usually") or question.bounds or is_share
    is_skewed = not (is_exact or found.identical) and is_plainly_skewed(
        np.array([o.value for o in sample])
    )
    # Timings are both noisy and skewed, and get one note.
    if spread := [_not_repeatable(question)] * is_noisy + [skewed(question)] * is_skewed:
        yield " ".join(spread)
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
