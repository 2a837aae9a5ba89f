"""The state of one check on one night: what it found, and whether it was red.

A check is *red* if its own verdict would fail its claim. So of a claim that pytest reports as
failed, one check may be red while another is not, and a third may not have been reached at all.

A claim can also fail outside its checks, as by an exception between them. Its own code therefore
has a state too, which holds no check.
"""

from typing import NamedTuple

from pytest_claims.history.matching import with_constants_in_region
from pytest_claims.history.tables import mean_rank_checks, under_usual_key
from pytest_claims.record import Check, ClaimEntry, RunEntry


class CheckState(NamedTuple):
    """One check on one night, or with no `check`, a claim's code outside its checks."""

    claim: ClaimEntry
    check: Check | None  # with any plain number on its sides moved into its region
    position: int  # of the check in the claim, from 1. It is 0 if there is no check.
    is_red: bool

    @property
    def has_estimate(self) -> bool:
        """Whether there is a check, and it has a size to plot and to compare."""
        return self.check is not None and self.check.mean is not None


def states_of_checks(claim: ClaimEntry, run: RunEntry) -> list[CheckState]:
    """Return the state of each check of the claim that got a verdict, and of each mean rank."""
    checks = [*map(under_usual_key, claim.checks), *mean_rank_checks(claim)]
    return [
        CheckState(claim, with_constants_in_region(check), position, _is_red(check, claim, run))
        for position, check in enumerate(checks, start=1)
        if check.verdict is not None
    ]


def state_outside_checks(claim: ClaimEntry, run: RunEntry) -> CheckState | None:
    """Return the state of the claim's own code, or None if a skip or a red check cut that short."""
    has_red_check = any(_is_red(check, claim, run) for check in claim.checks)
    has_error_in_check = any(check.verdict == "error" for check in claim.checks)
    has_error_of_its_own = claim.verdict == "error" and not has_error_in_check
    if claim.outcome == "failed" and (has_error_of_its_own or not has_red_check):
        return CheckState(claim, check=None, position=0, is_red=True)
    if has_run_to_its_end(claim):
        return CheckState(claim, check=None, position=0, is_red=False)
    return None


def has_run_to_its_end(claim: ClaimEntry) -> bool:
    """Tell whether the claim has surely made all its checks. A failure may have stopped it."""
    return claim.verdict is not None and claim.outcome != "failed"


def surely_lacks(claim: ClaimEntry, state: CheckState) -> bool:
    """Tell whether a check that is missing from this entry of its claim was not in its code.

    `state` is the check on a night that did make it. The other explanation is that the claim
    stopped before it came to the check, as it does under pytest at its first red check.
    """
    came_as_far = len(claim.checks) >= state.position
    if has_run_to_its_end(claim) or came_as_far:
        return True
    if claim.verdict in (None, "error"):  # it was skipped, or raised
        return False
    # Its verdicts did not stop it if the very same ones did not stop it on the other night.
    verdicts = [check.verdict for check in claim.checks]
    return verdicts == [check.verdict for check in state.claim.checks[: len(verdicts)]]


def _is_red(check: Check, claim: ClaimEntry, run: RunEntry) -> bool:
    """Tell whether the check's own verdict fails its claim."""
    expects_refutation = claim.expect_refuted is not None
    if check.verdict == "refuted":
        return not expects_refutation
    if check.verdict == "supported":
        return expects_refutation  # the mark is then out of date
    if check.verdict == "inconclusive":
        # An older record lacks `allows_inconclusive`, and shows the setting only by this outcome.
        is_allowed = run.allows_inconclusive or claim.outcome == "xfailed"
        return not is_allowed
    return check.verdict == "error"
