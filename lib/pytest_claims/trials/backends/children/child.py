"""The parent's end of a child process, whether that is a fork or a new interpreter.

A child may hang or die at any time, and one thread has to watch several children. So a `Child`
never waits for a reply, and leaves its pipes to a `PipeThread`. The child's end is in `server`.
"""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pytest_claims.trials.backends.children.pipe_thread import ChildIsGone, Pipes, PipeThread
from pytest_claims.trials.backends.children.relay import Covered, Message
from pytest_claims.trials.backends.children.sent_error import SentError
from pytest_claims.trials.backends.interface import Reply, Request
from pytest_claims.trials.system.process_group import ProcessGroup
from pytest_claims.trials.system.temporary import remove_abandoned

# How long a child gets to end by itself before it is killed. Both are judgements. A busy child may
# be stuck, and nobody needs its trial. An idle one may have files to finish and workers to end.
_SECONDS_TO_END_IF_BUSY = 0.5
_SECONDS_TO_END_IF_IDLE = 2


class Child:
    """The parent's handle on a running child: it submits trials, polls for replies and ends it."""

    def __init__(
        self,
        pid: int,
        group: ProcessGroup,
        pipes: Pipes,
        reap: Callable[[], int | None],
        first_message: bytes = b"",
    ) -> None:
        """Take charge of a child that has just been started.

        Args:
            pid: The child's process id.
            group: The child together with any processes that it starts, which are killed with it.
            pipes: The pipes for requests and for replies.
            reap: Kills the child if it still runs, waits for it, and returns its exit code.
            first_message: Is written to the child before any request. A new interpreter learns from
                it which experiment to load. A fork needs none.
        """
        self.pid = pid
        self._group = group
        self._reap = reap
        self._request: Request | None = None  # the running trial's, or None if the child is idle
        self._has_ended = False
        self._exit_code: int | None = None
        self._pipe_thread = PipeThread(pipes, first_message)

    def submit(self, request: Request) -> None:
        """Send the child a trial to run."""
        self._request = request
        self._pipe_thread.send(request)

    def poll(self) -> Reply | None:
        """Show the trial's output so far, and return its reply once there is one.

        This is `receive` for the claim's process: output is shown here, and an error is made a real
        exception again.
        """
        reply = self.receive(on_message=lambda message: message.deliver())
        if reply is None:
            return None
        return with_rebuilt_error(reply)

    def receive(self, on_message: Callable[[Message], None]) -> Reply | None:
        """Return the trial's reply if it has come, or else None. This does not wait.

        Each message before the reply, such as printed text, is handed to `on_message`. Any error in
        the reply is still a picklable `SentError`. A Dask worker calls this instead of `poll`,
        because it has to send both on to the claim's process.
        """
        while self._request and self._pipe_thread.has_received():
            received = self._pipe_thread.next_received()
            if isinstance(received, ChildIsGone):
                self.end()
                return self._reply_for_death(f"ended its process, with exit code {self._exit_code}")
            if isinstance(received, Reply):
                self._request = None
                return received
            is_coverage_data = isinstance(received, Covered)  # It counts even if output is hidden.
            if self._request.shows_output or is_coverage_data:
                on_message(received)
        return None

    def _reply_for_death(self, how_it_died: str) -> Reply:
        """Stop awaiting the child's own reply, and return one that says how the child died."""
        self._request = None
        return Reply(how_it_died=how_it_died)

    def end(self) -> None:
        """Interrupt any trial, give the child a moment to end, and kill all that is left of it."""
        if self._has_ended:
            return
        self._has_ended = True
        try:
            self._ask_to_end_and_wait()
        finally:  # Even after a Ctrl-C during the wait, nothing may be left running.
            self._group.kill()
            self._exit_code = self._reap()
        was_killed_or_crashed = bool(self._exit_code)
        if was_killed_or_crashed:  # It then had no chance to remove its temporary folders.
            remove_abandoned()

    def _ask_to_end_and_wait(self) -> None:
        """Interrupt any trial, close the pipe to the child, and wait a moment for it to end."""
        is_busy = self._request is not None
        # On Windows, `os.kill` would end the child at once instead of interrupting it.
        can_interrupt = sys.platform != "win32" and self._pipe_thread.is_child_alive()
        if is_busy and can_interrupt:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGINT)
        self._pipe_thread.hang_up()
        seconds = _SECONDS_TO_END_IF_BUSY if is_busy else _SECONDS_TO_END_IF_IDLE
        self._pipe_thread.wait_for_child_to_end(seconds)


def with_rebuilt_error(reply: Reply) -> Reply:
    """Return the reply with a real exception in the place of a `SentError`, if it has one."""
    if isinstance(reply.error, SentError):
        return replace(reply, error=reply.error.rebuild())
    return reply
