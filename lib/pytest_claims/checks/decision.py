"""The two ways in which deciding a check ends: with a `DecidedCheck`, or by raising `Aborted`."""

from typing import NamedTuple

from msgspec.structs import replace

from pytest_claims.errors import explain
from pytest_claims.record import Check
from pytest_claims.rules.best import CheckSample


class DecidedCheck(NamedTuple):
    """A check with its verdict, and the whole sample, of which the record may keep only a part.

    `sample` is None where there is no single sample, as when the sides are independent.
    """

    check: Check
    sample: CheckSample | None


class Aborted(Exception):
    """Deciding a check ended in an error.

    The claim's code never sees this. `ClaimRun` records the `check` and raises the `error`.

    Attributes
    ----------
    check
        What was known of the check by then, with the verdict "error".
    error
        The original exception. It gets a note with the command that replays it, if there is one.
    """

    def __init__(self, check: Check, error: BaseException) -> None:
        """Put the error's text into the check, and the check's replay command into the error."""
        if check.replay:
            error.add_note(f"Replay it with: {check.replay}")
        self.check = replace(check, verdict="error", error=explain(error))
        self.error = error
