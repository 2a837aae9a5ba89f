"""Supplying one experiment's processes in one check, from the first backend that can run it."""

from collections import deque
from collections.abc import Callable
from enum import Enum, auto

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.interface import (
    Backend,
    CannotLoad,
    Process,
    RaisedInFork,
    Unavailable,
    WantsDebugger,
)
from pytest_claims.trials.cache.keys import KeyedExperiment

__tracebackhide__ = True

# The advice that ends each message about an experiment that fails outside the claim's process.
USE_LOCAL = (
    "To run it in the claim's own process, which leaves the verdict unverified, write "
    "trial(...).local()."
)

# A quicker trial does not run ahead, since a further process would cost about as much as it saves.
# This is a judgement.
_WORTH_A_PROCESS_SECONDS = 0.02


class ProcessKind(Enum):
    """The kind of process that a job needs, which decides how its backend starts it."""

    # A process that has run earlier trials will do. A check's own trials use this kind.
    REUSABLE = auto()
    # A process for the repeat, which must have all of the claim's set-up. That is a new fork where
    # the backend can make one, and otherwise the claim's own process.
    REPEAT = auto()
    # One in which no trial has run, to explain why a repeat has differed.
    FRESH = auto()
    # Like FRESH, but with another hash seed, and so with another order of sets.
    REHASHED = auto()


class Pool:
    """Starts an experiment's processes, keeps idle ones, and moves on if a backend can't run it."""

    def __init__(
        self,
        keyed: KeyedExperiment,
        backends: list[Backend],
        local: Backend,
        warn: Callable[[str], None],
    ) -> None:
        """`backends` are in order of preference. `local` takes over if a breakpoint is reached."""
        self._keyed = keyed
        self._backends = backends
        self._local = local
        self._warn = warn
        self._idle: deque[Process] = deque()  # in the order in which they became idle
        self._refusals: list[Unavailable] = []  # why each backend so far could not run it
        self._latest_trial_seconds = 0.0
        self._total_trial_seconds = 0.0
        self._seconds_to_start = 0.0  # the longest that a process has been seen to take

    @property
    def backend(self) -> Backend:
        """The backend that is in use."""
        return self._backends[0]

    def take(self, kind: ProcessKind) -> Process:
        """Return a process of this kind. Raises `Unavailable` if the backend can't start it."""
        if kind is ProcessKind.REUSABLE:
            return self._idle.popleft() if self._idle else self.backend.start()
        if kind is ProcessKind.REPEAT:
            return self.backend.start_repeat()
        if kind is ProcessKind.REHASHED:
            return self.backend.start_rehashed()
        return self.backend.start_fresh()

    def give_back(self, process: Process) -> None:
        """Keep a process that has finished its trial, for a later trial of the sample."""
        self._idle.append(process)

    def note_time(self, trial_seconds: float, waited: float = 0.0) -> None:
        """Note how long a trial took, and how long its process took to start.

        `is_worth_running_ahead` weighs the two. `waited` is the seconds from asking for a process
        to getting the result. If that is 3 for a trial of 1 second, the start took 2. A result that
        was borrowed from the store had no process, and `waited` is then 0.
        """
        self._latest_trial_seconds = trial_seconds
        self._total_trial_seconds += trial_seconds
        if waited > trial_seconds:  # The rest of the wait was for the process to start.
            self._seconds_to_start = max(self._seconds_to_start, waited - trial_seconds)

    def is_worth_running_ahead(self) -> bool:
        """Tell whether to start a further process, for trials that the check does not need yet.

        That pays if the latest trial was slow, and the trials so far have together taken at least
        as long as it takes to start a process.
        """
        is_slow = self._latest_trial_seconds >= _WORTH_A_PROCESS_SECONDS
        return is_slow and self._total_trial_seconds >= self._seconds_to_start

    def switch_backend(self, refusal: Unavailable) -> None:
        """End the idle processes and replace the backend, which can't run the experiment.

        At a breakpoint the local backend takes over, and otherwise the next in order. If no backend
        is left, this raises an error for the user.
        """
        self.close()
        self._refusals.append(refusal)
        is_at_revision = self._keyed.revision_call is not None
        has_another_backend = len(self._backends) > 1
        # The debugger needs the claim's process, but that has today's code and not a revision's.
        if isinstance(refusal, WantsDebugger) and not is_at_revision:
            self._backends = [self._local]
        elif has_another_backend:
            self._drop_first_backend(refusal)
        elif is_at_revision:
            raise self._error_at_revision(refusal)
        else:
            raise self._error_of_no_backend()

    def _drop_first_backend(self, refusal: Unavailable) -> None:
        """Move on to the next backend, with a warning if the trials thereby leave the cluster."""
        dropped = self._backends.pop(0)
        if dropped.is_remote:
            call = self._keyed.experiment.text
            self._warn(f"{call} ran here and not on the cluster, because {refusal}.")

    def _error_of_no_backend(self) -> Exception:
        """Return the error that tells the user why no backend could run the experiment.

        If a trial has raised in a fork, that is probably a bug in the experiment, so its own error
        is returned. Otherwise the error lists each backend's reason.
        """
        for refusal in self._refusals:
            if isinstance(refusal, RaisedInFork):
                refusal.trial_error.add_note(f"If the fork that it ran in is to blame: {USE_LOCAL}")
                return refusal.trial_error
        call = self._keyed.experiment.text
        reasons = "; ".join(str(refusal) for refusal in self._refusals)
        return ClaimError(f"{call} can't run in a process of its own: {reasons}. {USE_LOCAL}")

    def _error_at_revision(self, refusal: Unavailable) -> ClaimError:
        """Return the error that tells the user why the experiment can't run at its revision."""
        call = self._keyed.experiment.text
        action = "be loaded" if isinstance(refusal, CannotLoad) else "run"
        return ClaimError(f"{call} can't {action} at that revision: {refusal}.")

    def close(self) -> None:
        """End the idle processes, and let the backend clean up. The pool can still be used."""
        while self._idle:
            self._idle.popleft().end()
        self.backend.close()
