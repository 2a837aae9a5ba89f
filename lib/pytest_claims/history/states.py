"""The state of one check on one night: what it found, and whether it was red.

A check is *red* if its own verdict would fail its claim. So of a claim that pytest reports as
failed, one check may be red while another is not, and a third may not have been reached at all.

A claim can also fail outside its checks, as by an exception between them. Its own code therefore
has a state too, which holds no check.
"""

from typing import NamedTuple

from pytest_claims.history.matching import with_constants_in_region
from pytest_claims.history.tables import mean_rank_checks, without_diverged_suffix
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
    """Return the state of each check of the claim that got a verdict, and of each mean rank.

    The checks are put into a form that can be followed from night to night. A table's cell keeps
    its record key on a night when its runs diverge, and a row's mean rank counts as a measurement.
    """
    checks = [*map(without_diverged_suffix, claim.checks), *mean_rank_checks(claim)]
    return [
        CheckState(claim, with_constants_in_region(check), position, _is_red(check, claim, run))
        for position, check in enumerate(checks, start=1)
        if check.verdict is not None
    ]


def state_outside_checks(claim: ClaimEntry, run: RunEntry) -> CheckState | None:
    """Return the state of the claim's code outside its checks, or None if the night does not tell.

    The state is red if the claim failed for a reason other than a check, such as an `assert`. It is
    not red if the claim ran to its end. After a skip or a red check, some of the code has not run.
    """
    has_red_check = any(_is_red(check, claim, run) for check in claim.checks)
    has_error_in_check = any(check.verdict == "error" for check in claim.checks)
    has_error_of_its_own = claim.verdict == "error" and not has_error_in_check
    has_failed = claim.outcome == "failed"
    has_failed_outside_checks = has_failed and (has_error_of_its_own or not has_red_check)
    if has_failed_outside_checks:
        return CheckState(claim, check=None, position=0, is_red=True)
    if has_run_to_its_end(claim):
        return CheckState(claim, check=None, position=0, is_red=False)
    return None


def has_run_to_its_end(claim: ClaimEntry) -> bool:
    """Tell whether the claim has surely made all its checks. A failure may have stopped it."""
    return claim.verdict is not None and claim.outcome != "failed"


def surely_lacks(claim: ClaimEntry, state: CheckState) -> bool:
    """Tell whether a check that `claim` did not make was surely not in its code on that night.

    The check may also be missing because the claim stopped before it, as a claim does under pytest
    at its first red check. `state` is the check on another night, which did make it.
    """
    came_as_far = len(claim.checks) >= state.position
    if has_run_to_its_end(claim) or came_as_far:
        return True
    if claim.verdict in (None, "error"):  # it was skipped, or raised
        return False
    # The claim failed, and made fewer checks. But if the other night began with the very same
    # verdicts and still went on to the check, then those verdicts do not stop this claim.
    verdicts = [check.verdict for check in claim.checks]
    verdicts_on_other_night = [check.verdict for check in state.claim.checks[: len(verdicts)]]
    return verdicts == verdicts_on_other_night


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
