"""Ending a new interpreter's work in a way that the user's code can't swallow.

The alarm is tripped when an import would destroy a file, or when a trial uses a patch that could
not be sent. An exception alone is not enough. `rmtree(ignore_errors=True)`, a retry loop or a
fallback value would hide it, and the verdict would rest on a trial that the claim's process never
would have run. So the parent is told first, and the exception only stops the call.
"""

import mmap
import os
from collections.abc import Callable
from typing import NoReturn

from pytest_claims.trials.backends.interface import Unavailable

_MAX_REASON_BYTES = 4096  # one page of memory


class Alarm:
    """Stops a harmful call by raising, and makes sure that the parent process learns of it.

    The first reason for which it was tripped is remembered, even if that happened in a fork of this
    process, or the user's code has caught the exception.
    """

    def __init__(self, tell_parent: Callable[[Unavailable], object]) -> None:
        """`tell_parent` reports an error to the process that has started this interpreter.

        The error is an `Unavailable`, which says that this backend can't run the experiment.
        """
        self._tell_parent = tell_parent
        self._pid = os.getpid()
        # A fork of this process, such as a DataLoader's worker, has no pipe to the parent. It does
        # share this memory, which is all zeros until the alarm is tripped.
        self._shared_reason = mmap.mmap(-1, _MAX_REASON_BYTES)

    def trip(self, reason: str) -> NoReturn:
        """Raise `Unavailable` with this reason.

        If this is the first time, the reason is also stored for `first_error` and sent to the
        parent. A fork only stores it, since a fork has no pipe to the parent.
        """
        error = Unavailable(reason)
        if self.first_error() is None:
            encoded = reason.encode(errors="replace")[:_MAX_REASON_BYTES]
            self._shared_reason[: len(encoded)] = encoded
            is_in_a_fork = os.getpid() != self._pid
            if not is_in_a_fork:
                self._tell_parent(error)
        raise error

    def first_error(self) -> Unavailable | None:
        """Return the error with which the alarm was first tripped, or None if it has not been."""
        if self._shared_reason[0] == 0:
            return None
        encoded = self._shared_reason[:].rstrip(b"\0")
        return Unavailable(encoded.decode(errors="replace"))
