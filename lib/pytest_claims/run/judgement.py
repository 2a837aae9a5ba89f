"""From a claim's checks, and how its code ended, to its verdict."""

from typing import NamedTuple

from pytest_claims.errors import CheckFailed, ClaimError
from pytest_claims.record import Check, Outcome, Verdict
from pytest_claims.reports.sentences import failure, sentence


class Judgement(NamedTuple):
    """A claim's verdict, and the outcome that pytest is to report."""

    verdict: Verdict | None
    outcome: Outcome
    reason: BaseException | None = None  # why it did not pass


def misuse(message: str) -> Judgement:
    return Judgement("error", "failed", ClaimError(message))


def failure_of(checks: list[Check]) -> CheckFailed:
    return CheckFailed("\n\n".join(map(failure, checks)))


def of_checks(
    everything: list[Check], expect_refuted: str | None, skipped: bool, allow_inconclusive: bool
) -> Judgement:
    """Of a claim whose code did not end in an error."""
    if errors := [check.error for check in everything if check.verdict == "error"]:
        return misuse(f"A check ended in an error that the test caught:\n{errors[0]}")
    red = [check for check in everything if check.verdict in ("refuted", "inconclusive")]
    if skipped and not red:
        return Judgement(None, "skipped")
    if not everything:
        return misuse(
            "This claim makes no check. Call claim.greater, claim.less, claim.equal, "
            "claim.usually or claim.reproduces, or else claim.measure or claim.table."
        )
    if any(check.verdict is None for check in everything):
        return Judgement(None, "skipped", ClaimError("replayed one seed: no verdict"))
    checks = [check for check in everything if not check.is_measurement]
    if expect_refuted is not None:
        if len(checks) != 1:
            return misuse(
                "A claim marked expect_refuted makes exactly one check, but this one made "
                f"{len(checks)}. Give each check a test of its own."
            )
        if checks[0].verdict == "refuted":
            return Judgement("refuted", "xfailed", CheckFailed(expect_refuted))
        if checks[0].verdict == "supported":
            message = f"The expect_refuted mark is out of date. Supported: {sentence(checks[0])}"
            return Judgement("supported", "failed", CheckFailed(message))
    if any(check.verdict == "refuted" for check in red):
        return Judgement("refuted", "failed", failure_of(red))
    if red:
        outcome: Outcome = "xfailed" if allow_inconclusive else "failed"
        return Judgement("inconclusive", outcome, failure_of(red))
    return Judgement("supported" if checks else "measured", "passed")
