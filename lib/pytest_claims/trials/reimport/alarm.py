"""Ending a new interpreter's work in a way that the user's code can't swallow.

An exception alone is not enough. `rmtree(ignore_errors=True)`, a retry loop or a fallback value
would hide it, and the verdict would rest on a trial that the claim's process never would have run.
So the parent is told first, and the exception only stops the call.
"""

import mmap
import os
from collections.abc import Callable
from typing import NoReturn

from pytest_claims.trials.backends.interface import Unavailable

_MAX_REASON_BYTES = 4096  # one page of memory


class Alarm:
    """Reports the first thing that was stopped, also if a fork of this process attempted it."""

    def __init__(self, report: Callable[[Unavailable], object]) -> None:
        self._report = report
        self._process = os.getpid()
        self._reason = mmap.mmap(-1, _MAX_REASON_BYTES)  # forks share it, but not our pipes

    def trip(self, reason: str) -> NoReturn:
        """Tell the parent the reason, and raise it."""
        refusal = Unavailable(reason)
        if self.refusal() is None:
            encoded = reason.encode(errors="replace")[:_MAX_REASON_BYTES]
            self._reason[: len(encoded)] = encoded
            if os.getpid() == self._process:
                self._report(refusal)
        raise refusal

    def refusal(self) -> Unavailable | None:
        """Return what tripped the alarm, if anything has."""
        if not self._reason[0]:
            return None
        return Unavailable(self._reason[:].rstrip(b"\0").decode(errors="replace"))
