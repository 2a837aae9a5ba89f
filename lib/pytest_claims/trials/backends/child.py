"""The parent's end of a child process, whether that is a fork or a new interpreter."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import IO, Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.interface import Reply, Request, news
from pytest_claims.trials.backends.relay import Covered, Message
from pytest_claims.trials.system.process_group import ProcessGroup, keep_from_forks
from pytest_claims.trials.system.temporary import remove_abandoned

# How long a child gets to clean up before it is killed: in the middle of a trial, and otherwise.
_SECONDS_IF_BUSY, _SECONDS_IF_IDLE = 0.5, 2


class Child:
    """A `Process` behind two pipes. A thread serves them, so that a stuck child blocks nobody."""

    def __init__(
        self,
        pid: int,
        group: ProcessGroup,
        pipes: tuple[IO[bytes], IO[bytes]],
        reap: Callable[[], int | None],
        first_message: bytes = b"",
    ) -> None:
        """`pipes` lead to it and from it. `reap` kills it if need be, and gives its exit code."""
        self.pid, self._group, self._reap = pid, group, reap
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        self._incoming: SimpleQueue[Message | Reply | None] = SimpleQueue()
        self._request: Request | None = None  # while its reply is awaited
        self._has_ended = False
        self._exit_code: int | None = None
        arguments = *map(keep_from_forks, pipes), first_message
        self._thread = threading.Thread(target=self._exchange, args=arguments, daemon=True)
        self._thread.start()

    def submit(self, request: Request) -> None:
        self._request = request
        self._outgoing.put(pickle.dumps(request))

    def poll(self) -> Reply | None:
        reply = self.receive(lambda message: message.deliver())
        return with_rebuilt_error(reply) if reply else None

    def receive(self, deliver: Callable[[Message], None]) -> Reply | None:
        """As `poll`, but the caller gets the messages, and any error is still as it was sent."""
        while self._request and not self._incoming.empty():
            if (message := self._incoming.get()) is None:
                self.end()
                return self.died(f"ended its process, with exit code {self._exit_code}")
            if isinstance(message, Reply):
                self._request = None
                return message
            if isinstance(message, Covered) or not self._request.is_repeat:
                deliver(message)
        return None

    def died(self, how: str) -> Reply:
        self._request = None
        return Reply(error=ClaimError(how), has_died=True)

    def end(self) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        try:
            if self._request and self._thread.is_alive() and sys.platform != "win32":
                with suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGINT)
            self._outgoing.put(None)
            self._thread.join(_SECONDS_IF_BUSY if self._request else _SECONDS_IF_IDLE)
        finally:
            self._group.kill()
            self._exit_code = self._reap()
        if self._exit_code:
            remove_abandoned()

    def _exchange(self, requests: IO[bytes], replies: IO[bytes], first_message: bytes) -> None:
        with replies, suppress(EOFError, OSError, pickle.UnpicklingError):
            with suppress(BrokenPipeError), requests:  # a child that is gone may have left a reply
                requests.write(first_message)
                while request := self._outgoing.get():
                    requests.write(request)
                    requests.flush()
                    while not isinstance(self._pass_on(pickle.load(replies)), Reply):
                        pass
            while True:  # until the child is gone
                self._pass_on(pickle.load(replies))
        self._pass_on(None)

    def _pass_on(self, message: Any) -> Any:
        self._incoming.put(message)
        news.set()
        return message


def with_rebuilt_error(reply: Reply) -> Reply:
    is_sent = reply.result is None and not isinstance(reply.error, BaseException)
    return replace(reply, error=reply.error.rebuilt()) if is_sent else reply
