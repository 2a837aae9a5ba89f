"""Running trials in a fork of the claim's process.

An experiment needs a process of its own, so that its trials can't affect another experiment's. But
that process also needs the claim's set-up: its fixtures, patches and closures. A fork has all of
that, with nothing to pickle or to import again.

A fork has none of its parent's other threads, though, so a library that waits for one hangs, and
CUDA does not work in it once the parent has used it. `safety` prevents what can be foreseen. For
the rest, this backend watches the experiment's first trial. If that crashes, deadlocks, or raises
an error that speaks of forks, the backend is `Unavailable`, and a new interpreter takes over.

This works only on Linux. A fork can't use the claim's threads or its network connections.
"""

import atexit
import importlib
import logging
import multiprocessing.util
import os
import pickle
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.children import relay
from pytest_claims.trials.backends.children.child import Child, Pipes
from pytest_claims.trials.backends.children.server import Server
from pytest_claims.trials.backends.fork import open_files, safety
from pytest_claims.trials.backends.interface import Backend, Process, Reply, Request, Unavailable
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.system import gpu
from pytest_claims.trials.system.process_group import ProcessGroup, keep_from_forks

# These take seconds to import, and importing them changes no result. So the parent imports those of
# their modules that a fork had to, and the next fork finds them ready.
_SLOW_PACKAGES = {"numpy", "pandas", "scipy", "sklearn", "torch"}
_modules_to_preload: list[str] = []

# An error that forking has caused is likely to have one of these words in it, as in "Cannot
# re-initialize CUDA in forked subprocess".
_WORDS_OF_FORK_ERRORS = re.compile(r"fork|cuda|\b(pid|threads?|process(es)?)\b", re.IGNORECASE)

# A fork is deadlocked if it is seen to be blocked this many times in a row, at this interval. Both
# are judgements: one sighting may be a passing wait, and each more delays the new interpreter.
_SIGHTINGS_FOR_A_DEADLOCK = 3
_SECONDS_BETWEEN_SIGHTINGS = 0.2

_CLOSED_CONNECTIONS_NOTE = (
    "Network connections that the claim has opened are closed in the experiment's process. If it "
    "needs one, connect inside the experiment, or use .local()."
)


