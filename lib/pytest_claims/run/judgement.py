"""Turning a claim's checks, and the way its code ended, into one verdict and an outcome.

The verdict comes from the checks that were made, and not from the exceptions that the claim's code
let through. So no `try`, and no skip after the fact, can hide a check that failed. The first of
these that applies decides:

1. An exception, a misuse or a check that ended in an error makes the claim an error.
2. A skip leaves it without a verdict, unless a check has been refuted or inconclusive before.
3. Otherwise the worst check counts: refuted, then inconclusive, then supported, then measured.

The mark `expect_refuted` leaves the verdict alone, and changes which verdict is a failure.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pytest_claims.errors import CheckFailed, ClaimError
from pytest_claims.record import Check, Outcome, Verdict
from pytest_claims.reports import sentences
from pytest_claims.run.assertions import is_assertion_on


@dataclass(frozen=True)
class ClaimEnding:
    """What a claim has done by the time that its code ends."""

    checks: list[Check]  # all of them, with measurements and with those that ended in an error
    returned_checks: list[Check]  # the very objects that the verbs gave to the claim's code
    expect_refuted: str | None  # the reason in that mark, or None without the mark
    raised: BaseException | None  # the exception that ended the code, if one did
    was_skipped: bool  # whether that exception is a skip
    noted_error: str | None  # the message of an error that did not end the code, as in a subtest
    # A claim with no checks is a misuse, unless it has made a table of published numbers.
    has_table: bool = False


class Judgement(NamedTuple):
    """A claim's verdict, and the outcome that pytest is to report."""

    verdict: Verdict | None  # None for a claim that is skipped
    outcome: Outcome
    reason: BaseException | None = None  # why it did not pass

    @classmethod
    def of_error(cls, error: BaseException) -> "Judgement":
        """Make the judgement of a claim that ends in an error."""
        return cls("error", "failed", error)


def judge(ending: ClaimEnding, allow_inconclusive: bool) -> Judgement:
    """Give a claim its verdict and its outcome, by the three steps at the top of this module.

    With `allow_inconclusive`, an inconclusive claim xfails and does not fail.
    """
    if _is_exception_forgiven(ending):  # the claim is judged as if its code had raised nothing
        ending = replace(ending, raised=None)
    error = _error_outside_checks(ending)
    if error is not None:
        return Judgement.of_error(error)

    judgement = _judge_checks(ending, allow_inconclusive)
    if judgement.outcome == "passed" and ending.raised is not None:
        # Every other exception has been dealt with, so this is a CheckFailed. None of this claim's
        # checks failed, so it comes from elsewhere, and is an error like any other exception.
        return Judgement.of_error(ending.raised)
    return judgement


def _error_outside_checks(ending: ClaimEnding) -> BaseException | None:
    """Return the first error that the claim has apart from its checks, or None if it has none.

    That is a mark without a reason, an exception that ended the code, or one that the code
    survived. A skip or a verb's CheckFailed does not count, since the checks decide those cases.
    """
    has_mark_without_reason = ending.expect_refuted == ""  # without the mark it is None
    if has_mark_without_reason:
        return ClaimError(
            'The mark expect_refuted needs a reason, as in @pytest.mark.expect_refuted("why").'
        )
    is_skip_or_failed_check = ending.was_skipped or isinstance(ending.raised, CheckFailed)
    if ending.raised is not None and not is_skip_or_failed_check:
        return ending.raised
    if ending.noted_error:
        return ClaimError(ending.noted_error)
    return None


def failure_of(checks: list[Check]) -> CheckFailed:
    """Make the exception that describes these refuted or inconclusive checks."""
    return CheckFailed("\n\n".join(sentences.failure_message(check) for check in checks))


def _misuse(message: str) -> Judgement:
    """Make the judgement of a claim that is written wrongly."""
    return Judgement.of_error(ClaimError(message))


