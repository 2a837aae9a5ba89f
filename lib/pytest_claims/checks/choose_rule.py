"""Choosing the rule for a question, and refusing a sample that is too small for that rule.

Checks on trials and checks on recorded rows both do this before they compute anything.
"""

from typing import NamedTuple

from pytest_claims.checks.build_check import unanswered_check
from pytest_claims.checks.decision import Aborted
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.rules import Rule, rule_for
from pytest_claims.rules.fixed import BinomialTest
from pytest_claims.seeds import MAX_SEEDS

__tracebackhide__ = True


def rule_of(question: Question) -> Rule:
    """Return the statistical test that answers the question."""
    return rule_for(
        question.verb,
        question.region,
        question.alpha,
        question.resolution,
        question.bounds,
        one_look=question.one_look,
        is_yes_or_no=question.is_yes_or_no,
        allows_for_skew=question.allows_for_skew,
        seeds_before_support=question.seeds_before_support,
    )


def refuse_undecidable(question: Question, size: int) -> None:
    """Refuse a sample of `size` observations if it could never give the verdict that is needed.

    That verdict is "supported", or "refuted" if the claim is marked `expect_refuted`. For example,
    5 seeds can't support "on more than 90% of seeds", even if all 5 agree.

    The ClaimError is raised inside an `Aborted`, which also carries the check to record.
    """
    rule = rule_of(question)
    # A measurement is never refuted, even in a claim that expects to be.
    needs_refutation = question.expects_refutation and question.verb != "measure"
    fewest = _fewest_seeds_to_refute(rule) if needs_refutation else rule.fewest_seeds()
    is_large_enough = fewest is not None and size >= fewest  # None means that no size would do
    if not is_large_enough:
        error = ClaimError(_too_small_message(question, size, fewest))
        raise Aborted(unanswered_check(question), error)


def _fewest_seeds_to_refute(rule: Rule) -> int | None:
    """Return a lower bound on the seeds that a refutation takes, or None if no number would do."""
    if not isinstance(rule, BinomialTest):
        return 0  # no bound is known for the other rules, so no sample is refused
    # Refuting "true on more than 90% of seeds" is the same as supporting the opposite claim,
    # "false on more than 10% of seeds".
    opposite_rule = BinomialTest(1 - rule.share, rule.alpha)
    return opposite_rule.fewest_seeds()


class _SizeWording(NamedTuple):
    """The words in which a message speaks of the size of a sample."""

    subject: str  # such as "A list of 5 examples"
    plural_noun: str
    advice: str


def _too_small_message(question: Question, size: int, fewest: int | None) -> str:
    """Write the error for a sample of `size` observations, which is too small for its rule.

    `fewest` is the smallest size that would do, or None if no size would. The error reads like
    "seeds=5 can never support this check: at alpha 0.001 it takes at least 66 runs even if ...".
    """
    wording = _size_wording(question, size)
    support_or_refute = "refute" if question.expects_refutation else "support"
    rule_settings = f"alpha {question.alpha:g}"
    if question.resolution:
        rule_settings += f" and resolution={question.resolution:g}"
    needed = f"at least {fewest}" if fewest else f"over {MAX_SEEDS}"
    return (
        f"{wording.subject} can never {support_or_refute} this check: at {rule_settings} it takes "
        f"{needed} {wording.plural_noun} even if every one agrees. {wording.advice}"
    )


def _size_wording(question: Question, size: int) -> _SizeWording:
    """Name what limits the sample: a list of examples, recorded runs, `seeds=` or the budget."""
    examples = question.examples
    if examples is not None and size == examples.observation_count:
        plural = f"{examples.noun}s"
        return _SizeWording(f"A list of {size} {plural}", plural, "Use a longer one.")
    if question.one_look:
        subject = f"{size} recorded runs" if question.is_recorded else f"seeds={size}"
        return _SizeWording(subject, "runs", "Use more, or a larger alpha.")
    advice = "Raise max_seeds, or use a larger alpha."
    return _SizeWording(f"A budget of max_seeds={size}", "seeds", advice)
