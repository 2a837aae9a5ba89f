"""Running trials in the current process.

`InProcess` does that for every backend, since a child uses it too once it has its experiment.
`Local` is the backend that uses it directly in the claim's process, as for `.local()`.
"""

import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

from pytest_claims.trials.backends.event_loop import EventLoop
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
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.system import gpu
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.watch import Watcher

__tracebackhide__ = True


class Local(Backend):
    """Runs trials in the claim's own process, where no repeat can verify them."""

    is_local = True
    inherits_memory = True

    def __init__(self, keyed: KeyedExperiment, threads: int, keys: KeyMaker) -> None:
        self._keyed = keyed
        self._threads = threads
        self._keys = keys

    def start(self) -> Process:
        """Return a process that runs its trials right here, in the claim's process."""
        process = InProcess(self._keyed.experiment, self._threads, self._keyed.reached_strings)
        # These trials may change globals of the claim's process, and keys are made from globals.
        # The key maker has to know of such changes, or would mistake them for a later set-up.
        process.on_end(lambda: self._keys.note_local_trials(self._keyed))
        return process


class InProcess:
    """A `Process` that starts no other process, and calls the experiment's function right here.

    `submit` only notes the request. The next `poll` runs the whole trial, and returns when it is
    done.
    """

    def __init__(
        self,
        experiment: Experiment,
        threads: int,
        reached_strings: Collection[str],
        around_trial: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """Prepare to run an experiment, with libraries such as torch limited to `threads`.

        `reached_strings` are the strings in the experiment's code, which may name files to watch.
        Each trial runs inside `with around_trial():`. A new interpreter uses that to put the
        stand-ins for test files in place.
        """
        self._experiment = experiment
        self._threads = threads
        self._around_trial = around_trial
        self._random_process_name = os.urandom(8).hex()  # marks the results from this object
        self._trials_started = 0
        self._waiting_request: Request | None = None
        self._watcher = Watcher(reached_strings)
        self._event_loop = EventLoop()
        self._cleanup = ExitStack()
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
        """Run one trial now. The reply has its result, or whatever it has raised, even Ctrl-C."""
        accesses = Accesses()  # The watcher fills this in as the trial runs.
        try:
            result = self._run_or_raise(request, accesses)
        except BaseException as error:
            return Reply(error=error, accesses=accesses)
        finally:
            gpu.release_memory()  # Another process may need it next.
        return Reply(result, accesses=accesses)

    def _run_or_raise(self, request: Request, accesses: Accesses) -> TrialResult:
        """Run one trial, and mark its result with this process and the trial's turn in it."""
        turn = self._trials_started  # The first trial has turn 0.
        self._trials_started += 1
        with self._around_trial():
            result = run_isolated(
                self._experiment, request, self._threads, self._event_loop, self._watcher, accesses
            )
        return replace(result, process=self._random_process_name, turn=turn)

    def end(self) -> None:
        """Drop any waiting trial, close the event loop, and call the actions given to `on_end`."""
        self._waiting_request = None
        with self._cleanup:  # Leaving this block calls the actions, even if closing raises.
            self._event_loop.close()
