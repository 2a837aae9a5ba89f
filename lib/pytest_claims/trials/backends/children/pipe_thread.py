"""Reading from and writing to a child's pipes, on a thread of their own, since both can block."""

import pickle
import threading
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import IO, NamedTuple

from pytest_claims.trials.backends.children.relay import Message
from pytest_claims.trials.backends.interface import Reply, Request, reply_may_be_ready
from pytest_claims.trials.system.process_group import disconnect_in_forks

# A child's end shows as a pipe that is closed, is broken, or stops within a message.
_SIGNS_OF_CHILDS_END = (EOFError, OSError, pickle.UnpicklingError)


class Pipes(NamedTuple):
    """The parent's ends of the two pipes that it shares with a child."""

    to_child: IO[bytes]
    from_child: IO[bytes]


class ChildIsGone:
    """The last thing that is received from a child's pipe. It says that the child has ended."""


class PipeThread:
    """Sends requests to a child and collects its answers, without making the caller wait.

    The public methods are for the caller. The private ones run on the thread.
    """

    def __init__(self, pipes: Pipes, first_message: bytes) -> None:
        """Start the thread, which writes `first_message` to the child before any request."""
        self._pipes = pipes
        self._to_send: SimpleQueue[bytes | None] = SimpleQueue()  # None means "hang up".
        self._received: SimpleQueue[Message | Reply | ChildIsGone] = SimpleQueue()
        for pipe in pipes:
            # A later fork must not hold the pipe open, or the child would never see it close.
            disconnect_in_forks(pipe)
        self._thread = threading.Thread(target=self._run, args=(first_message,), daemon=True)
        self._thread.start()

    def send(self, request: Request) -> None:
        """Have a request written to the child."""
        self._to_send.put(pickle.dumps(request))

    def hang_up(self) -> None:
        """Have the pipe to the child closed, which tells the child to end."""
        self._to_send.put(None)

    def has_received(self) -> bool:
        """Say whether `next_received` has something to return."""
        return not self._received.empty()

    def next_received(self) -> Message | Reply | ChildIsGone:
        """Return the oldest thing from the child that has not been returned yet."""
        return self._received.get()

    def is_child_alive(self) -> bool:
        """Say whether the child may still be running. The thread ends once the child is gone."""
        return self._thread.is_alive()

    def wait_for_child_to_end(self, max_seconds: float) -> None:
        """Wait until the child is gone, which ends the thread, but no longer than `max_seconds`."""
        self._thread.join(max_seconds)

    def _run(self, first_message: bytes) -> None:
        """Write the requests and read the answers until the child is gone, and then report that."""
        with closing(self._pipes.from_child), suppress(*_SIGNS_OF_CHILDS_END):
            self._exchange_until_hang_up(first_message)
            self._read_until_pipe_closes()
        self._pass_on(ChildIsGone())

    def _read_until_pipe_closes(self) -> None:
        """Pass on all that the child still sends, and raise EOFError once the child has ended.

        A child that has stopped reading requests may still have left a reply.
        """
        while True:
            self._read_up_to_reply()

    def _exchange_until_hang_up(self, first_message: bytes) -> None:
        """Write `first_message`, and then write each request and read its reply.

        This closes the pipe and returns after `hang_up`, or if the child has stopped reading.
        """
        with suppress(BrokenPipeError), self._pipes.to_child as to_child:
            to_child.write(first_message)  # It is flushed together with the first request.
            while True:
                pickled_request = self._to_send.get()
                if pickled_request is None:  # `hang_up` has been called.
                    return
                to_child.write(pickled_request)
                to_child.flush()
                self._read_up_to_reply()

    def _read_up_to_reply(self) -> None:
        """Pass on all that the child sends, up to and including its next reply."""
        while True:
            received = pickle.load(self._pipes.from_child)
            self._pass_on(received)
            if isinstance(received, Reply):
                return

    def _pass_on(self, received: Message | Reply | ChildIsGone) -> None:
        """Queue something for `next_received`, and wake the loop that polls."""
        self._received.put(received)
        reply_may_be_ready.set()
