"""A verdict on an `Estimate`."""

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import concluded
from pytest_claims.errors import ClaimError
from pytest_claims.record import Basis, Check
from pytest_claims.rules.estimate import Estimate, Groups, effective_count
from pytest_claims.rules.fixed import TTest
from pytest_claims.rules.verdicts import Conclusion, FixedSeedsRule

MIN_GROUPS = 5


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
