"""Running a program so that neither it nor its children outlive the trial."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

from pytest_claims.errors import ClaimError

_GRACE_SECONDS = 2  # for a launcher such as torchrun to end the processes that it has detached

# Leads the process group, and ends it if our end of its pipe closes because we were killed.
_GUARD = f"trap '' TERM; read line; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"


def run_in_group(arguments: list[str], timeout: float | None, **options: Any) -> int:
    """The exit code. `options` are Popen's."""
    if sys.platform == "win32":
        raise ClaimError("needs process groups, which Windows lacks")
    with subprocess.Popen(["sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0) as guard:
        process = None
        try:
            process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, process_group=guard.pid, **options
            )
            return process.wait(timeout)
        except OSError as error:
            raise ClaimError(f"can't be started: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise ClaimError(f"was ended after its timeout of {timeout:g} s") from None
        finally:
            try:
                if process and process.poll() is None:
                    os.killpg(guard.pid, signal.SIGTERM)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_GRACE_SECONDS)
            finally:
                os.killpg(guard.pid, signal.SIGKILL)
                if process:
                    process.wait()
