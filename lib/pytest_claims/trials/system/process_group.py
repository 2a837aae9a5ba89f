"""Running a program so that neither it nor its children outlive this process."""

import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from typing import Any, TypeVar

from pytest_claims.errors import ClaimError

T = TypeVar("T")

_GRACE_SECONDS = 2  # for a launcher such as torchrun to end the processes that it has detached

# Leads the process group, and ends it if our end of its pipe closes because we were killed.
_GUARD = f"trap '' TERM; read line; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"

_private: "weakref.WeakSet[Any]" = weakref.WeakSet()


def keep_from_forks(pipe: T) -> T:
    """The other end must see this one close when we die, though our DataLoader's workers live."""
    _private.add(pipe)
    return pipe


def _disconnect_private_pipes() -> None:
    for pipe in list(_private):
        with suppress(OSError, ValueError):  # it is closed already
            descriptor = pipe.fileno()
            os.dup2(nothing := os.open(os.devnull, os.O_RDWR), descriptor, inheritable=False)
            os.close(nothing)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disconnect_private_pipes)


class ProcessGroup:
    """For a child and all that it starts. Windows has no groups, and there this does nothing."""

    def __init__(self) -> None:
        self._guard = None
        if sys.platform != "win32":
            quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0, **quiet
            )
            keep_from_forks(self._guard.stdin)

    @property
    def id(self) -> int | None:
        return self._guard.pid if self._guard else None

    def popen(self, arguments: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        """If the program can't be started, the group is ended."""
        try:
            return subprocess.Popen(arguments, process_group=self.id, **options)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        guard, self._guard = self._guard, None
        if guard:
            with guard, suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)


def run_in_group(arguments: list[str], timeout: float | None, **options: Any) -> int:
    """The exit code. `options` are Popen's."""
    if sys.platform == "win32":
        raise ClaimError("needs process groups, which Windows lacks")
    try:
        process = (group := ProcessGroup()).popen(arguments, stdin=subprocess.DEVNULL, **options)
    except OSError as error:
        raise ClaimError(f"can't be started: {error.strerror}") from None
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise ClaimError(f"was ended after its timeout of {timeout:g} s") from None
    finally:
        try:
            if group.id and process.poll() is None:
                os.killpg(group.id, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
        finally:
            group.kill()
            process.kill()
            process.wait()
