"""The parent's end of a child process, whether that is a fork or a new interpreter.

A child may hang or die at any time, and one thread has to watch several children. So each `Child`
has a thread of its own for the reads and writes that could block, and hears from that thread
through a queue. The child's end is in `server`.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import IO, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.children.relay import Covered, Message
from pytest_claims.trials.backends.children.sent_error import SentError
from pytest_claims.trials.backends.interface import Reply, Request, reply_may_be_ready
from pytest_claims.trials.system.process_group import ProcessGroup, keep_from_forks
from pytest_claims.trials.system.temporary import remove_abandoned

# How long a child gets to end by itself before it is killed. Both are judgements. A busy child may
# be stuck, and nobody needs its trial. An idle one may have files to finish and workers to end.
_SECONDS_TO_END_IF_BUSY = 0.5
_SECONDS_TO_END_IF_IDLE = 2


class Pipes(NamedTuple):
    """The parent's ends of the two pipes that it shares with a child."""

    to_child: IO[bytes]
    from_child: IO[bytes]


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
        """Take charge of a running child, which is in this process group.

        `reap` kills the child if it still runs, waits for it, and returns its exit code.
        `first_message` is written to the child before any request.
        """
        self.pid = pid
        self._group = group
        self._reap = reap
        self._request: Request | None = None  # the one whose reply is awaited
        self._has_ended = False
        self._exit_code: int | None = None
        # For the thread to write: pickled requests, and then None to make it close the pipe.
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        # What the thread has read from the child, and then None once the child is gone.
        self._incoming: SimpleQueue[Message | Reply | None] = SimpleQueue()
        for pipe in pipes:
            # A later fork must not hold the pipe open, or the child would never see it close.
            keep_from_forks(pipe)
        self._thread = threading.Thread(
            target=self._serve_pipes, args=(pipes, first_message), daemon=True
        )
        self._thread.start()

    def submit(self, request: Request) -> None:
        """Send the child a trial to run."""
        self._request = request
        self._outgoing.put(pickle.dumps(request))

    def poll(self) -> Reply | None:
        """Show the trial's output so far, and return its reply once there is one."""
        reply = self.receive(on_message=lambda message: message.deliver())
        if reply is None:
            return None
        return with_rebuilt_error(reply)

    def receive(self, on_message: Callable[[Message], None]) -> Reply | None:
        """Return the trial's reply if it has come, or else None. This does not wait.

        Each message that has come before it, such as printed text, is handed to `on_message`. Of
        a repeat's messages, only its coverage is. If the child has died, this cleans up after it,
        and returns a reply that says so.

        Unlike `poll`, this leaves a reply's error as the picklable `SentError` that the child has
        sent, so that a Dask worker can send it on.
        """
        while self._request and not self._incoming.empty():
            received = self._incoming.get()
            if received is None:  # The child is gone.
                self.end()
                return self._reply_for_death(f"ended its process, with exit code {self._exit_code}")
            if isinstance(received, Reply):
                self._request = None
                return received
            if _is_wanted(received, self._request):
                on_message(received)
        return None

    def _reply_for_death(self, what_it_did: str) -> Reply:
        """Stop awaiting the child's reply, and return one that says how the experiment died.

        `what_it_did` is the end of a sentence, such as "ended its process". It becomes the error's
        text, and whoever reads a reply with `has_died` puts the experiment's name before it.
        """
        self._request = None
        return Reply(error=ClaimError(what_it_did), has_died=True)

    def end(self) -> None:
        """Interrupt any trial, give the child a moment to end, and kill all that is left of it."""
        if self._has_ended:
            return
        self._has_ended = True
        try:
            self._ask_to_end_and_wait()
        finally:
            self._group.kill()
            self._exit_code = self._reap()
        if self._exit_code:  # A child that crashed or was killed may have left temporary folders.
            remove_abandoned()

    def _ask_to_end_and_wait(self) -> None:
        """Interrupt any trial, close the pipe to the child, and wait a moment for it to end."""
        is_busy = self._request is not None
        is_child_alive = self._thread.is_alive()  # The thread ends once the child is gone.
        # On Windows, `os.kill` can't interrupt a process in this way.
        if is_busy and is_child_alive and sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGINT)
        self._outgoing.put(None)  # The thread closes the pipe, and ends once the child is gone.
        self._thread.join(_SECONDS_TO_END_IF_BUSY if is_busy else _SECONDS_TO_END_IF_IDLE)

    def _serve_pipes(self, pipes: Pipes, first_message: bytes) -> None:
        """In the thread: write the requests and read the answers, until the child is gone.

        Then pass on None, which tells `receive` of the child's end.
        """
        # A child's end shows as a pipe that is closed, is broken, or stops within a message.
        signs_of_childs_end = (EOFError, OSError, pickle.UnpicklingError)
        with pipes.from_child, suppress(*signs_of_childs_end):
            self._exchange_until_told_to_stop(pipes, first_message)
            # Read whatever the child still sends: one that stopped reading early may have left a
            # reply. The loop ends with an EOFError once the child is gone.
            while True:
                self._read_up_to_reply(pipes.from_child)
        self._pass_on(None)

    def _exchange_until_told_to_stop(self, pipes: Pipes, first_message: bytes) -> None:
        """In the thread: write `first_message`, and then send each request and read its reply.

        This stops when None is queued. It then closes the pipe, which tells the child to end.
        """
        # A broken pipe means that the child has stopped reading. What it has sent can still be
        # read, so this returns normally.
        with suppress(BrokenPipeError), pipes.to_child:
            pipes.to_child.write(first_message)
            while pickled_request := self._outgoing.get():
                pipes.to_child.write(pickled_request)
                pipes.to_child.flush()
                self._read_up_to_reply(pipes.from_child)

    def _read_up_to_reply(self, from_child: IO[bytes]) -> None:
        """In the thread: pass on all that the child sends, up to and including its next reply."""
        while True:
            received = pickle.load(from_child)
            self._pass_on(received)
            if isinstance(received, Reply):
                return

    def _pass_on(self, received: Message | Reply | None) -> None:
        """In the thread: queue something for `receive`, and wake the loop that polls."""
        self._incoming.put(received)
        reply_may_be_ready.set()


def _is_wanted(message: Message, request: Request) -> bool:
    """Say whether to pass on a message that has come during the trial of this request."""
    # A repeat's output was shown when the trial first ran, but its coverage still counts.
    return isinstance(message, Covered) or not request.is_repeat


def with_rebuilt_error(reply: Reply) -> Reply:
    """Return the reply with a real exception in the place of a `SentError`, if it has one."""
    if isinstance(reply.error, SentError):
        return replace(reply, error=reply.error.rebuild())
    return reply