class Fork(Backend):
    """Runs an experiment's trials in forks of the claim's process."""

    def __init__(self, keyed: KeyedExperiment, threads: int) -> None:
        self.keyed = keyed
        self._threads = threads
        self.has_worked = False  # whether any trial of the experiment has succeeded in a fork

    def start(self) -> Process:
        """Fork this process, and return the fork as a `Process`.

        Raise `Unavailable` if this process is a daemon, which may have no children, if forking
        fails, or if a library has started threads outside Python. The fork would lack those
        threads, and could wait for them for ever.
        """
        if multiprocessing.current_process().daemon:
            raise Unavailable("a daemonic process can't fork")
        _preload_modules()  # The fork then need not import them.
        gpu.release_memory()  # The trials may need it.
        safety.prepare_to_fork()
        group = ProcessGroup()
        process, pipes = self._fork_into(group)
        # The threads are counted after the fork, since OpenBLAS stops its own as a process forks.
        could_hang = safety.has_native_threads()
        child = _ForkedChild(self, process, group, pipes)
        if could_hang:
            process.kill()  # Otherwise `end` would wait for the fork to end by itself.
            child.end()  # This releases its pipes and its group.
            raise Unavailable("a library runs threads of its own, so a fork could hang")
        return child

    def _fork_into(self, group: ProcessGroup) -> tuple[Any, Pipes]:
        """Start a fork in this group. Return its `multiprocessing.Process`, and the pipes to it."""
        childs_input, to_child = os.pipe()
        from_child, childs_output = os.pipe()
        pipes = Pipes(os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb"))
        for pipe in pipes:
            keep_from_forks(pipe)  # The fork must not hold the parent's ends open.
        process = self._unstarted_fork(childs_input, childs_output)
        try:
            # Python warns of forking while there are threads. `start` makes its own check of those.
            with warnings.catch_warnings(action="ignore"):
                process.start()
            assert group.id is not None  # Only on Windows does a new group have no id.
            os.setpgid(process.pid, group.id)
        except OSError as error:
            group.kill()
            raise Unavailable(f"this process can't be forked ({error.strerror})") from None
        finally:
            os.close(childs_input)
            os.close(childs_output)
        return process, pipes

    def _unstarted_fork(self, childs_input: int, childs_output: int) -> Any:
        """Return a `multiprocessing.Process` that will serve trials over these two descriptors."""
        process: Any = multiprocessing.get_context("fork").Process(
            target=self._run_in_fork, args=(childs_input, childs_output, warnings.filters)
        )
        # multiprocessing would make "fork" the default start method inside the fork, and so change
        # how the experiment starts its own workers. This prevents that.
        process._start_method = None
        return process

    def _run_in_fork(
        self, input_descriptor: int, output_descriptor: int, warning_filters: Any
    ) -> None:
        """Be the fork's main function: separate it from its parent, serve trials, and clean up."""
        warnings.filters = warning_filters  # The fork was made while all warnings were ignored.
        _forget_parents_exit_functions()
        safety.separate_from_parent()
        had_connections = safety.close_network_connections()
        archives = open_files.cut_off_inherited_archives()
        Server(input_descriptor, output_descriptor).serve(
            load=partial(
                InProcess, self.keyed.experiment, self._threads, self.keyed.reached_strings
            ),
            amend_reply=partial(
                self._finish_trial, archives=archives, had_connections=had_connections
            ),
            sends_logs=bool(logging.root.handlers),
            coverage_options=relay.coverage_options(),
        )
        _clean_up_as_an_interpreter_would()

    def _finish_trial(
        self, reply: Reply, *, archives: open_files.InheritedArchives, had_connections: bool
    ) -> Reply:
        """In the fork: flush what a trial has written, and return the reply to send for it.

        If the trial wrote to one of the parent's open `archives`, such as a zip file, that write
        was lost, so the reply becomes an error. `had_connections` says that the fork has closed
        network connections of its parent. An error then gets a note, since that may be its cause.
        """
        open_files.flush_streams()
        lost_write_error = archives.error_if_written(self.keyed.experiment.text)
        if lost_write_error:
            return Reply(error=lost_write_error, accesses=reply.accesses)
        if had_connections and isinstance(reply.error, Exception):
            reply.error.add_note(_CLOSED_CONNECTIONS_NOTE)
        return reply


def _forget_parents_exit_functions() -> None:
    """In a fork: drop the parent's `atexit` functions, which would clean up what it still uses."""
    atexit._clear()
    # One of them is still needed. From Python 3.12 on, a fork relies on this function to remove
    # the temporary `pymp-` folder that multiprocessing makes for it.
    exit_function_of_multiprocessing = vars(multiprocessing.util)["_exit_function"]
    atexit.register(exit_function_of_multiprocessing)


def _clean_up_as_an_interpreter_would() -> None:
    """In a fork: wait for its threads, run its `atexit` functions, and finish its open files.

    A fork ends with `os._exit`, which skips these steps. Libraries such as joblib rely on them.
    """
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    open_files.finish_own_files()


class _ForkedChild(Child):
    """A `Child` that also notices a deadlock, and a failure that forking may have caused."""

    def __init__(self, backend: Fork, process: Any, group: ProcessGroup, pipes: Pipes) -> None:
        """`process` is the fork's `multiprocessing.Process`."""
        super().__init__(process.pid, group, pipes, reap=partial(_reap, process))
        self._backend = backend
        self._next_sighting_time = 0.0  # when to look next whether the fork is blocked
        self._times_seen_blocked = 0  # in a row, during the current trial

    def submit(self, request: Request) -> None:
        """Send the fork a trial to run, and begin to watch that trial for a deadlock."""
        self._next_sighting_time = time.monotonic() + _SECONDS_BETWEEN_SIGHTINGS
        self._times_seen_blocked = 0
        if request.draw.is_example:
            request = _with_pickled_example(request)
        super().submit(request)

    def poll(self) -> Reply | None:
        """Return the trial's reply once there is one, or once the fork is found to be deadlocked.

        Until a trial has worked in a fork, an error that may be due to forking is replaced by
        `Unavailable`, so that a new interpreter takes over.
        """
        reply = super().poll() or self._end_if_deadlocked()
        if reply is None:
            return None
        self._learn_from(reply)
        if self._backend.has_worked:
            return reply
        return _blame_the_fork_if_plausible(reply)

    def _learn_from(self, reply: Reply) -> None:
        """Note for later forks which slow modules a trial has imported, and that it has worked."""
        _note_modules_to_preload(reply.accesses.imported)
        if reply.result is not None:
            self._backend.has_worked = True

    def _end_if_deadlocked(self) -> Reply | None:
        """End the fork if it has stayed blocked, and return a reply that says so, or else None."""
        if self._has_ended or time.monotonic() < self._next_sighting_time:
            return None
        self._count_sighting()
        if self._times_seen_blocked < _SIGHTINGS_FOR_A_DEADLOCK:
            return None
        self.end()
        return self._reply_for_death(
            "waits for ever on a lock, or on a thread that only the claim's process has"
        )

    def _count_sighting(self) -> None:
        """Look whether the fork is blocked, update the count, and set the time to look again."""
        self._next_sighting_time = time.monotonic() + _SECONDS_BETWEEN_SIGHTINGS
        if safety.is_blocked(self.pid):
            self._times_seen_blocked += 1
        else:
            self._times_seen_blocked = 0


def _with_pickled_example(request: Request) -> Request:
    """Return the request with its example pickled, or without it if it can't be pickled.

    The request itself is pickled on its way to the fork, so an example that can't be pickled must
    be taken out of it. The fork then finds that example by its index, in its own copy of the list.
    """
    pickled = None
    with suppress(Exception):
        pickled = pickle.dumps(request.draw.example)
    draw = replace(request.draw, example=None, pickled_example=pickled)
    return replace(request, draw=draw)


def _blame_the_fork_if_plausible(reply: Reply) -> Reply:
    """Return a failed trial's reply, with `Unavailable` as its error if forking may be the cause.

    That is so if the fork has died, or if the error's text has one of `_WORDS_OF_FORK_ERRORS`. Any
    other error is left as it is, since a new interpreter would only raise it again.
    """
    if reply.has_died:
        return replace(reply, error=Unavailable(f"in a fork it {reply.error}"), has_died=False)
    error = reply.error
    if not _may_come_from_forking(error):
        return reply
    unavailable = Unavailable(f"in a fork it raised: {error}")
    unavailable.__cause__ = error  # The pool raises this if no other backend can run the trial.
    return replace(reply, error=unavailable)


def _may_come_from_forking(error: object) -> bool:
    """Say whether this is an error of the experiment that speaks of forks, threads or the like."""
    # Neither an exit or a skip, nor one of the plugin's own errors, comes from forking.
    if not isinstance(error, Exception) or isinstance(error, ClaimError | Unavailable):
        return False
    return _WORDS_OF_FORK_ERRORS.search(str(error)) is not None


def _reap(process: Any) -> int | None:
    """Kill a `multiprocessing.Process` if it still runs, wait for it, and return its exit code."""
    process.kill()
    process.join()
    exit_code: int | None = process.exitcode
    process.close()
    return exit_code


def _note_modules_to_preload(imported_by_fork: Iterable[str]) -> None:
    """Remember those of a fork's imports that belong to one of `_SLOW_PACKAGES`."""
    for module in imported_by_fork:
        if module.partition(".")[0] in _SLOW_PACKAGES:
            _modules_to_preload.append(module)


def _preload_modules() -> None:
    """Import the slow modules that earlier forks had to, so that the next fork has them."""
    with warnings.catch_warnings(action="ignore"):
        while _modules_to_preload:
            module = _modules_to_preload.pop(0)
            if module not in sys.modules:
                with suppress(Exception):
                    importlib.import_module(module)