def _is_exception_forgiven(ending: ClaimEnding) -> bool:
    """Say whether the exception that ended the code is just a result of an expected refutation.

    With the mark `expect_refuted`, a refuted check returns and the code goes on. That code may take
    support for granted, as in `assert check.estimate > 0`. So a failed assertion on the check is
    forgiven, and so is a skip.
    """
    if not _is_refuted_as_expected(ending):
        return False
    if ending.noted_error:  # something else has gone wrong too, so nothing is forgiven
        return False
    return ending.was_skipped or is_assertion_on(ending.returned_checks, ending.raised)


def _is_refuted_as_expected(ending: ClaimEnding) -> bool:
    """Say whether the claim is marked `expect_refuted`, and all its comparisons are refuted."""
    verdicts = {check.verdict for check in ending.checks if check.verdict != "measured"}
    return bool(ending.expect_refuted) and verdicts == {"refuted"}


def _judge_checks(ending: ClaimEnding, allow_inconclusive: bool) -> Judgement:
    """Judge a claim by its checks, given that its code did not end in an error.

    First come the cases in which the checks give no verdict: an error in a check, a skip, no check
    at all, and a replay. Otherwise the verdicts of the comparisons decide.
    """
    checks = ending.checks
    # The exception of such a check has not ended the code, so the test must have caught it.
    errors = [check.error for check in checks if check.verdict == "error"]
    if errors:
        return _misuse(f"A check ended in an error that the test caught:\n{errors[0]}")
    if ending.was_skipped and not _unsupported(checks):  # a skip must not hide a failed check
        return Judgement(None, "skipped", reason=ending.raised)
    if not checks and not ending.has_table:
        return _misuse(
            "This claim makes no check. Call claim.greater, claim.less, claim.equal, "
            "claim.usually or claim.reproduces, or else claim.measure, claim.table or "
            "claim.curve."
        )
    # Skips have been dealt with, so only `--claims-replay` can have left a check without a verdict.
    is_replay = any(check.verdict is None for check in checks)
    if is_replay:
        return Judgement(None, "skipped", ClaimError("A replay of one seed gives no verdict."))

    comparisons = [check for check in checks if not check.is_measurement]
    if ending.expect_refuted is not None:
        return _judge_expected_refutation(comparisons, ending.expect_refuted, allow_inconclusive)
    return _judge_by_worst_check(comparisons, allow_inconclusive)


def _judge_expected_refutation(
    comparisons: list[Check], reason: str, allow_inconclusive: bool
) -> Judgement:
    """Judge a claim that is marked `expect_refuted(reason)`.

    `comparisons` are its checks without the measurements, and there must be exactly one. If that is
    refuted, the claim xfails. If it is supported, the claim fails. If it is inconclusive, the mark
    makes no difference.
    """
    if len(comparisons) != 1:
        return _misuse(
            "A claim marked expect_refuted makes exactly one check, but this one made "
            f"{len(comparisons)}. Give each check a test of its own."
        )
    check = comparisons[0]
    if check.verdict == "refuted":
        return Judgement("refuted", "xfailed", CheckFailed(reason))
    if check.verdict == "supported":
        evidence = sentences.result_and_claim(check)
        message = f"The expect_refuted mark is out of date. Supported: {evidence}"
        return Judgement("supported", "failed", CheckFailed(message))
    return _judge_by_worst_check(comparisons, allow_inconclusive)


def _judge_by_worst_check(comparisons: list[Check], allow_inconclusive: bool) -> Judgement:
    """Give a claim the worst verdict of its checks, which are all decided and no measurements."""
    if not comparisons:
        return Judgement("measured", "passed")
    unsupported = _unsupported(comparisons)
    if not unsupported:
        return Judgement("supported", "passed")
    if any(check.verdict == "refuted" for check in unsupported):
        return Judgement("refuted", "failed", failure_of(unsupported))
    outcome: Outcome = "xfailed" if allow_inconclusive else "failed"
    return Judgement("inconclusive", outcome, failure_of(unsupported))


def _unsupported(checks: list[Check]) -> list[Check]:
    """Return the checks that are refuted or inconclusive."""
    return [check for check in checks if check.verdict in ("refuted", "inconclusive")]
