"""What a fork does, from its first moment to its last."""

import atexit
import logging
import multiprocessing.util
import threading
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

from pytest_claims.trials.backends.children import relay
from pytest_claims.trials.backends.children.server import Server
from pytest_claims.trials.backends.fork import open_files, safety
from pytest_claims.trials.backends.interface import Reply
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.cache.keys import KeyedExperiment

_CLOSED_CONNECTIONS_NOTE = (
    "Network connections that the claim has opened are closed in the experiment's process. If it "
    "needs one, connect inside the experiment, or use .local()."
)


def main(
    keyed: KeyedExperiment,
    threads: int,
    input_descriptor: int,
    output_descriptor: int,
    warning_filters: Any,
) -> None:
    """Separate this fork from its parent, serve the experiment's trials, and clean up.

    `threads` limits the threads of torch, OpenMP and BLAS. The two descriptors are the pipes from
    and to the parent. The parent ignores all warnings while it forks, so the fork starts out
    ignoring them too. `warning_filters` are the parent's normal filters, which are put back here.
    """
    warnings.filters = warning_filters
    _forget_parents_exit_functions()
    safety.separate_from_parent()
    had_connections = safety.close_network_connections()
    archives = open_files.cut_off_inherited_archives()

    server = Server(input_descriptor, output_descriptor)
    server.prepare_process(
        sends_logs=bool(logging.root.handlers), coverage_options=relay.coverage_options()
    )
    finisher = _TrialFinisher(keyed.experiment.text, archives, had_connections)
    make_trial_runner = partial(InProcess, keyed.experiment, threads, keyed.reached_strings)
    # This answers requests until the parent hangs up. Each reply goes through the finisher.
    server.serve(load=make_trial_runner, amend_reply=finisher.finish)
    _clean_up_as_an_interpreter_would()


@dataclass(frozen=True)
class _TrialFinisher:
    """Does what a fork has to do after each trial: flushes files, and explains forking's effects.

    A fork is cut off from its parent's archives and network connections. If a trial may have needed
    one of those, its reply has to tell the user.
    """

    experiment_text: str
    archives: open_files.InheritedArchives  # such as a zip file that the parent is writing
    had_connections: bool  # whether the fork has closed network connections of the parent

    def finish(self, reply: Reply) -> Reply:
        """Flush what a trial has written, and return the reply to send for it.

        A write to one of the archives was lost, so the reply then becomes an error. Any other
        error gets a note if a closed connection may be its cause.
        """
        open_files.flush_streams()
        lost_write_error = self.archives.error_if_written(self.experiment_text)
        if lost_write_error:
            return Reply(error=lost_write_error, accesses=reply.accesses)
        if self.had_connections and isinstance(reply.error, Exception):
            reply.error.add_note(_CLOSED_CONNECTIONS_NOTE)
        return reply


def _forget_parents_exit_functions() -> None:
    """Drop the inherited `atexit` functions, which would clean up things that the parent needs."""
    atexit._clear()
    # That has also dropped multiprocessing's exit function, so it is registered again. From Python
    # 3.12 on, a fork needs it to remove the temporary `pymp-` folder that multiprocessing makes.
    exit_function_of_multiprocessing = vars(multiprocessing.util)["_exit_function"]
    atexit.register(exit_function_of_multiprocessing)


def _clean_up_as_an_interpreter_would() -> None:
    """Wait for the fork's threads, run its `atexit` functions, and finish its open files.

    A fork ends with `os._exit`, which skips these steps. Libraries such as joblib rely on them.
    """
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    open_files.finish_own_files()
