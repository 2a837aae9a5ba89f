"""Trials in a fork of the claim's process, which has its fixtures, patches and closures."""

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
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends import fork_safety, open_files, relay
from pytest_claims.trials.backends.child import Child
from pytest_claims.trials.backends.interface import Backend, Process, Reply, Request, Unavailable
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.backends.serve import Server
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.system import gpu
from pytest_claims.trials.system.process_group import ProcessGroup, keep_from_forks

# These take seconds to import, and importing them changes no result. So the parent imports what a
# child had to, and the next child finds it ready.
_SLOW_PACKAGES = {"numpy", "pandas", "scipy", "sklearn", "torch"}
_to_import: list[str] = []

# Any other exception is the experiment's own, and a new interpreter would only raise it again.
_BLAMES_THE_FORK = re.compile(r"fork|cuda|\b(pid|threads?|process(es)?)\b", re.IGNORECASE)
_NO_CONNECTIONS = (
    "Network connections that the claim has opened are closed in the experiment's process. If it "
    "needs one, connect inside the experiment, or use .local()."
)


class Fork(Backend):
    """Unavailable where native threads run, or where the first trial fails as forks do."""

    def __init__(self, keyed: KeyedExperiment, threads: int) -> None:
        self.keyed, self._threads = keyed, threads
        self.has_worked = False

    def start(self) -> Process:
        if multiprocessing.current_process().daemon:
            raise Unavailable("a daemonic process can't fork")
        _import_what_children_did()
        gpu.release_memory()
        fork_safety.prepare()
        group, (their_input, requests), (replies, their_output) = (
            ProcessGroup(),
            os.pipe(),
            os.pipe(),
        )
        pipes = keep_from_forks(open(requests, "wb")), keep_from_forks(open(replies, "rb"))  # noqa: SIM115
        process: Any = multiprocessing.get_context("fork").Process(
            target=self._serve, args=(their_input, their_output, warnings.filters)
        )
        process._start_method = None  # or the experiment's own workers would all be forks too
        try:
            with warnings.catch_warnings(action="ignore"):  # of threads, which are checked below
                process.start()
            os.setpgid(process.pid, group.id or 0)
        except OSError as error:
            group.kill()
            raise Unavailable(f"this process can't be forked ({error.strerror})") from None
        finally:
            os.close(their_input)
            os.close(their_output)
        is_safe = not fork_safety.has_native_threads()  # OpenBLAS has now stopped its own
        child = _ForkedChild(self, process.pid, group, pipes, partial(_reap, process))
        if not is_safe:
            process.kill()
            child.end()
            raise Unavailable("a library runs threads of its own, so a fork could hang")
        return child

    def _serve(self, requests: int, replies: int, warning_filters: Any) -> None:
        warnings.filters = warning_filters
        atexit._clear()
        # From Python 3.12 on, this is how a fork comes to remove multiprocessing's `pymp-` folder.
        atexit.register(vars(multiprocessing.util)["_exit_function"])
        had_connections = fork_safety.separate_from_parent()
        archives = open_files.InheritedArchives()

        def after_trial(reply: Reply) -> Reply:
            open_files.flush()
            lost_write = archives.lost_write(self.keyed.experiment.text)
            if lost_write:
                return Reply(error=lost_write, accesses=reply.accesses)
            if had_connections and isinstance(reply.error, Exception):
                reply.error.add_note(_NO_CONNECTIONS)
            return reply

        experiment = self.keyed.experiment
        load = partial(InProcess, experiment, self._threads, self.keyed.names)
        wanted = bool(logging.root.handlers), relay.coverage_options()
        Server(requests, replies).serve(load, after_trial, *wanted)
        # As an interpreter ends, so that joblib's workers and the like clean up after themselves.
        vars(threading)["_shutdown"]()
        atexit._run_exitfuncs()
        open_files.finish_own()


class _ForkedChild(Child):
    """Also notices a deadlock, and tells a failure that the fork may have caused."""

    def __init__(self, backend: Fork, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._backend, self._next_look, self._blocked_looks = backend, 0.0, 0

    def submit(self, request: Request) -> None:
        self._next_look, self._blocked_looks = time.monotonic() + 0.2, 0
        if request.draw.is_example:
            pickled = None  # then the fork takes it from its own copy of the list
            with suppress(Exception):
                pickled = pickle.dumps(request.draw.example)
            draw = replace(request.draw, example=None, pickled_example=pickled)
            request = replace(request, draw=draw)
        super().submit(request)

    def poll(self) -> Reply | None:
        if (reply := super().poll() or self._deadlock()) is None:
            return None
        _to_import.extend(m for m in reply.accesses.imported if m.split(".")[0] in _SLOW_PACKAGES)
        self._backend.has_worked |= reply.result is not None
        error = reply.error
        if not self._backend.has_worked and (reply.has_died or _may_be_the_forks_fault(error)):
            refusal = Unavailable(f"in a fork it {'' if reply.has_died else 'raised: '}{error}")
            refusal.__cause__ = None if reply.has_died else error
            return replace(reply, error=refusal, has_died=False)
        return reply

    def _deadlock(self) -> Reply | None:
        if self._has_ended or time.monotonic() < self._next_look:
            return None
        self._next_look = time.monotonic() + 0.2
        self._blocked_looks = self._blocked_looks + 1 if fork_safety.is_blocked(self.pid) else 0
        if self._blocked_looks < 3:
            return None
        self.end()
        return self.died(
            "waits for ever on a lock, or on a thread that only the claim's process has"
        )


def _may_be_the_forks_fault(error: object) -> bool:
    is_foreign = isinstance(error, Exception) and not isinstance(error, ClaimError | Unavailable)
    return is_foreign and bool(_BLAMES_THE_FORK.search(str(error)))


def _reap(process: Any) -> int | None:
    process.kill()
    process.join()
    code: int | None = process.exitcode
    process.close()
    return code


def _import_what_children_did() -> None:
    with warnings.catch_warnings(action="ignore"):
        while _to_import:
            if (name := _to_import.pop(0)) not in sys.modules:
                with suppress(Exception):
                    importlib.import_module(name)
