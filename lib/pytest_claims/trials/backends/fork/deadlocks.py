"""Noticing that a fork waits for a lock which nothing will ever release.

A fork has none of its parent's other threads. If one of those held a lock at that moment, the lock
stays taken in the fork for ever. Linux's /proc shows what each thread of a process is waiting for.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

# From Linux's headers.
_FUTEX_CALL_NUMBERS = {"x86_64": "202", "aarch64": "98"}  # by the machine's architecture
_FUTEX_PRIVATE_FLAG = 0x80

# A fork is deadlocked if it is seen to be blocked this many times in a row, at this interval. Both
# are judgements: one sighting may be a passing wait, and each more delays the new interpreter.
_SIGHTINGS_FOR_A_DEADLOCK = 3
_SECONDS_BETWEEN_LOOKS = 0.2


class DeadlockWatch:
    """Looks at a process from time to time, and counts how often in a row it is blocked."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.restart()

    def restart(self) -> None:
        """Forget what has been seen, and let one interval pass before the next look."""
        self._times_seen_blocked = 0
        self._next_look_time = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def finds_deadlock(self) -> bool:
        """Look at the process if it is time to, and say whether it has stayed blocked."""
        if time.monotonic() < self._next_look_time:
            return False
        self._next_look_time = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        if _is_blocked(self._pid):
            self._times_seen_blocked += 1
        else:
            self._times_seen_blocked = 0
        return self._times_seen_blocked >= _SIGHTINGS_FOR_A_DEADLOCK


def _is_blocked(pid: int) -> bool:
    """Say whether a process looks deadlocked: each of its threads waits for a lock without end.

    Only locks that are private to the process count, since no other process can release those. The
    answer is False if /proc can't be read.
    """
    with suppress(OSError, ValueError):
        system_calls = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/syscall")]
        return bool(system_calls) and all(map(_waits_for_ever, system_calls))
    return False


def _waits_for_ever(system_call: str) -> bool:
    """Say whether a thread is waiting, with no time limit, for a lock of its own process.

    `system_call` is the content of the thread's `syscall` file in /proc. That has the number of the
    call that the thread is in, and then the call's arguments in hexadecimal. A thread waits for a
    lock in `futex(address, operation, value, timeout, ...)`.
    """
    number, *arguments = system_call.split()
    is_in_futex_call = number == _FUTEX_CALL_NUMBERS.get(os.uname().machine)
    if not is_in_futex_call:
        return False
    _address, operation, _value, timeout, *_ = arguments
    is_private_to_process = bool(int(operation, 16) & _FUTEX_PRIVATE_FLAG)
    has_no_time_limit = timeout == "0x0"  # a null pointer
    return is_private_to_process and has_no_time_limit
