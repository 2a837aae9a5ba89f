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

import multiprocessing
import os
import pickle
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.children.child import Child
from pytest_claims.trials.backends.children.pipe_thread import Pipes
from pytest_claims.trials.backends.fork import preloading, safety
from pytest_claims.trials.backends.fork.deadlocks import DeadlockWatch
from pytest_claims.trials.backends.fork.main import main
from pytest_claims.trials.backends.interface import (
    Backend,
    Process,
    RaisedInFork,
    Reply,
    Request,
    Unavailable,
)
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.system import gpu
from pytest_claims.trials.system.process_group import ProcessGroup, disconnect_in_forks

# An error that forking has caused is likely to have one of these words in it, as in "Cannot
# re-initialize CUDA in forked subprocess".
_WORDS_OF_FORK_ERRORS = re.compile(r"fork|cuda|\b(pid|threads?|process(es)?)\b", re.IGNORECASE)


class Fork(Backend):
    """Runs an experiment's trials in forks of the claim's process."""

    inherits_memory = True

    def __init__(self, keyed: KeyedExperiment, threads: int) -> None:
        self.keyed = keyed
        self._threads = threads
        self.has_worked = False  # whether any trial of the experiment has succeeded in a fork

    def start(self) -> Process:
        """Fork this process and return the fork. Raise `Unavailable` if that fails or is unsafe.

        A fork is unsafe if a library runs threads in this process: the fork lacks those threads,
        and could wait for them for ever. That can be checked only after forking, since OpenBLAS
        stops its threads at that very moment. So an unsafe fork is first made, and then discarded.
        """
        if multiprocessing.current_process().daemon:
            raise Unavailable("a daemonic process can't fork")
        preloading.import_noted_modules()  # The fork then need not import them.
        gpu.release_memory()  # The trials may need it.
        safety.prepare_to_fork()
        group = ProcessGroup()
        process, pipes = self._fork_into(group)
        library_runs_threads = safety.has_native_threads()
        child = _ForkedChild(self, process, group, pipes)
        if library_runs_threads:
            child.discard()
            raise Unavailable("a library runs threads of its own, so a fork could hang")
        return child

    def _fork_into(self, group: ProcessGroup) -> tuple[Any, Pipes]:
        """Start a fork in this group. Return its `multiprocessing.Process`, and the pipes to it."""
        # `os.pipe` gives the end to read from, and then the end to write to.
        childs_input, to_child = os.pipe()  # for requests
        from_child, childs_output = os.pipe()  # for replies
        pipes = Pipes(os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb"))
        for pipe in pipes:
            disconnect_in_forks(pipe)  # The fork must not hold the parent's ends open.
        process = self._unstarted_fork(childs_input, childs_output)
        try:
            _start_in_group(process, group)
        except OSError as error:
            group.kill()
            raise Unavailable(f"this process can't be forked ({error.strerror})") from None
        finally:  # The fork has its own copies of its two ends.
            os.close(childs_input)
            os.close(childs_output)
        return process, pipes

    def _unstarted_fork(self, childs_input: int, childs_output: int) -> Any:
        """Return a `multiprocessing.Process` that will serve trials over these two descriptors."""
        process: Any = multiprocessing.get_context("fork").Process(
            target=main,
            args=(self.keyed, self._threads, childs_input, childs_output, warnings.filters),
        )
        # multiprocessing would make "fork" the default start method inside the fork, and so change
        # how the experiment starts its own workers. This prevents that.
        process._start_method = None
        return process


def _start_in_group(process: Any, group: ProcessGroup) -> None:
    """Start a `multiprocessing.Process`, and move it into this process group."""
    # Python warns of forking while there are threads. `Fork.start` makes its own check of those.
    with warnings.catch_warnings(action="ignore"):
        process.start()
    assert group.id is not None  # Only on Windows does a new group have no id.
    os.setpgid(process.pid, group.id)


class _ForkedChild(Child):
    """A `Child` that also notices a deadlock, and a failure that forking may have caused."""

    def __init__(self, backend: Fork, process: Any, group: ProcessGroup, pipes: Pipes) -> None:
        """`process` is the fork's `multiprocessing.Process`."""
        super().__init__(process.pid, group, pipes, reap=partial(_reap, process))
        self._process = process
        self._backend = backend
        self._deadlock_watch = DeadlockWatch(process.pid)

    def discard(self) -> None:
        """End a fork that has run no trial, without waiting for it to end by itself."""
        self._process.kill()
        self.end()

    def submit(self, request: Request) -> None:
        """Send the fork a trial to run, and begin to watch that trial for a deadlock."""
        self._deadlock_watch.restart()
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
        preloading.note_imports_of_a_fork(reply.accesses.imported)
        if reply.result is not None:
            self._backend.has_worked = True
        if self._backend.has_worked:  # The experiment can run in a fork, so any error is its own.
            return reply
        return _unavailable_if_forking_may_be_the_cause(reply)

    def _end_if_deadlocked(self) -> Reply | None:
        """End the fork if it has stayed blocked, and return a reply that says so, or else None."""
        if self._has_ended or not self._deadlock_watch.finds_deadlock():
            return None
        self.end()
        # This text ends a sentence about the experiment: "in a fork it waits for ever ...".
        return self._reply_for_death(
            how_it_died="waits for ever on a lock, or on a thread that only the claim's process has"
        )


def _with_pickled_example(request: Request) -> Request:
    """Return the request with its example replaced by a pickle of that example, if one can be made.

    The request is pickled on its way to the fork, and an example such as a lambda would make that
    fail. Such an example is left out. The fork then finds it by the draw's index, in the list of
    examples that it has inherited.
    """
    pickled = None
    with suppress(Exception):
        pickled = pickle.dumps(request.draw.example)
    draw = replace(request.draw, example=None, pickled_example=pickled)
    return replace(request, draw=draw)


def _unavailable_if_forking_may_be_the_cause(reply: Reply) -> Reply:
    """Return a failed trial's reply, with `Unavailable` as its error if forking may be the cause.

    That is so if the fork has died, or if the error's text has one of `_WORDS_OF_FORK_ERRORS`. Any
    other error is left as it is, since a new interpreter would only raise it again.
    """
    if reply.how_it_died:
        return Reply(error=Unavailable(f"in a fork it {reply.how_it_died}"))
    if _may_come_from_forking(reply.error):
        unavailable = RaisedInFork(reply.error)  # an `Unavailable` that holds the trial's error
        return replace(reply, error=unavailable)
    return reply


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
