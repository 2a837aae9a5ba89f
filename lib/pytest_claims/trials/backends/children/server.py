"""The child's end: it loads one experiment, and runs trials of it until its parent hangs up.

A fork and a new interpreter both use this. The parent's end is in `child`.
"""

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
from pytest_claims.trials.backends.children import relay
from pytest_claims.trials.backends.children.sent_error import SentError
from pytest_claims.trials.backends.interface import CannotLoad, Reply, Unavailable, WantsDebugger
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.system.process_group import disconnect_in_forks


class Server:
    """Reads the parent's requests from one pipe, and writes messages and replies to another."""

    def __init__(self, input_descriptor: int, output_descriptor: int) -> None:
        """Open the child's ends of the two pipes, which are given as file descriptors."""
        # The parent takes the closing of the pipes as the sign that this process has ended. So they
        # must not close earlier, which `closefd=False` prevents. Nor may they close later, as they
        # would if a fork of this process held them open.
        self._from_parent = os.fdopen(input_descriptor, "rb", closefd=False)
        self._to_parent = os.fdopen(output_descriptor, "wb", closefd=False)
        disconnect_in_forks(self._from_parent)
        disconnect_in_forks(self._to_parent)
        self._send_lock = threading.RLock()  # Any thread of the experiment may print.
        self._coverage_meter: relay.CoverageMeter | None = None

    def receive(self) -> Any:
        """Wait for the next object from the parent. Raise `EOFError` once it has hung up."""
        return pickle.load(self._from_parent)

    def prepare_process(self, *, sends_logs: bool, coverage_options: dict[str, Any] | None) -> None:
        """Set this process up to run trials as a child. Call this once, before `serve`.

        From now on, its output goes to the parent, and SIGINT interrupts a trial. If a trial
        reaches a breakpoint, this process exits. `sends_logs` says whether the parent wants log
        records. `coverage_options` are None unless the parent is measuring coverage.
        """
        # Have SIGINT raise KeyboardInterrupt, even if the parent ignores that signal.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(self._exit_at_breakpoint)
        relay.redirect_output(self._send, sends_logs=sends_logs)
        if coverage_options is not None:
            self._coverage_meter = relay.CoverageMeter(coverage_options)

    def serve(self, load: Callable[[], InProcess], amend_reply: Callable[[Reply], Reply]) -> None:
        """Load the experiment, and then answer requests until the parent hangs up or interrupts.

        Args:
            load: Returns the object that runs the trials. If it fails, the only reply is an
                `Unavailable` error, which makes the parent try another backend.
            amend_reply: Is given each reply, and returns the reply to send instead. A backend uses
                this to add to the reply, or to turn a result that it can't trust into an error.
        """
        try:
            in_process = load()
        except BaseException as error:  # A module may also skip itself, or exit.
            unavailable = error if isinstance(error, Unavailable) else CannotLoad(explain(error))
            self._send_reply(amend_reply(Reply(error=unavailable)))
            return
        # The loop ends with EOFError when the parent hangs up, or with KeyboardInterrupt.
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                request = self.receive()
                reply = amend_reply(in_process.run(request))
                self._send_coverage()  # The parent may end this child as soon as it has the reply.
                self._send_reply(reply)
        in_process.end()

    def report_unavailable(self, error: Unavailable) -> None:
        """Answer the current request with this error at once, while its trial is still running."""
        self._send_reply(Reply(error=error))

    def _send_coverage(self) -> None:
        """Send the lines that have run so far, if coverage is being measured."""
        if self._coverage_meter:
            self._send(self._coverage_meter.covered_so_far())

    def _send_reply(self, reply: Reply) -> None:
        """Send a reply. Its exception, if it has one, goes as a picklable `SentError`."""
        has_error = reply.result is None  # In a child, a reply has either a result or an error.
        if has_error:
            reply = replace(reply, error=SentError.from_exception(reply.error))
        self._send(reply)

    def _send(self, message: relay.Message | Reply) -> None:
        """Write a message or a reply to the parent, unless the parent has gone."""
        with self._send_lock, suppress(OSError):
            self._to_parent.write(pickle.dumps(message))
            self._to_parent.flush()

    def _exit_at_breakpoint(self, event: str, _arguments: object) -> None:
        """End this child if the experiment starts a debugger. Python calls this at audit events.

        A child has no terminal. So it tells the parent, which then runs the trial itself.
        """
        # With PYTHONBREAKPOINT=0, `breakpoint()` does nothing.
        calls_breakpoint = event == "builtins.breakpoint" and os.getenv("PYTHONBREAKPOINT") != "0"
        starts_pdb_directly = event == "pdb.Pdb"  # as `pdb.set_trace()` does
        if calls_breakpoint or starts_pdb_directly:
            self.report_unavailable(WantsDebugger("it has a breakpoint"))
            os._exit(0)
