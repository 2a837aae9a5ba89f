"""Running a program so that neither it nor its children outlive this process.

A trial may start processes of its own, such as a DataLoader's workers. They all have to end with
the check, even if this process is killed and can't clean up.

So each program is put in a process group, which one signal ends as a whole. The group's leader is
a small shell script, the *watchdog*, which waits on a pipe from this process. However this process
ends, the system closes that pipe, and the watchdog then ends the group.

A process that leaves the group is not ended. Windows has no such groups.
"""

import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from typing import IO, Any

from pytest_claims.errors import ClaimError

# The time between SIGTERM and SIGKILL, in which a launcher such as torchrun can end the processes
# that it has detached. It is a judgement: a longer time delays Ctrl-C.
_GRACE_SECONDS = 2

# Ignore SIGTERM, wait until the standard input closes, and then signal the whole group ("0").
_WATCHDOG_SCRIPT = f"trap '' TERM; read line; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"

_pipes_kept_from_forks: "weakref.WeakSet[IO[bytes]]" = weakref.WeakSet()


def disconnect_in_forks(pipe: IO[bytes]) -> None:
    """Make every later fork of this process disconnect its copy of this pipe.

    A fork inherits a copy of each open pipe, and the other end sees the pipe close only once all
    copies have closed. A fork that lives on, such as a DataLoader's worker, would otherwise hide
    that this process has ended.
    """
    _pipes_kept_from_forks.add(pipe)


def _disconnect_pipes_in_fork() -> None:
    """In a new fork, point each pipe that was given to `disconnect_in_forks` at /dev/null."""
    for pipe in list(_pipes_kept_from_forks):
        with suppress(OSError, ValueError):  # The pipe is closed already.
            descriptor = pipe.fileno()
            devnull = os.open(os.devnull, os.O_RDWR)
            os.dup2(devnull, descriptor, inheritable=False)
            os.close(devnull)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disconnect_pipes_in_fork)


class ProcessGroup:
    """A new process group for a program and all that it starts, which ends if this process does.

    On Windows there is no group, so `popen` starts an ordinary process and `kill` does nothing.
    """

    def __init__(self) -> None:
        """Start the watchdog, which makes the group and leads it."""
        self._watchdog: subprocess.Popen[bytes] | None = None
        if sys.platform != "win32":
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG_SCRIPT],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,  # It leads a new group.
            )
            assert self._watchdog.stdin is not None
            disconnect_in_forks(self._watchdog.stdin)

    @property
    def id(self) -> int | None:
        """The system's id of the group, or None on Windows and after `kill`."""
        return self._watchdog.pid if self._watchdog else None

    def popen(self, arguments: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        """Start a program in this group, with the options of `Popen`.

        If it can't be started, the group is killed and the error is raised.
        """
        try:
            return subprocess.Popen(arguments, process_group=self.id, **options)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        """Kill every process of the group at once. A second call does nothing."""
        watchdog = self._watchdog
        if watchdog is None:
            return
        self._watchdog = None
        # The watchdog leads the group, so its pid is the group's id, and it is killed too. As for
        # any `Popen`, leaving the `with` block closes its pipe and waits for its end.
        with watchdog, suppress(ProcessLookupError, PermissionError):
            os.killpg(watchdog.pid, signal.SIGKILL)


def run_in_group(arguments: list[str], timeout: float | None, **options: Any) -> int:
    """Run a program to its end, end all that it has started, and return its exit code.

    `timeout` is in seconds, and `options` are those of `Popen`. Raise `ClaimError` if the program
    can't be started or takes too long. That error's text is the second half of a sentence, which
    the caller begins with the name of the command.
    """
    if sys.platform == "win32":
        raise ClaimError("needs process groups, which Windows lacks")
    try:
        group = ProcessGroup()
        process = group.popen(arguments, stdin=subprocess.DEVNULL, **options)
    except OSError as error:
        raise ClaimError(f"can't be started: {error.strerror}") from None
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise ClaimError(f"was ended after its timeout of {timeout:g} s") from None
    finally:
        _end_program(process, group)


def _end_program(process: "subprocess.Popen[bytes]", group: ProcessGroup) -> None:
    """Ask a program to end if it is still running, and then kill whatever is left of its group."""
    try:
        if group.id and process.poll() is None:
            os.killpg(group.id, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
    finally:
        group.kill()
        process.kill()  # in case the program has left the group
        process.wait()
