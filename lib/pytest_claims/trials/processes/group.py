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


class GuardedProcess:
    """A process in a group of its own. Windows has no groups, and ends only the process itself."""

    def __init__(self, arguments: list[str], **options: Any) -> None:
        """`options` are Popen's."""
        self._guard = None
        if sys.platform != "win32":
            quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0, **quiet
            )
            keep_from_forks(self._guard.stdin)
            options["process_group"] = self._guard.pid
        try:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(arguments, **options)
        except BaseException:
            self._kill_group()
            raise

    def end(self, gently: bool = False) -> None:
        """With whatever it has started. `gently` first gives it a moment to end by itself."""
        try:
            if gently and self._guard and self.process.poll() is None:
                os.killpg(self._guard.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(_GRACE_SECONDS)
        finally:
            self._kill_group()
            self.process.kill()
            self.process.wait()

    def _kill_group(self) -> None:
        guard, self._guard = self._guard, None
        if guard:
            with guard, suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)


def run_in_group(arguments: list[str], timeout: float | None, **options: Any) -> int:
    """The exit code. `options` are Popen's."""
    if sys.platform == "win32":
        raise ClaimError("needs process groups, which Windows lacks")
    try:
        guarded = GuardedProcess(arguments, stdin=subprocess.DEVNULL, **options)
    except OSError as error:
        raise ClaimError(f"can't be started: {error.strerror}") from None
    try:
        return guarded.process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise ClaimError(f"was ended after its timeout of {timeout:g} s") from None
    finally:
        guarded.end(gently=True)
