"""A verdict on an `Estimate`, and the question about groups that the author has not named."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import concluded
from pytest_claims.errors import ClaimError
from pytest_claims.frames import grouping
from pytest_claims.frames.independence import BEYOND_CHANCE
from pytest_claims.frames.reading import ChosenColumn
from pytest_claims.record import Basis, Check
from pytest_claims.rules.estimate import Estimate, Groups, effective_count
from pytest_claims.rules.fixed import TTest
from pytest_claims.rules.verdicts import Conclusion, FixedSeedsRule

MIN_GROUPS = 5

# The estimate if the rows were grouped by a column, with those groups. None if it can't be had.
ByColumn = Callable[[str], tuple[Estimate, Groups] | None]


def conclusion_on(question: Question, estimate: Estimate, rounding: float) -> Conclusion:
    if question.verb == "reproduces":
        return FixedSeedsRule(question.region).conclude(np.array([estimate.value]), rounding)
    if question.verb == "measure":
        return Conclusion("measured", identical=estimate.error <= rounding)
    return TTest(question.region, question.alpha, question.resolution or 0).judge(
        estimate, rounding
    )


def check_on(question: Question, estimate: Estimate, rounding: float, basis: Basis | None) -> Check:
    if question.bounds and not question.is_yes_or_no:
        raise ClaimError(
            "bounds= is for the mean of independent values, and not for groups, folds, a metric or "
            "across. To bound the means of groups, give recorded by= and average=True."
        )
    found = conclusion_on(question, estimate, rounding)
    check = concluded(question, found, estimate.range(question.level), None)
    basis = basis and replace(basis, error=estimate.error, freedom=estimate.freedom)
    return replace(check, estimate=estimate.value, basis=basis, test=check.test and "t")


def refuse_too_few_groups(groups: Groups, noun: str, text: str) -> None:
    sizes = np.bincount(groups)
    if len(sizes) < MIN_GROUPS:
        raise ClaimError(
            f"{text} has {len(sizes)} {noun}{'s' * (len(sizes) > 1)}, and a check by groups needs "
            f"{MIN_GROUPS}. For a claim about just these, use across."
        )
    if effective_count(np.sqrt(sizes)) < 2:
        raise ClaimError(
            f"One {noun} has {sizes.max():,} of the {len(groups):,} rows of {text}, so there "
            "are too few groups in effect. To count each once, give by= and average=True."
        )


def refuse_unnamed_groups(
    question: Question,
    check: Check,
    readings: Sequence[ChosenColumn],
    estimate: Estimate,
    by_column: ByColumn,
) -> None:
    """If the values cluster by a column, and counting by that column would not give this verdict.

    A measurement has none. There the error would have to be twice as large.
    """
    from scipy.special import fdtrc

    if check.verdict == "inconclusive" or question.verb == "reproduces" or not estimate.error:
        return
    for name in grouping.possible_groups(readings):
        if not (found := by_column(name)):
            continue
        other, sizes = found[0], np.bincount(found[1])
        # Leaving out one of few or unequal groups overstates the variance of independent rows so.
        inflation = (1 - 1 / len(sizes)) * (sizes / (sizes.sum() - sizes)).sum()
        ratio = (other.error / estimate.error) ** 2 / inflation
        if fdtrc(other.freedom, estimate.freedom, ratio) >= BEYOND_CHANCE:
            continue
        verdict = conclusion_on(question, other, 0.0).verdict
        if ratio > 4 if check.is_measurement else verdict != check.verdict:
            raise _unnamed_group(name, len(sizes), check)


def _unnamed_group(name: str, count: int, check: Check) -> ClaimError:
    outcome = (
        "its range would be over twice as wide"
        if check.is_measurement
        else f"it would not be {check.verdict}"
    )
    group = f"group={name!r}" if count >= MIN_GROUPS else f"by={name!r}, average=True"
    return ClaimError(
        f"The values of this check cluster by {name!r} far beyond chance, and counted by its "
        f"{count:,} values {outcome}. Say what the claim is about. For others like these, give "
        f"recorded {group}. For just these {count:,}, write .across({name!r}) on each side. If "
        "the rows are independent all the same, give recorded independent=True."
    )
