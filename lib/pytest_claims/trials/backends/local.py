"""Running trials in the current process.

`InProcess` does that for every backend, since a child uses it too once it has its experiment.
`Local` is the backend that uses it directly in the claim's process, as for `.local()`.
"""

import os
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pytest_claims.trials.backends.interface import (
    Backend,
    Process,
    Reply,
    Request,
    reply_may_be_ready,
)
from pytest_claims.trials.backends.isolation import run_isolated
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.system import gpu
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.watch import Watcher

if TYPE_CHECKING:
    import asyncio

__tracebackhide__ = True


class Local(Backend):
    """Runs trials in the claim's own process, where no repeat can verify them."""

    is_local = True

    def __init__(self, keyed: KeyedExperiment, threads: int, keys: KeyMaker) -> None:
        self._keyed = keyed
        self._threads = threads
        self._keys = keys

    def start(self) -> Process:
        """Return a process that runs its trials right here, in the claim's process."""
        process = InProcess(self._keyed.experiment, self._threads, self._keyed.reached_strings)
        # At the end, tell the key maker which globals these trials have changed. It would otherwise
        # take the changes for a later claim's set-up.
        process.on_end(lambda: self._keys.note_local_trials(self._keyed))
        return process


class InProcess:
    """A `Process` that runs its trials in the current process. A trial runs when it is polled."""

    def __init__(
        self,
        experiment: Experiment,
        threads: int,
        reached_strings: Collection[str],
        stand_ins: Mapping[str, ModuleType] | None = None,
        around_trial: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """Prepare to run an experiment, with libraries such as torch limited to `threads`.

        `reached_strings` are the strings in the experiment's code, which may name files to watch.
        While a trial runs, `stand_ins` replace the modules of their names in `sys.modules`, and
        the context `around_trial()` is entered.
        """
        self._experiment = experiment
        self._threads = threads
        self._stand_ins = stand_ins or {}
        self._around_trial = around_trial
        self._id = os.urandom(8).hex()  # marks the results that come from this process
        self._trials_started = 0
        self._waiting_request: Request | None = None
        self._event_loop: asyncio.AbstractEventLoop | None = None
        self._cleanup = ExitStack()
        self._watcher = Watcher(reached_strings)
        self.on_end(self._watcher.close)

    def on_end(self, action: Callable[[], object]) -> None:
        """Have `end` call this action. The action that was added last is called first."""
        self._cleanup.callback(action)

    def submit(self, request: Request) -> None:
        """Note a trial for the next `poll` to run, and wake the loop that polls."""
        self._waiting_request = request
        reply_may_be_ready.set()

    def poll(self) -> Reply | None:
        """Run the trial that has been submitted, if there is one, and return its reply."""
        request = self._waiting_request
        if request is None:
            return None
        self._waiting_request = None
        return self.run(request)

    def run(self, request: Request) -> Reply:
        """Run one trial now, free the GPU memory that it has left, and return its reply.

        Whatever the trial raises, even Ctrl-C, is returned in the reply. A result is marked with
        this process's id and the trial's turn, which tell what has run before it.
        """
        turn = self._trials_started  # how many trials have run here before this one
        self._trials_started += 1
        accesses = Accesses()

        def watching(trial_folder: Path | None) -> AbstractContextManager[None]:
            """Return the context that records in `accesses` what the trial reads and writes."""
            return self._watcher.watching(
                accesses, trial_folder, scans=request.scans, without_caches=request.without_caches
            )

        try:
            with replaced_modules(self._stand_ins), self._around_trial():
                result = run_isolated(
                    self._experiment, request.draw, self._threads, watching, self._run_async
                )
        except BaseException as error:
            return Reply(error=error, accesses=accesses)
        finally:
            gpu.release_memory()
        result_with_origin = replace(result, process=self._id, turn=turn)
        return Reply(result_with_origin, accesses=accesses)

    def end(self) -> None:
        """Drop any trial that has not run yet, and call the actions that `on_end` was given."""
        self._waiting_request = None
        self._cleanup.close()

    def _run_async(self, awaitable: Awaitable[Any]) -> Any:
        """Run an async experiment's coroutine to its end, and return its value.

        One event loop serves all trials, since a client that they share is bound to its loop.
        """
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        if self._event_loop is None:
            self._event_loop = asyncio.new_event_loop()
            self.on_end(self._event_loop.close)
        if not _is_event_loop_running():
            return self._event_loop.run_until_complete(awaitable)
        # A notebook runs a loop of its own, and only another thread can run a second one.
        with ThreadPoolExecutor(max_workers=1) as thread:
            return thread.submit(self._event_loop.run_until_complete, awaitable).result()


def _is_event_loop_running() -> bool:
    """Say whether this thread is inside an event loop."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


@contextmanager
def replaced_modules(stand_ins: Mapping[str, ModuleType]) -> Iterator[None]:
    """Put each stand-in into `sys.modules`, under its name, during a `with` block.

    Afterwards the real modules are put back. A new interpreter has no real module for a test file,
    so there the stand-in stays, and keeps the file from being imported.
    """
    real_modules = {name: sys.modules[name] for name in stand_ins if name in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        sys.modules.update(real_modules)
