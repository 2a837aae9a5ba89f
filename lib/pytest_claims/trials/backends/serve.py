"""The child's end: it loads one experiment, and runs trials of it until its parent hangs up."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_claims.errors import explain
from pytest_claims.trials.backends import relay
from pytest_claims.trials.backends.interface import CannotLoad, Reply, Unavailable, WantsDebugger
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.system.process_group import keep_from_forks


class Server:
    """Reads requests from one pipe, and writes messages and replies to another."""

    def __init__(self, requests: int, replies: int) -> None:
        # They stay open until the process is gone, which is how the parent can tell.
        self.requests = keep_from_forks(os.fdopen(requests, "rb", closefd=False))
        self._replies = keep_from_forks(os.fdopen(replies, "wb", closefd=False))
        self._sending = threading.RLock()

    def serve(
        self,
        load: Callable[[], InProcess],
        after_trial: Callable[[Reply], Reply],
        logs: bool,
        coverage: dict[str, Any] | None,
    ) -> None:
        """`logs` says whether the parent wants log records, and `coverage` what it measures."""
        signal.signal(signal.SIGINT, signal.default_int_handler)  # the parent may be deaf to it
        sys.addaudithook(self._hand_over_to_debugger)
        relay.redirect_output(self._send, logs)
        covered = None if coverage is None else relay.measure_coverage(coverage)
        try:
            process = load()
        except BaseException as error:  # a module may also skip itself, or exit
            refusal = error if isinstance(error, Unavailable) else CannotLoad(explain(error))
            reply = after_trial(Reply(error=refusal))
            return self._send(replace(reply, error=relay.SentError.of(reply.error)))
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                reply = after_trial(process.run(pickle.load(self.requests)))
                sent = None if reply.result else relay.SentError.of(reply.error)
                if covered:
                    self._send(covered())
                self._send(replace(reply, error=sent))
        return process.end()

    def refuse(self, refusal: Unavailable) -> None:
        """Answer the request in hand with this refusal, without waiting for its trial to end."""
        self._send(Reply(error=relay.SentError.of(refusal)))

    def _send(self, message: relay.Message | Reply) -> None:
        with self._sending, suppress(OSError):  # the parent has gone
            self._replies.write(pickle.dumps(message))
            self._replies.flush()

    def _hand_over_to_debugger(self, event: str, _: object) -> None:
        is_breakpoint = event == "builtins.breakpoint" and os.getenv("PYTHONBREAKPOINT") != "0"
        if is_breakpoint or event == "pdb.Pdb":
            self.refuse(WantsDebugger("it has a breakpoint"))
            os._exit(0)
